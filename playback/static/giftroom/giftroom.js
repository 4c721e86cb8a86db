/** @import {Battle, Frame, Gift, GiftEvent, Motion, Order, Period} from "./types.js" */
/** @import {Rank, RoomState, Viewer} from "./types.js" */
/** @import {TokenSource} from "./network/credential.js" */
/** @import {Request, SendOptions} from "./network/sender.js" */
import { Api } from "./network/api.js";
import { Catalogue } from "./network/catalogue.js";
import { Connection } from "./network/connection.js";
import { Credential } from "./network/credential.js";
import { Sender } from "./network/sender.js";
import { Show } from "./show.js";
import { Telemetry } from "./telemetry.js";
import { browserClock as clock } from "./time.js";
import { wordsFor } from "./words.js";

/** A hidden page that holds this many gifts for later stops listening until it is visible. */
const MOST_HELD = 100;

/**
 * @typedef {object} Options
 * @property {string} room
 * @property {TokenSource} token A viewer's token, or a function that fetches a new one.
 * @property {HTMLElement} stage A positioned element, which the gifts fill.
 * @property {string} [server] By default, the origin of this module.
 * @property {string} [language] By default, the page's.
 * @property {Motion} [motion] By default, what suits the device.
 * @property {Period | null} [leaderboard] The period whose top senders the stage shows.
 */

/** @param {Options} options */
export const joinRoom = (options) => new Room(options);

/** Dispatches `change`, `gifts`, `sent` and `refused`. */
export class Room extends EventTarget {
  /** @type {RoomState | null} */
  state = null;
  /** @type {Viewer | null} */
  viewer = null;
  viewers = 0;
  /** @type {Partial<Record<Period, Rank[]>>} The top three, kept current. */
  top = {};
  /** @type {Battle | null} */
  battle = null;
  /** @type {Period | null} */
  #period;
  #path;
  /** @type {Record<string, number> | null} */
  #balances = null;
  #leaving = new AbortController();
  #words;
  #api;
  #catalogue;
  #connection;
  #sender;
  #show;
  #telemetry;

  /** @param {Options} options */
  constructor({ room, token, stage, server: address, language, motion, leaderboard }) {
    super();
    const server = new URL(address ?? new URL(import.meta.url).origin);
    const credential = new Credential(token, clock);
    const path = `rooms/${encodeURIComponent(room)}`;
    const words = wordsFor(language || document.documentElement.lang || navigator.language);
    const api = new Api(server, credential);
    const catalogue = new Catalogue({ api, server, clock, onChange: () => this.#restock() });
    const telemetry = new Telemetry(clock, (report) => this.#connection.say(report));
    this.#words = words;
    this.#path = path;
    this.#period = leaderboard ?? null;
    this.#api = api;
    this.#catalogue = catalogue;
    this.#telemetry = telemetry;
    this.#show = new Show({ parent: stage, motion, words, clock, catalogue, telemetry });
    this.#connection = new Connection({
      url: new URL(`ws/v1/${path}`, server.href.replace(/^http/, "ws")),
      credential,
      clock,
      onFrame: (frame) => this.#hear(frame),
      onStatus: () => (this.status === "closed" ? this.leave() : this.#tell("change")),
    });
    this.#sender = new Sender({
      clock,
      post: (body, key) => api.post(`${path}/gifts`, body, key),
      limits: () => /** @type {RoomState} */ (this.state),
      onSent: (request, order) => this.#sent(request, order),
      onRefused: ({ gift, quantity }, code) => this.#refused(gift.id, quantity, code),
    });
    // Gifts need their names, so the socket waits for the first try.
    catalogue.load().then(() => this.#start());
  }

  get status() {
    return this.#connection.status;
  }

  get gifts() {
    return this.#catalogue.onSale;
  }

  /** What the gift panel should say of the room's state, if anything. */
  get notice() {
    const { notices } = this.#words;
    if (this.state?.paused_by === "load") return notices.pausedForLoad;
    if (this.state?.paused) return notices.paused;
    if (this.state?.level === "light") return notices.slow;
    return this.state?.reduced_effects ? notices.reducedEffects : null;
  }

  /** What can be spent, with unanswered taps taken off. Null until it is known. */
  balance(currency = "diamond") {
    const balances = this.#balances;
    return balances && (balances[currency] ?? 0) - this.#sender.unansweredIn(currency);
  }

  /**
   * One tap. False if it is refused at once; a `refused` event says why, then or later.
   * @param {string} giftId
   * @param {SendOptions} [options]
   */
  send(giftId, options = {}) {
    const { quantity = 1 } = options;
    const gift = this.gifts.find(({ id }) => id === giftId);
    const objection = this.#objectionTo(gift, quantity);
    if (objection || !gift) {
      this.#refused(giftId, quantity, objection ?? "not_found");
      return false;
    }
    const combo = this.#sender.tap(gift, options);
    const tap = { ...this.#ownEvent(gift, combo.id, quantity), combo_count: combo.count };
    this.#show.scheduler.add([{ ...tap, lane: "combo", tier: "low" }]);
    this.#tell("change");
    return true;
  }

  /** @param {Period | null} period Null takes the leaderboard off the stage. */
  showLeaderboard(period) {
    this.#period = period;
    this.#show.panels.showBoard(period, (period && this.top[period]) ?? []);
  }

  /**
   * @param {Period} period
   * @returns {Promise<{results: Rank[], me: {rank: number, amount: number} | null}>}
   */
  fetchLeaderboard(period, limit = 50) {
    return this.#api.get(`${this.#path}/leaderboard?period=${period}&limit=${limit}`);
  }

  /** Taps that were already shown are still sent. */
  leave() {
    if (this.#leaving.signal.aborted) return;
    this.#leaving.abort();
    this.#connection.close();
    this.#catalogue.close();
    this.#telemetry.setSampled(false);
    this.#show.close();
    this.#tell("change");
  }

  #start() {
    const { signal } = this.#leaving;
    if (signal.aborted) return;
    document.addEventListener("visibilitychange", () => this.#followVisibility(), { signal });
    window.addEventListener("online", () => this.#followVisibility(), { signal });
    this.#followVisibility();
    this.#connection.open();
  }

  #followVisibility() {
    if (document.hidden) {
      this.#show.scheduler.suspend();
    } else {
      this.#show.scheduler.resume();
      this.#connection.open();
    }
  }

  /** @param {Frame} frame */
  #hear(frame) {
    if (frame.type === "gifts") {
      this.#play(frame);
      return;
    }
    if (frame.type === "hello" || frame.type === "room") {
      this.state = frame.room;
      this.#show.reduceEffects(frame.room.reduced_effects);
      this.#catalogue.follow(frame.room.catalogue_version);
    }
    if (frame.type === "hello" || frame.type === "refreshed") this.viewer = frame.viewer;
    if (frame.type === "hello" || frame.type === "audience") this.viewers = frame.viewers;
    if (frame.type === "balance") this.#balances = frame.balances;
    if (frame.type === "hello") {
      this.#telemetry.setSampled(frame.telemetry);
      this.#readBalances();
    }
    this.#followStandings(frame);
    this.#tell("change");
  }

  /** After a greeting, the server tells again of all that stands. @param {Frame} frame */
  #followStandings(frame) {
    if (frame.type === "hello" || frame.type === "leaderboard") {
      this.top = frame.type === "hello" ? {} : { ...this.top, [frame.period]: frame.top };
      this.showLeaderboard(this.#period);
    }
    if (frame.type === "hello" || frame.type === "battle") {
      this.battle = frame.type === "hello" ? null : frame.battle;
      this.#show.panels.showBattle(this.battle, this.state?.id ?? "");
    }
  }

  /** @param {Frame & {type: "gifts"}} frame */
  #play({ events, summary }) {
    const { scheduler } = this.#show;
    // What this page sent has been shown already. The scheduler knows a top-tier gift by its id.
    const news = events.flatMap((event) => {
      if (event.sender?.id !== this.viewer?.id || !this.#sender.owns(event.combo_id)) return event;
      return event.tier === "top" ? { ...event, own: true } : [];
    });
    scheduler.add(news, summary);
    if (scheduler.heldCount >= MOST_HELD) this.#connection.rest();
    this.#tell("gifts", { events, summary });
  }

  async #readBalances() {
    if (!this.viewer || this.viewer.watch_only) return;
    const before = this.#balances;
    const wallet = await this.#api.get("wallet").catch(() => null);
    // Whatever came meanwhile is at least as new.
    if (wallet && this.#balances === before) this.#balances = wallet.balances;
    this.#tell("change");
  }

  #restock() {
    this.#show.preload(this.gifts);
    this.#tell("change");
  }

  /** @param {Gift | undefined} gift @param {number} quantity */
  #objectionTo(gift, quantity) {
    if (!this.state || this.status === "closed") return "unavailable";
    if (!this.viewer || this.viewer.watch_only) return "forbidden";
    if (!gift) return "not_found";
    if (!Number.isInteger(quantity) || quantity < 1) return "invalid_request";
    if (this.state.paused) return "room_paused";
    const amount = gift.price * quantity;
    if (amount > this.state.most_per_send) return "amount_too_large";
    if (amount > (this.balance(gift.currency) ?? Infinity)) return "insufficient_balance";
    return this.#sender.isFull ? "rate_limited" : null;
  }

  /** @param {Request} request @param {Order} order */
  #sent({ gift, quantity, anonymous, combo, tries }, order) {
    // A repeat is answered with the balance of its first attempt, which may be long past.
    if (this.#balances) this.#balances = { ...this.#balances, [gift.currency]: order.balance };
    if (tries > 1 || !this.#balances) this.#readBalances();
    // An anonymous gift comes back over the socket in a disguise, and plays from there.
    if (!anonymous && (gift.lane !== "combo" || gift.tier === "top")) {
      this.#show.scheduler.add([{ ...this.#ownEvent(gift, combo.id, quantity), id: order.id }]);
    }
    this.#tell("sent", { gift: gift.id, quantity, order });
    this.#tell("change");
  }

  /** @param {string} gift @param {number} quantity @param {string} code */
  #refused(gift, quantity, code) {
    if (code === "price_changed") this.#catalogue.load();
    if (code === "insufficient_balance" || code === "outcome_unknown") this.#readBalances();
    const message = this.#words.refusals[code] ?? this.#words.notSent;
    this.#tell("refused", { gift, quantity, code, message });
    this.#tell("change");
  }

  /**
   * @param {Gift} gift
   * @param {string} comboId
   * @param {number} quantity
   * @returns {GiftEvent}
   */
  #ownEvent({ id: gift, lane, tier, price }, comboId, quantity) {
    const combo = { combo_id: comboId, combo_count: quantity };
    const sender = this.viewer;
    return { id: comboId, lane, tier, gift, price, quantity, sender, ...combo, own: true };
  }

  /** @param {string} type @param {object} [detail] */
  #tell(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
