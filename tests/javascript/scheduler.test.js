import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { rehearse } from "./rehearsal.js";

const PRICES = { low: 1, mid: 100, top: 1000 };

const tap = fc.record({
  tier: fc.constantFrom("low", "low", "mid", "top"),
  lane: fc.constantFrom("combo", "banner", "fullscreen"),
  quantity: fc.integer({ min: 1, max: 9 }),
  sender: fc.integer({ min: 0, max: 30 }),
  isCombo: fc.boolean(),
});
const moment = fc.record({
  gapMs: fc.constantFrom(0, 50, 100, 700, 2500, 20_000),
  taps: fc.array(tap, { maxLength: 50, size: "max" }),
  happening: fc.constantFrom(...Array(9).fill("gifts"), "summary", "hide", "show", "fail"),
});

/** Sender 0 is the viewer, and sender 1 is anonymous. */
function inputsOf(moments) {
  const counts = new Map();
  let at = 0;
  let serial = 0;
  const eventOf = ({ tier, lane, quantity, sender, isCombo }) => {
    const gift = `${tier}-${lane}`;
    const run = `${gift} ${sender}`;
    if (isCombo) counts.set(run, (counts.get(run) ?? 0) + quantity);
    return {
      ...{ id: `e${serial++}`, gift, tier, lane, price: PRICES[tier], quantity, own: sender === 0 },
      sender: sender === 1 ? null : { id: `u${sender}`, name: `User ${sender}` },
      combo_id: isCombo ? "c" : null,
      combo_count: isCombo ? counts.get(run) : quantity,
    };
  };
  const inputs = moments.map(({ gapMs, taps, happening }, number) => {
    at += gapMs;
    if (happening === "hide" || happening === "show") return { at, hidden: happening === "hide" };
    if (happening === "fail") return { at, failed: number + 1 };
    if (happening === "summary") return { at, summary: [{ gift: "x", quantity: 7, senders: 3 }] };
    return { at, events: taps.map(eventOf) };
  });
  return [...inputs, { at, hidden: false }];
}

function forAnyShow(check, keep = () => true) {
  const shows = fc.array(moment, { maxLength: 25, size: "max" });
  const property = fc.property(shows, fc.constantFrom(300, 4000, 20_000), (moments, durationMs) => {
    const inputs = inputsOf(moments.filter(keep));
    const commands = rehearse(inputs, durationMs);
    const hides = commands.filter((command) => command.do === "hide");
    const endOf = new Map(hides.map(({ id, at }) => [id, at]));
    const views = commands
      .filter((command) => command.do === "show")
      .map((view) => ({ ...view, until: endOf.get(view.id) }));
    check({ inputs, commands, views, events: inputs.flatMap(({ events = [] }) => events) });
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
}

const eventsIn = (view) => view.events ?? (view.event ? [view.event] : []);
const wasSeen = (view) => view.until - view.at >= 1200;
const total = (items) => items.reduce((sum, { quantity }) => sum + quantity, 0);
const isVisible = ({ happening }) => happening !== "hide";

function totalsBySender(events) {
  const totals = {};
  for (const { sender, gift, quantity } of events) {
    totals[`${sender?.id} ${gift}`] = (totals[`${sender?.id} ${gift}`] ?? 0) + quantity;
  }
  return totals;
}

test("each top-tier gift is seen under its sender's name, once", () => {
  forAnyShow(({ events, views }) => {
    const isTop = ({ tier }) => tier === "top";
    const seen = views.filter(wasSeen).flatMap(eventsIn);
    assert.deepEqual(totalsBySender(seen.filter(isTop)), totalsBySender(events.filter(isTop)));
  });
});

test("a gift outside the bubbles is seen or dropped, and every drop reaches the summary", () => {
  forAnyShow(({ inputs, events, commands, views }) => {
    const dropped = commands.filter((command) => command.do === "drop").map(({ event }) => event);
    const seen = views.filter(wasSeen).flatMap(eventsIn);
    const outside = ({ lane }) => lane !== "combo";
    assert.equal(total([...seen, ...dropped].filter(outside)), total(events.filter(outside)));
    const fromServer = inputs.flatMap(({ summary = [] }) => summary);
    assert.equal(
      total(views.flatMap(({ lines = [] }) => lines)),
      total([...dropped, ...fromServer]),
    );
  });
});

test("the bubbles, the banners and the drops add up to the combo gifts that came", () => {
  forAnyShow(({ inputs }) => {
    const plain = inputs.map((input) => ({
      ...input,
      events: input.events
        ?.filter(({ lane }) => lane === "combo")
        .map((event) => ({ ...event, combo_id: null, combo_count: event.quantity })),
    }));
    const counts = new Map();
    const elsewhere = new Set();
    for (const command of rehearse(plain, 4000)) {
      if ("count" in command) counts.set(command.id, { quantity: command.count });
      // A banner that is cleared is both shown and dropped.
      else for (const event of eventsIn(command)) elsewhere.add(event);
    }
    const came = plain.flatMap(({ events = [] }) => events);
    assert.equal(total([...counts.values(), ...elsewhere]), total(came));
  }, isVisible);
});

test("the viewer's own gift is always shown", () => {
  forAnyShow(({ events, views }) => {
    const own = (list) => new Set(list.filter((event) => event.own).map(({ gift }) => gift));
    assert.deepEqual(own(views.flatMap(eventsIn)), own(events));
  });
});

test("no lane shows more than its slots, and every view ends", () => {
  forAnyShow(({ commands }) => {
    const slots = { fullscreen: 1, banner: 5, combo: 4, summary: 1 };
    const taken = new Map();
    for (const { id, lane, slot = 0, ...command } of commands) {
      if (command.do === "hide") assert.ok(taken.delete(id));
      if (command.do !== "show") continue;
      assert.ok(slot < slots[lane] && ![...taken.values()].includes(lane + slot));
      taken.set(id, lane + slot);
    }
    assert.equal(taken.size, 0);
  });
});

test("a bubble never counts down, and is drawn at most once in 200 ms", () => {
  forAnyShow(({ commands }) => {
    const last = new Map();
    for (const command of commands.filter((one) => "count" in one)) {
      const before = last.get(command.id);
      if (before) assert.ok(command.count >= before.count && command.at - before.at >= 200);
      last.set(command.id, command);
    }
  });
});

test("only the top tier waits more than 15 seconds for the full screen", () => {
  forAnyShow(({ views }) => {
    for (const { event, waited_ms } of views.filter(({ lane }) => lane === "fullscreen")) {
      assert.ok(waited_ms < (event.tier === "top" ? 30_000 : 15_000));
    }
  });
});

test("a hidden page draws nothing", () => {
  const rocket = { id: "r", tier: "top", lane: "fullscreen", gift: "g", price: 1, quantity: 1 };
  const inputs = [
    { at: 0, hidden: true },
    { at: 1, events: [rocket], summary: [{ gift: "x", quantity: 1, senders: 1 }] },
  ];
  assert.deepEqual(rehearse(inputs, 4000), []);
});
