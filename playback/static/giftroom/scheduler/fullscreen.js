/** @import {GiftEvent} from "../types.js" */
/** @import {Screen} from "./rules.js" */
import { mustShow, SEEN_MS, takeOut, worth } from "./rules.js";

const LONGEST_WAIT_MS = 15_000;
const LONGEST_TOP_WAIT_MS = 30_000;
const SHORTEST_PLAY_MS = 1500;
const FALLBACK_MS = 2000;
const MOST_TOP_WAITING = LONGEST_WAIT_MS / SHORTEST_PLAY_MS;
const MOST_OTHERS_WAITING = 20;

/** @typedef {{event: GiftEvent, since: number}} Waiting */

/** @param {Waiting} waiting */
const isTop = ({ event }) => event.tier === "top";

/** @param {Waiting} waiting */
const deadlineOf = (waiting) =>
  waiting.since + (isTop(waiting) ? LONGEST_TOP_WAIT_MS : LONGEST_WAIT_MS);

/** One play at a time, the most valuable first. Only the clock ends a play, never a player. */
export class FullscreenLane {
  #screen;
  #durationOf;
  #toBanner;
  /** @type {Waiting[]} */
  #queue = [];
  /** @type {{id: number, event: GiftEvent, from: number, ms: number} | null} */
  #play = null;

  /**
   * @param {Screen} screen
   * @param {(event: GiftEvent) => number} durationOf
   * @param {(event: GiftEvent, now: number) => void} toBanner
   */
  constructor(screen, durationOf, toBanner) {
    this.#screen = screen;
    this.#durationOf = durationOf;
    this.#toBanner = toBanner;
  }

  get nextStepAt() {
    return Math.min(this.#endsAt, ...this.#queue.map(deadlineOf));
  }

  /** @param {GiftEvent} event @param {number} now */
  add(event, now) {
    const behind = this.#queue.findIndex((other) => worth(other.event) < worth(event));
    this.#queue.splice(behind < 0 ? this.#queue.length : behind, 0, { event, since: now });
  }

  /** @param {number} id @param {number} now */
  began(id, now) {
    if (this.#play?.id === id) this.#play.from = now;
  }

  /** @param {number} id @param {number} now */
  failed(id, now) {
    const play = this.#play;
    if (play?.id === id) play.ms = Math.min(play.ms, now - play.from + FALLBACK_MS);
  }

  /** @param {number} now */
  step(now) {
    for (const { event } of takeOut(this.#queue, (waiting) => deadlineOf(waiting) <= now)) {
      this.#giveUp(event, "expired", now);
    }
    if (this.#endsAt <= now) this.#end();
    if (!this.#play) this.#start(now);
    const excess = new Set([
      ...this.#queue.filter(isTop).slice(MOST_TOP_WAITING),
      ...this.#queue.filter((waiting) => !isTop(waiting)).slice(MOST_OTHERS_WAITING),
    ]);
    for (const { event } of takeOut(this.#queue, (waiting) => excess.has(waiting))) {
      this.#giveUp(event, "overflow", now);
    }
  }

  /**
   * Empties the lane, and returns what has not been seen.
   * @param {number} now
   */
  clear(now) {
    const play = this.#play;
    this.#end();
    const waiting = this.#queue.splice(0).map(({ event }) => event);
    return play && now - play.from < SEEN_MS ? [play.event, ...waiting] : waiting;
  }

  /** Top-tier gifts that wait share the longest wait with the one that plays. */
  get #endsAt() {
    if (!this.#play) return Infinity;
    const waiting = this.#queue.filter(isTop).length;
    const share = waiting ? Math.floor(LONGEST_WAIT_MS / (waiting + 1)) : Infinity;
    return this.#play.from + Math.max(SHORTEST_PLAY_MS, Math.min(this.#play.ms, share));
  }

  /** @param {number} now */
  #start(now) {
    const next = this.#queue.shift();
    if (!next) return;
    const { event, since } = next;
    const id = this.#screen.show({ lane: "fullscreen", event, waited_ms: now - since });
    this.#play = { id, event, from: now, ms: this.#durationOf(event) };
  }

  #end() {
    if (this.#play) this.#screen.hide(this.#play.id);
    this.#play = null;
  }

  /** @param {GiftEvent} event @param {"expired" | "overflow"} reason @param {number} now */
  #giveUp(event, reason, now) {
    if (mustShow(event)) this.#toBanner(event, now);
    else this.#screen.drop(event, reason);
  }
}
