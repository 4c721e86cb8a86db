import assert from "node:assert/strict";
import { webcrypto } from "node:crypto";
import { test } from "node:test";
import { ApiError } from "../../playback/static/giftroom/network/api.js";
import { Sender } from "../../playback/static/giftroom/network/sender.js";
import { FakeClock } from "./rehearsal.js";

// Node.js 18, which Debian 12 has, lacks the global.
globalThis.crypto ??= webcrypto;

const HEART = { id: "heart", price: 1, currency: "diamond" };
const ROCKET = { id: "rocket", price: 4000, currency: "diamond" };

function senderTo(failureOf = () => null, sends_per_minute = 60) {
  const clock = new FakeClock();
  const [requests, refusals] = [[], []];
  const sender = new Sender({
    clock,
    limits: () => ({ most_per_send: 10_000, sends_per_minute }),
    async post(body, key) {
      const failure = failureOf(requests.push({ at: clock.now(), key, ...body }));
      if (failure) throw failure;
      return { status: "pending" };
    },
    onSent() {},
    onRefused: ({ quantity }, code) => refusals.push([quantity, code]),
  });
  return { clock, sender, requests, refusals };
}

for (const limit of [60, 20, 6000]) {
  test(`two minutes of fast taps stay within ${limit} requests a minute`, async () => {
    const { clock, sender, requests } = senderTo(undefined, limit);
    for (let tap = 1; tap <= 1200; tap++) {
      assert.equal(sender.tap(HEART, {}).count, tap);
      await clock.pass(100);
    }
    await clock.pass(5000);

    assert.equal(requests[0].at, 0);
    assert.equal(
      requests.reduce((sum, { quantity }) => sum + quantity, 0),
      1200,
    );
    assert.equal(new Set(requests.map(({ combo_id }) => combo_id)).size, 1);
    for (const { at } of requests) {
      const inAMinute = requests.filter((other) => other.at >= at && other.at < at + 60_000);
      assert.ok(inAMinute.length <= Math.min(limit + 1, 240), `${inAMinute.length} in a minute`);
    }
    assert.equal(clock.pending, 0);
  });
}

test("a repeat keeps its key and its content, and later taps get another", async () => {
  const failures = [new ApiError("outcome_unknown"), new ApiError("rate_limited", 429, 5000)];
  const { clock, sender, requests } = senderTo((number) => failures[number - 1]);
  sender.tap(HEART, {});
  await clock.pass(10);
  sender.tap(HEART, { quantity: 2 });
  await clock.pass(20_000);

  const [first, second, third, later] = requests.map(({ at: _, ...request }) => request);
  assert.deepEqual([second, third], [first, first]);
  assert.ok(requests[2].at - requests[1].at >= 5000);
  assert.deepEqual([later.quantity, later.key === first.key], [2, false]);
});

test("taps are not coalesced past the most for one send", async () => {
  const { clock, sender, requests } = senderTo();
  for (let tap = 0; tap < 6; tap++) sender.tap(ROCKET, {});
  assert.equal(sender.unansweredIn("diamond"), 24_000);
  await clock.pass(10_000);

  assert.deepEqual(
    requests.map(({ quantity }) => quantity),
    [1, 2, 2, 1],
  );
});

test("a refusal is not repeated, and ends the combo", async () => {
  const { clock, sender, requests, refusals } = senderTo(() => new ApiError("room_paused", 409));
  const combo = sender.tap(HEART, {});
  await clock.pass(1000);

  assert.deepEqual([requests.length, refusals], [1, [[1, "room_paused"]]]);
  assert.notEqual(sender.tap(HEART, {}).id, combo.id);
});

test("after 30 seconds without an answer it says what it knows, and stops", async () => {
  const { clock, sender, refusals } = senderTo(() => new ApiError("outcome_unknown"));
  sender.tap(HEART, {});
  sender.tap(HEART, { quantity: 5 });
  await clock.pass(40_000);

  assert.deepEqual(refusals, [
    [1, "outcome_unknown"],
    [5, "unavailable"],
  ]);
  assert.equal(clock.pending, 0);
});

for (const [code, status, told] of [
  ["unauthenticated", 401, "outcome_unknown"],
  ["unavailable", 404, "outcome_unknown"],
  ["insufficient_balance", 402, "insufficient_balance"],
]) {
  test(`after a lost answer, a ${status} is told as ${told}`, async () => {
    const failures = [new ApiError("outcome_unknown"), new ApiError(code, status)];
    const { clock, sender, refusals } = senderTo((number) => failures[number - 1]);
    sender.tap(HEART, {});
    await clock.pass(5000);
    assert.deepEqual(refusals, [[1, told]]);
  });
}
