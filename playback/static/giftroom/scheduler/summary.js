/** @import {SummaryLine} from "../types.js" */
/** @import {Screen} from "./rules.js" */

const OTHER_GIFTS = "*";
const LINES = 3;
const UPDATE_MS = 1500;
const SHOW_MS = 3000;

/** The lines that count what no other lane shows. */
export class SummaryLane {
  #screen;
  /** @type {Map<string, SummaryLine & {known: Set<string>}>} */
  #pending = new Map();
  /** @type {{id: number, from: number} | null} */
  #shown = null;

  /** @param {Screen} screen */
  constructor(screen) {
    this.#screen = screen;
  }

  get nextStepAt() {
    return this.#shown ? this.#shown.from + (this.#pending.size ? UPDATE_MS : SHOW_MS) : Infinity;
  }

  /**
   * @param {SummaryLine} line
   * @param {string} [sender] Is counted once, where the line has just that one.
   */
  add({ gift, quantity, senders }, sender) {
    const line = this.#pending.get(gift) ?? { gift, quantity: 0, senders: 0, known: new Set() };
    this.#pending.set(gift, line);
    line.quantity += quantity;
    if (sender && line.known.has(sender)) return;
    line.senders += senders;
    // From 100 on, the line reads "99+" whoever they are.
    if (sender && line.senders < 100) line.known.add(sender);
  }

  /** @param {number} now */
  step(now) {
    if (this.nextStepAt <= now) this.clear();
    if (!this.#shown && this.#pending.size) {
      this.#shown = { id: this.#screen.show({ lane: "summary", lines: this.#take() }), from: now };
    }
  }

  clear() {
    if (this.#shown) this.#screen.hide(this.#shown.id);
    this.#shown = null;
    return [];
  }

  /** The largest first, and the rest in one last line. */
  #take() {
    /** @param {SummaryLine} line */
    const rank = ({ gift, quantity }) => (gift === OTHER_GIFTS ? 0 : quantity);
    const lines = [...this.#pending.values()]
      .map(({ gift, quantity, senders }) => ({ gift, quantity, senders }))
      .sort((one, other) => rank(other) - rank(one));
    this.#pending.clear();
    if (lines.length <= LINES) return lines;
    const rest = { gift: OTHER_GIFTS, quantity: 0, senders: 0 };
    for (const { quantity, senders } of lines.splice(LINES - 1)) {
      rest.quantity += quantity;
      rest.senders += senders;
    }
    return [...lines, rest];
  }
}
