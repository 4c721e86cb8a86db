/** @import {GiftEvent} from "../types.js" */
/** @import {Screen} from "./rules.js" */
import { senderOf, takeOut } from "./rules.js";

const SLOTS = 4;
const UPDATE_MS = 200;
const IDLE_MS = 3000;

/**
 * @typedef {object} Bubble
 * @property {number} id
 * @property {number} slot
 * @property {string} key
 * @property {GiftEvent} event
 * @property {number} undrawn The quantity that has come since it was drawn.
 * @property {number} count
 * @property {number} drawnAt
 * @property {number} heardAt
 */

/** @param {Bubble} bubble */
const dueAt = (bubble) => (bubble.undrawn ? bubble.drawnAt + UPDATE_MS : bubble.heardAt + IDLE_MS);

/** A bubble closes by the clock, since no event says that a combo has ended. */
export class ComboLane {
  #screen;
  /** @type {Bubble[]} */
  #bubbles = [];

  /** @param {Screen} screen */
  constructor(screen) {
    this.#screen = screen;
  }

  get nextStepAt() {
    return Math.min(...this.#bubbles.map(dueAt));
  }

  /**
   * False if there is no room for it.
   * @param {GiftEvent} event
   * @param {number} now
   */
  add(event, now) {
    const key = `${senderOf(event)} ${event.gift} ${event.combo_id ?? ""}`;
    const bubble = this.#bubbles.find((open) => open.key === key);
    if (bubble) {
      // The server's count also covers what it summarised. Without a combo id it counts nothing.
      const counted = event.combo_id ? event.combo_count : bubble.count + event.quantity;
      bubble.count = Math.max(bubble.count, counted);
      bubble.undrawn += event.quantity;
      bubble.heardAt = now;
      return true;
    }
    if (event.own && this.#bubbles.length === SLOTS) this.#closeIdlest();
    if (this.#bubbles.length === SLOTS) return false;
    this.#open(key, event, now);
    return true;
  }

  /** @param {number} now */
  step(now) {
    for (const bubble of this.#bubbles) {
      if (dueAt(bubble) <= now) this.#draw(bubble, now);
    }
    this.#close(({ heardAt }) => heardAt + IDLE_MS <= now);
  }

  /** Empties the lane, and returns what has not been seen. */
  clear() {
    return this.#close(() => true);
  }

  /** @param {string} key @param {GiftEvent} event @param {number} now */
  #open(key, event, now) {
    let slot = 0;
    while (this.#bubbles.some((bubble) => bubble.slot === slot)) slot++;
    const count = Math.max(event.combo_count, event.quantity);
    const id = this.#screen.show({ lane: "combo", slot, event, count });
    this.#bubbles.push({ id, slot, key, event, count, undrawn: 0, drawnAt: now, heardAt: now });
  }

  /** @param {Bubble} bubble @param {number} now */
  #draw(bubble, now) {
    if (!bubble.undrawn) return;
    this.#screen.count(bubble.id, bubble.count);
    bubble.undrawn = 0;
    bubble.drawnAt = now;
  }

  #closeIdlest() {
    const others = this.#bubbles.filter(({ event }) => !event.own);
    const [idlest] = (others.length ? others : [...this.#bubbles]).sort(
      (one, other) => one.heardAt - other.heardAt,
    );
    for (const event of this.#close((bubble) => bubble === idlest)) {
      this.#screen.drop(event, "cleared");
    }
  }

  /**
   * Returns what they had not drawn yet.
   * @param {(bubble: Bubble) => boolean} matches
   */
  #close(matches) {
    return takeOut(this.#bubbles, matches).flatMap(({ id, event, count, undrawn }) => {
      this.#screen.hide(id);
      return undrawn ? [{ ...event, quantity: undrawn, combo_count: count }] : [];
    });
  }
}
