/** @typedef {string | (() => string | Promise<string>)} TokenSource */

/** The viewer's token, shared by the socket and the REST calls. */
export class Credential {
  #source;
  /** @type {Promise<string> | null} */
  #current = null;

  /** @param {TokenSource} source */
  constructor(source) {
    this.#source = source;
  }

  get isRenewable() {
    return typeof this.#source === "function";
  }

  get() {
    const source = this.#source;
    this.#current ??= Promise.resolve()
      .then(() => (typeof source === "function" ? source() : source))
      .catch((error) => {
        this.discard();
        throw error;
      });
    return this.#current;
  }

  discard() {
    this.#current = null;
  }
}
