/** @import {Clock} from "../types.js" */

const PATIENCE_MS = 8000;

/** @typedef {string | (() => string | Promise<string>)} TokenSource */

/** The viewer's token, shared by the socket and the REST calls. */
export class Credential {
  #source;
  #clock;
  /** @type {Promise<string> | null} */
  #current = null;

  /** @param {TokenSource} source @param {Clock} clock */
  constructor(source, clock) {
    this.#clock = clock;
    this.#source = source;
  }

  get isRenewable() {
    return typeof this.#source === "function";
  }

  /** @returns {Promise<string>} */
  get() {
    const source = this.#source;
    if (typeof source === "string") return Promise.resolve(source);
    this.#current ??= new Promise((resolve, reject) => {
      // A token that came minutes late would send a gift that the viewer has given up on.
      const cancel = this.#clock.after(PATIENCE_MS, () => reject(new Error("No token came.")));
      Promise.resolve().then(source).then(resolve, reject).finally(cancel);
    }).catch((error) => {
      this.discard();
      throw error;
    });
    return this.#current;
  }

  discard() {
    this.#current = null;
  }
}
