/** @import {Clock, Gift} from "../types.js" */
/** @import {Api} from "./api.js" */
import { backoffMs, Timer } from "../time.js";

/** Every viewer learns of a change at once, and they must not all ask at once. */
const SPREAD_MS = 3000;
const LONGEST_BACKOFF_MS = 30_000;

export class Catalogue {
  /** @type {Gift[]} */
  onSale = [];
  /** @type {Map<string, Gift>} Also those that have gone off sale since, and may still play. */
  #known = new Map();
  #options;
  #timer;
  #failures = 0;
  #isClosed = false;
  /** @type {string | null} */
  #version = null;

  /** @param {{api: Api, server: URL, clock: Clock, onChange: () => void}} options */
  constructor(options) {
    this.#options = options;
    this.#timer = new Timer(options.clock);
  }

  /** @param {string} id */
  find(id) {
    return this.#known.get(id);
  }

  /** @param {string} version */
  follow(version) {
    // The first version too, which may be newer than what was loaded before it.
    if (this.#version !== version) this.#timer.set(Math.random() * SPREAD_MS, () => this.load());
    this.#version = version;
  }

  /** Never fails: it tries again by itself. */
  async load() {
    /** @type {{results: Gift[]} | null} */
    const page = await this.#options.api.get("gifts").catch(() => null);
    if (this.#isClosed) return;
    if (!page) {
      this.#timer.set(backoffMs(this.#failures++, LONGEST_BACKOFF_MS), () => this.load());
      return;
    }
    this.#failures = 0;
    const onSale = page.results.map((gift) => this.#withWholeUrls(gift));
    if (JSON.stringify(onSale) === JSON.stringify(this.onSale)) return;
    this.onSale = onSale;
    for (const gift of this.onSale) this.#known.set(gift.id, gift);
    this.#options.onChange();
  }

  close() {
    this.#isClosed = true;
    this.#timer.clear();
  }

  /** @param {Gift} gift @returns {Gift} */
  #withWholeUrls(gift) {
    const { icon_url, effect } = gift;
    /** @param {string} url */
    const whole = (url) => (url.startsWith("/") ? this.#options.server.origin + url : url);
    return {
      ...gift,
      icon_url: icon_url && whole(icon_url),
      effect: effect && { ...effect, url: whole(effect.url) },
    };
  }
}
