import assert from "node:assert/strict";
import { test } from "node:test";
import { Connection } from "../../playback/static/giftroom/network/connection.js";
import { Credential } from "../../playback/static/giftroom/network/credential.js";
import { FakeClock } from "./rehearsal.js";

/** Half-hours of back-off and silence need a fake clock. The browser tests use real sockets. */
async function opened(token) {
  const clock = new FakeClock();
  const sockets = [];
  globalThis.WebSocket = class {
    static OPEN = 1;
    readyState = 1;
    said = [];
    constructor(url, protocols) {
      sockets.push(Object.assign(this, { url, protocols, at: clock.now() }));
    }
    send(text) {
      this.said.push(JSON.parse(text));
    }
    close() {}
    tell(frame) {
      this.onmessage({ data: JSON.stringify(frame) });
    }
  };
  let issued = 0;
  const credential = new Credential(token ?? (() => `token${++issued}`), clock);
  const url = new URL("ws://127.0.0.1/ws/v1/rooms/lobby");
  const connection = new Connection({ url, credential, clock, onFrame() {}, onStatus() {} });
  connection.open();
  await clock.pass(0);
  return { clock, sockets, connection };
}

const HELLO = { type: "hello", epoch: "e", offset: "1-1" };

test("it resumes from the last frame, after pauses that grow and differ", async () => {
  const { clock, sockets } = await opened();
  sockets[0].tell(HELLO);
  sockets[0].tell({ type: "gifts", epoch: "e", offset: "2-2" });
  const pauses = [];
  for (let failure = 0; failure < 12; failure++) {
    const closedAt = clock.now();
    sockets.at(-1).onclose({ code: 1006 });
    while (sockets.length === failure + 1) await clock.pass(100);
    pauses.push(sockets.at(-1).at - closedAt);
  }

  assert.equal(sockets.at(-1).url.search, "?epoch=e&offset=2-2");
  assert.ok(pauses[0] <= 1000);
  assert.ok(pauses.slice(5).every((pause) => pause >= 6000 && pause <= 30_000));
  assert.ok(new Set(pauses.slice(5)).size > 1);
});

test("a quiet socket is asked, and replaced only if it does not answer", async () => {
  const { clock, sockets } = await opened();
  sockets[0].tell(HELLO);
  await clock.pass(26_000);
  assert.deepEqual(sockets[0].said, [{ type: "ping" }]);
  sockets[0].tell({ type: "pong" });
  await clock.pass(34_000);
  assert.equal(sockets.length, 1);
  await clock.pass(2000);
  assert.equal(sockets.length, 2);
});

test("a rejected token is replaced, and a fixed one ends the connection", async () => {
  const { clock, sockets } = await opened();
  sockets[0].onclose({ code: 4401 });
  await clock.pass(1000);
  assert.deepEqual(sockets[1].protocols, ["giftroom.v1", "bearer.token2"]);

  const fixed = await opened("fixed");
  fixed.sockets[0].onclose({ code: 4401 });
  assert.deepEqual([fixed.connection.status, fixed.clock.pending], ["closed", 0]);
});

test("a room that does not exist is not tried again", async () => {
  const { clock, sockets, connection } = await opened();
  sockets[0].onclose({ code: 4404 });
  connection.open();
  await clock.pass(60_000);
  assert.deepEqual([connection.status, sockets.length], ["closed", 1]);
});

test("a token that never comes is asked for again", async () => {
  let asked = 0;
  const { clock, sockets } = await opened(() => (asked++ ? "late" : new Promise(() => {})));
  await clock.pass(9500);
  assert.deepEqual(sockets[0].protocols, ["giftroom.v1", "bearer.late"]);
});
