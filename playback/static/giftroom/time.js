/** @import {Clock} from "./types.js" */

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** @type {Clock} */
export const browserClock = {
  now: () => performance.now(),
  after(ms, then) {
    const timer = setTimeout(then, Math.min(Math.ceil(ms), LONGEST_TIMEOUT_MS));
    return () => clearTimeout(timer);
  },
};

/** Holds one pending call: setting it again replaces the earlier one. */
export class Timer {
  #clock;
  #cancel = () => {};

  /** @param {Clock} clock */
  constructor(clock) {
    this.#clock = clock;
  }

  /** @param {number} ms @param {() => void} then */
  set(ms, then) {
    this.#cancel();
    this.#cancel = this.#clock.after(ms, then);
  }

  clear() {
    this.#cancel();
  }
}

/**
 * Random, so that a crowd that was cut off together does not return together.
 * @param {number} failures
 * @param {number} longestMs
 */
export function backoffMs(failures, longestMs) {
  return Math.min(1000 * 2 ** failures, longestMs) * (0.2 + 0.8 * Math.random());
}
