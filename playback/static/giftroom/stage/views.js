/** @import {Gift, GiftEvent, SummaryLine} from "../types.js" */
/** @import {Words} from "../words.js" */

/**
 * Strings become text nodes, so nothing that a user chose is ever read as markup.
 * @param {string} tag
 * @param {string} classes
 * @param {(Node | string)[]} children
 */
export function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  made.className = classes;
  made.append(...children);
  return made;
}

/** @param {string} classes @param {string} src */
function image(classes, src) {
  return Object.assign(element("img", classes), { alt: "", referrerPolicy: "no-referrer", src });
}

/** Builds the elements of each lane. */
export class Views {
  #words;
  #find;
  #numbers;

  /** @param {Words} words @param {(id: string) => Gift | undefined} find */
  constructor(words, find) {
    this.#words = words;
    this.#find = find;
    this.#numbers = new Intl.NumberFormat(words.language);
  }

  /** @param {number} count */
  times(count) {
    return `×${this.#numbers.format(count)}`;
  }

  /** @param {GiftEvent} event */
  caption(event) {
    const parts = [this.#avatar(event), this.#whoSentWhat(event), this.#count(event.quantity)];
    return element("div", `caption ${classesOf(event)}`, ...parts);
  }

  /** @param {GiftEvent} event */
  fallback(event) {
    return element("div", "fallback", this.#icon(event.gift));
  }

  /** @param {GiftEvent[]} events */
  banner(events) {
    const [event] = events;
    if (event && events.length === 1) {
      const parts = [this.#avatar(event), this.#whoSentWhat(event), this.#icon(event.gift)];
      return element("div", `banner ${classesOf(event)}`, ...parts, this.#count(event.quantity));
    }
    const names = events.map((one) =>
      element("div", "entry", this.#icon(one.gift), this.#name(one), this.#count(one.quantity)),
    );
    return element("div", "banner top roll", ...names);
  }

  /** @param {GiftEvent} event @param {number} count */
  bubble(event, count) {
    const parts = [this.#name(event), this.#icon(event.gift), this.#count(count)];
    return element("div", `bubble ${classesOf(event)}`, ...parts);
  }

  /** @param {SummaryLine[]} lines */
  summary(lines) {
    const rows = lines.map(({ gift, quantity, senders }) => {
      const name = gift === "*" ? this.#words.otherGifts : this.#giftName(gift);
      const text = element("span", "text", `${this.#words.peopleSent(senders)} `, name);
      return element("div", "line", this.#icon(gift), text, this.#count(quantity));
    });
    return element("div", "summary", ...rows);
  }

  /** @param {GiftEvent} event */
  #whoSentWhat(event) {
    const what = element("span", "what", `${this.#words.sent} `, this.#giftName(event.gift));
    return element("span", "who", this.#name(event), " ", what);
  }

  /** In `bdi`, a name that runs from right to left cannot turn its line around. */
  #name(/** @type {GiftEvent} */ { sender }) {
    return element("bdi", "name", sender?.name ?? this.#words.someone);
  }

  /** @param {string} id */
  #giftName(id) {
    return element("bdi", "gift", this.#find(id)?.name ?? id);
  }

  /** @param {GiftEvent} event */
  #avatar({ sender }) {
    const avatar = element("span", "avatar");
    const name = sender?.name.trim() ?? "?";
    avatar.dataset.initial = /\P{M}\p{M}?/u.exec(name)?.[0] ?? "";
    const codes = [...(sender?.id ?? "")].map((character) => character.charCodeAt(0));
    const hue = codes.reduce((sum, code) => ((sum + code) * 137) % 360, 0);
    avatar.style.setProperty("--hue", String(hue));
    if (sender?.avatar) avatar.append(image("", sender.avatar));
    return avatar;
  }

  /** @param {string} id */
  #icon(id) {
    const url = this.#find(id)?.icon_url;
    return url ? image("icon", url) : element("span", "icon plain");
  }

  /** @param {number} count */
  #count(count) {
    return element("span", "count", this.times(count));
  }
}

/** @param {GiftEvent} event */
const classesOf = ({ tier, own }) => (own ? `${tier} own` : tier);
