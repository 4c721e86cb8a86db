/** @import {Clock, Gift, Order, RoomState} from "../types.js" */
import { backoffMs, Timer } from "../time.js";
import { ApiError } from "./api.js";

/** As long as a bubble stays open. */
const COMBO_IDLE_MS = 3000;
const SHORTEST_GAP_MS = 250;
const BURST = 3;
/** Of the user's rate limit. The rest covers the burst, and the user's other windows. */
const RATE_SHARE = 0.9;
const MOST_WAITING = 20;
/** A viewer would not expect a charge this long after the tap. */
const GIVE_UP_MS = 30_000;
const LONGEST_BACKOFF_MS = 4000;
/** The server says these only after it has found no charge under the key. */
const PROOFS_OF_NO_CHARGE = [
  "amount_too_large",
  "insufficient_balance",
  "order_voided",
  "price_changed",
  "room_paused",
  "spend_limit",
  "wallet_frozen",
];

/**
 * @typedef {{quantity?: number, anonymous?: boolean, to?: string}} SendOptions
 * @typedef {{id: string, count: number, tappedAt: number}} Combo
 * @typedef {object} Request Taps of one combo. Once it has been tried, it never changes.
 * @property {string} key
 * @property {Gift} gift
 * @property {number} quantity
 * @property {boolean} anonymous
 * @property {string | undefined} to
 * @property {Combo} combo
 * @property {number} since
 * @property {number} tries
 * @property {boolean} [mayBeCharged]
 */

/** `crypto.randomUUID` is missing from pages without TLS. */
const randomId = () => [...crypto.getRandomValues(new Uint32Array(4))].join("-");

/** Coalesces taps into few requests, sends one at a time, and repeats it under its key. */
export class Sender {
  #options;
  #timer;
  #comboPrefix = `${randomId()}.`;
  #comboCount = 0;
  /** @type {Map<string, Combo>} */
  #combos = new Map();
  /** @type {Request[]} */
  #queue = [];
  #isBusy = false;
  /** When the allowance will be whole again. */
  #restedAt = 0;

  /**
   * @param {object} options
   * @param {Clock} options.clock
   * @param {(body: object, key: string) => Promise<Order>} options.post
   * @param {() => Pick<RoomState, "most_per_send" | "sends_per_minute">} options.limits
   * @param {(request: Request, order: Order) => void} options.onSent
   * @param {(request: Request, code: string) => void} options.onRefused
   */
  constructor(options) {
    this.#options = options;
    this.#timer = new Timer(options.clock);
  }

  get isFull() {
    return this.#queue.length >= MOST_WAITING;
  }

  /** @param {string} currency */
  unansweredIn(currency) {
    return this.#queue
      .filter(({ gift }) => gift.currency === currency)
      .reduce((sum, { gift, quantity }) => sum + gift.price * quantity, 0);
  }

  /** @param {string | null} comboId */
  owns(comboId) {
    return comboId?.startsWith(this.#comboPrefix) ?? false;
  }

  /**
   * Returns the combo that the tap has joined.
   * @param {Gift} gift
   * @param {SendOptions} options
   */
  tap(gift, { quantity = 1, anonymous = false, to }) {
    const now = this.#options.clock.now();
    const combo = this.#comboFor(`${gift.id} ${gift.price} ${anonymous} ${to}`, now);
    combo.count += quantity;
    combo.tappedAt = now;
    const most = this.#options.limits().most_per_send / gift.price;
    const open = this.#queue.find(
      (request) => request.combo === combo && !request.tries && request.quantity + quantity <= most,
    );
    const fresh = { key: randomId(), gift, quantity, anonymous, to, combo, since: now, tries: 0 };
    if (open) open.quantity += quantity;
    else this.#queue.push(fresh);
    if (!this.#isBusy) this.#sendNext();
    return combo;
  }

  /** @param {string} name @param {number} now */
  #comboFor(name, now) {
    let combo = this.#combos.get(name);
    if (!combo || now - combo.tappedAt >= COMBO_IDLE_MS) {
      combo = { id: this.#comboPrefix + this.#comboCount++, count: 0, tappedAt: now };
      this.#combos.set(name, combo);
    }
    return combo;
  }

  async #sendNext() {
    const [request] = this.#queue;
    this.#isBusy = request !== undefined;
    if (!request) return;
    const now = this.#options.clock.now();
    const { sends_per_minute } = this.#options.limits();
    const gapMs = 60_000 / (sends_per_minute * RATE_SHARE);
    let waitMs = this.#restedAt - now - (Math.min(BURST, sends_per_minute) - 1) * gapMs;
    if (now - request.since > GIVE_UP_MS) {
      this.#refuse(request, "unavailable");
      waitMs = 0;
    } else if (waitMs <= 0) {
      this.#restedAt = Math.max(this.#restedAt, now) + gapMs;
      waitMs = await this.#send(request);
    }
    this.#timer.set(waitMs, () => this.#sendNext());
  }

  /**
   * Returns how long to wait before the next request.
   * @param {Request} request
   */
  async #send(request) {
    const { gift, quantity, anonymous, to, combo } = request;
    const body = { gift: gift.id, expected_price: gift.price, combo_id: combo.id };
    request.tries++;
    try {
      const order = await this.#options.post({ ...body, quantity, anonymous, to }, request.key);
      if (order.status === "voided") throw new ApiError("order_voided", 409);
      this.#queue.shift();
      this.#options.onSent(request, order);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.isWorthRepeating) {
        request.mayBeCharged ||= error.status !== 429;
        return error.retryAfterMs + backoffMs(request.tries - 1, LONGEST_BACKOFF_MS);
      }
      this.#refuse(request, error.code);
    }
    return SHORTEST_GAP_MS;
  }

  /** @param {Request} request @param {string} code */
  #refuse(request, code) {
    this.#queue.shift();
    // A bubble never counts down, so the next tap starts another.
    request.combo.tappedAt = -Infinity;
    const isInDoubt = request.mayBeCharged && !PROOFS_OF_NO_CHARGE.includes(code);
    this.#options.onRefused(request, isInDoubt ? "outcome_unknown" : code);
  }
}
