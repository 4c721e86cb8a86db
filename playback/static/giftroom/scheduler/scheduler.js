/** @import {Clock, Command, GiftEvent, SummaryLine} from "../types.js" */
/** @import {Screen} from "./rules.js" */
import { Timer } from "../time.js";
import { BannerLane } from "./banners.js";
import { ComboLane } from "./combos.js";
import { FullscreenLane } from "./fullscreen.js";
import { mustShow, senderOf } from "./rules.js";
import { SummaryLane } from "./summary.js";

const REMEMBERED_TOP_GIFTS = 1000;

/** Decides what is on screen and when. It knows nothing of the DOM: it only emits commands. */
export class Scheduler {
  #clock;
  #timer;
  #screen;
  #fullscreen;
  #banners;
  #combos;
  #summary;
  #lanes;
  /** @type {Set<string>} */
  #topIds = new Set();
  /** @type {GiftEvent[] | null} What must be shown once the page is visible; null while it is. */
  #held = null;

  /**
   * @param {object} options
   * @param {Clock} options.clock
   * @param {(command: Command) => void} options.emit It must not call back at once.
   * @param {(event: GiftEvent) => number} options.durationOf Of a whole full-screen play.
   */
  constructor({ clock, emit, durationOf }) {
    let lastId = 0;
    /** @type {Screen} */
    const screen = {
      show(view) {
        emit({ do: "show", id: ++lastId, ...view });
        return lastId;
      },
      count: (id, count) => emit({ do: "count", id, count }),
      hide: (id) => emit({ do: "hide", id }),
      drop: (event, reason) => {
        emit({ do: "drop", event, reason });
        const line = { gift: event.gift, quantity: event.quantity, senders: 1 };
        this.#summary.add(line, senderOf(event));
      },
    };
    this.#clock = clock;
    this.#timer = new Timer(clock);
    this.#screen = screen;
    this.#summary = new SummaryLane(screen);
    this.#combos = new ComboLane(screen);
    const banners = new BannerLane(screen);
    this.#banners = banners;
    this.#fullscreen = new FullscreenLane(screen, durationOf, banners.add.bind(banners));
    // Each lane passes on only to those behind it.
    this.#lanes = [this.#combos, this.#fullscreen, this.#banners, this.#summary];
  }

  get heldCount() {
    return this.#held?.length ?? 0;
  }

  /**
   * @param {GiftEvent[]} events
   * @param {SummaryLine[]} [summary]
   */
  add(events, summary = []) {
    const now = this.#clock.now();
    for (const event of events) {
      if (!this.#isRepeat(event)) this.#route(event, now);
    }
    for (const line of summary) this.#summary.add(line);
    this.#step();
  }

  /**
   * The effect of this full-screen view has loaded, so its time counts from now.
   * @param {number} id
   */
  began(id) {
    this.#fullscreen.began(id, this.#clock.now());
    this.#step();
  }

  /**
   * The effect of this full-screen view gave way to the fallback, which needs less time.
   * @param {number} id
   */
  failed(id) {
    this.#fullscreen.failed(id, this.#clock.now());
    this.#step();
  }

  /** Empties the screen, and keeps it so until `resume`. */
  suspend() {
    const now = this.#clock.now();
    this.#timer.clear();
    this.#held ??= [];
    for (const event of this.#lanes.flatMap((lane) => lane.clear(now))) this.#route(event, now);
  }

  resume() {
    const held = this.#held ?? [];
    this.#held = null;
    for (const event of held) this.#route(event, this.#clock.now());
    this.#step();
  }

  /**
   * A sender has its own gift from the answer too, and a bus that lost its data may repeat one.
   * @param {GiftEvent} event
   */
  #isRepeat({ id, tier }) {
    if (tier !== "top") return false;
    if (this.#topIds.has(id)) return true;
    this.#topIds.add(id);
    if (this.#topIds.size > REMEMBERED_TOP_GIFTS) {
      const [oldest = ""] = this.#topIds;
      this.#topIds.delete(oldest);
    }
    return false;
  }

  /** @param {GiftEvent} event @param {number} now */
  #route(event, now) {
    if (this.#held) {
      if (mustShow(event)) this.#held.push(event);
      else this.#screen.drop(event, "hidden");
    } else if (event.lane === "fullscreen") {
      this.#fullscreen.add(event, now);
    } else if (event.lane !== "combo" || event.tier === "top") {
      this.#banners.add(event, now);
    } else if (!this.#combos.add(event, now)) {
      if (event.tier === "low") this.#screen.drop(event, "busy");
      else this.#banners.add(event, now);
    }
  }

  #step() {
    if (this.#held) return;
    const now = this.#clock.now();
    for (const lane of this.#lanes) lane.step(now);
    const next = Math.min(...this.#lanes.map((lane) => lane.nextStepAt));
    if (next === Infinity) this.#timer.clear();
    else this.#timer.set(Math.max(0, next - now), () => this.#step());
  }
}
