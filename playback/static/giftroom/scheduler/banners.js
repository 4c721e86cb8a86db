/** @import {GiftEvent} from "../types.js" */
/** @import {Screen} from "./rules.js" */
import { mustShow, SEEN_MS, senderOf, takeOut } from "./rules.js";

const SLOTS = 5;
const SHOW_MS = 3000;
const LONGEST_WAIT_MS = 10_000;
const MOST_WAITING = 20;
/** With more than this many owed, a banner names several. */
const CROWDED = 10;
const MOST_NAMES = 4;

/** @typedef {{id: number, slot: number, events: GiftEvent[], from: number}} Banner */

/** @param {Banner} banner */
const isProtected = (banner) => banner.events.some(mustShow);

export class BannerLane {
  #screen;
  /** @type {Banner[]} Oldest first. */
  #shown = [];
  /** @type {{event: GiftEvent, since: number}[]} */
  #queue = [];
  /** @type {Map<string, GiftEvent>} What must be shown, added up by sender and gift. */
  #owed = new Map();

  /** @param {Screen} screen */
  constructor(screen) {
    this.#screen = screen;
  }

  get nextStepAt() {
    const oldestFrom = this.#shown[0]?.from ?? Infinity;
    const oldestSince = this.#queue[0]?.since ?? Infinity;
    const showMs = this.#owed.size ? SEEN_MS : SHOW_MS;
    return Math.min(oldestFrom + showMs, oldestSince + LONGEST_WAIT_MS);
  }

  /** @param {GiftEvent} event @param {number} now */
  add(event, now) {
    if (!mustShow(event)) {
      this.#queue.push({ event, since: now });
      return;
    }
    const key = `${senderOf(event)} ${event.gift} ${event.tier} ${event.own === true}`;
    const quantity = event.quantity + (this.#owed.get(key)?.quantity ?? 0);
    const owed = { ...event, quantity };
    if (event.own && !this.#owed.has(key)) this.#owed = new Map([[key, owed], ...this.#owed]);
    else this.#owed.set(key, owed);
  }

  /** @param {number} now */
  step(now) {
    this.#hide((banner) => banner.from + SHOW_MS <= now);
    this.#drop(({ since }) => since + LONGEST_WAIT_MS <= now, "expired");
    while (this.#owed.size && this.#makeRoom(now)) this.#show(this.#takeOwed(), now);
    while (this.#queue.length && this.#shown.length < SLOTS) {
      const firstMid = this.#queue.findIndex(({ event }) => event.tier === "mid");
      const next = this.#queue.splice(Math.max(firstMid, 0), 1).map(({ event }) => event);
      this.#show(next, now);
    }
    this.#drop(({ event }) => event.tier === "low", "busy");
    for (const { event } of this.#queue.splice(0, this.#queue.length - MOST_WAITING)) {
      this.#screen.drop(event, "overflow");
    }
  }

  /**
   * Empties the lane, and returns what has not been seen.
   * @param {number} now
   */
  clear(now) {
    const unseen = this.#hide(() => true).filter(({ from }) => now - from < SEEN_MS);
    const events = [
      ...unseen.flatMap((banner) => banner.events),
      ...this.#owed.values(),
      ...this.#queue.splice(0).map(({ event }) => event),
    ];
    this.#owed.clear();
    return events;
  }

  /** @param {number} now */
  #makeRoom(now) {
    if (this.#shown.length < SLOTS) return true;
    const leaving =
      this.#shown.find((banner) => !isProtected(banner)) ??
      this.#shown.find(({ from }) => from + SEEN_MS <= now);
    if (!leaving) return false;
    this.#hide((banner) => banner === leaving);
    if (now - leaving.from < SEEN_MS) {
      for (const event of leaving.events) this.#screen.drop(event, "cleared");
    }
    return true;
  }

  #takeOwed() {
    const most = this.#owed.size > CROWDED ? MOST_NAMES : 1;
    const events = [];
    for (const [key, event] of this.#owed) {
      this.#owed.delete(key);
      if (events.push(event) === most || event.own) break;
    }
    return events;
  }

  /** @param {GiftEvent[]} events @param {number} now */
  #show(events, now) {
    let slot = 0;
    while (this.#shown.some((banner) => banner.slot === slot)) slot++;
    const id = this.#screen.show({ lane: "banner", slot, events });
    this.#shown.push({ id, slot, events, from: now });
  }

  /** @param {(banner: Banner) => boolean} matches */
  #hide(matches) {
    const hidden = takeOut(this.#shown, matches);
    for (const { id } of hidden) this.#screen.hide(id);
    return hidden;
  }

  /**
   * @param {(waiting: {event: GiftEvent, since: number}) => boolean} matches
   * @param {"expired" | "busy"} reason
   */
  #drop(matches, reason) {
    for (const { event } of takeOut(this.#queue, matches)) this.#screen.drop(event, reason);
  }
}
