/** @import {Clock, Command, Format} from "./types.js" */
/** @import {Outcome} from "./effects/player.js" */
import { Timer } from "./time.js";

const REPORT_EVERY_MS = 15_000;
const MOST_WAITS = 50;
const MOST_IN_A_TALLY = 100_000;

/** @param {number} count */
const capped = (count) => Math.min(Math.round(count), MOST_IN_A_TALLY);

/** @returns {number | undefined} Only Chromium tells. */
const heapBytes = () => Reflect.get(performance, "memory")?.usedJSHeapSize;

/** Counts under fixed labels, so it stays small however long it cannot report. */
export class Telemetry {
  #say;
  #timer;
  #heapAtStart = heapBytes();
  /** @type {Map<string, number>} */
  #renders = new Map();
  /** @type {Map<string, number>} */
  #drops = new Map();
  /** @type {number[]} */
  #waitsMs = [];
  #comboGifts = 0;
  #comboUpdates = 0;
  /** @type {Map<number, number>} What each open bubble shows. */
  #bubbles = new Map();

  /** @param {Clock} clock @param {(report: object) => boolean} say */
  constructor(clock, say) {
    this.#say = say;
    this.#timer = new Timer(clock);
  }

  /** @param {boolean} isSampled The server chooses which sockets report. */
  setSampled(isSampled) {
    if (isSampled) this.#timer.set(REPORT_EVERY_MS, () => this.#report());
    else this.#timer.clear();
    this.#forget();
  }

  /** @param {Format} format @param {Outcome} outcome */
  rendered(format, outcome) {
    increment(this.#renders, `${format} ${outcome}`);
  }

  /** @param {Command} command */
  note(command) {
    if (command.do === "drop") {
      increment(this.#drops, `${command.event.tier} ${command.reason}`);
    } else if (command.do === "hide") {
      this.#bubbles.delete(command.id);
    } else if (command.do === "count" || command.lane === "combo") {
      const before = this.#bubbles.get(command.id) ?? 0;
      this.#comboGifts += command.do === "show" ? command.event.quantity : command.count - before;
      this.#comboUpdates++;
      this.#bubbles.set(command.id, command.count);
    } else if (command.lane === "fullscreen" && this.#waitsMs.length < MOST_WAITS) {
      this.#waitsMs.push(capped(command.waited_ms));
    }
  }

  #report() {
    const growth = (heapBytes() ?? NaN) - (this.#heapAtStart ?? NaN);
    const wasSaid = this.#say({
      type: "telemetry",
      renders: rows(this.#renders, "format", "outcome"),
      drops: rows(this.#drops, "tier", "reason"),
      combo_gifts: capped(this.#comboGifts),
      combo_updates: capped(this.#comboUpdates),
      waits_ms: this.#waitsMs,
      memory_growth_bytes: Number.isNaN(growth) ? null : Math.max(0, growth),
    });
    if (wasSaid) this.#forget();
    this.#timer.set(REPORT_EVERY_MS, () => this.#report());
  }

  #forget() {
    this.#renders.clear();
    this.#drops.clear();
    this.#waitsMs = [];
    this.#comboGifts = this.#comboUpdates = 0;
  }
}

/** @param {Map<string, number>} counts @param {string} labels */
function increment(counts, labels) {
  counts.set(labels, (counts.get(labels) ?? 0) + 1);
}

/** @param {Map<string, number>} counts @param {string} first @param {string} second */
function rows(counts, first, second) {
  return [...counts].map(([labels, count]) => {
    const values = labels.split(" ");
    return { [first]: values[0], [second]: values[1], count: capped(count) };
  });
}
