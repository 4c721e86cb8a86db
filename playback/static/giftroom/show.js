/** @import {Clock, Gift, Motion} from "./types.js" */
/** @import {Catalogue} from "./network/catalogue.js" */
/** @import {Telemetry} from "./telemetry.js" */
/** @import {Words} from "./words.js" */
import { Effects } from "./effects/effects.js";
import { Scheduler } from "./scheduler/scheduler.js";
import { Panels } from "./stage/panels.js";
import { Stage } from "./stage/stage.js";

const WITHOUT_EFFECT_MS = 3000;
const LONGEST_PLAY_MS = 30_000;
const BUDGET_BYTES = { full: 48 * 2 ** 20, lite: 12 * 2 ** 20, still: 12 * 2 ** 20 };

/** @returns {Motion} */
function motionOfDevice() {
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return "still";
  const isLowEnd = Reflect.get(navigator, "deviceMemory") <= 2;
  return isLowEnd || Reflect.get(navigator, "connection")?.saveData ? "lite" : "full";
}

/** The scheduler, the stage and the effects, wired together. */
export class Show {
  scheduler;
  panels;
  #stage;
  #effects;

  /**
   * @param {object} options
   * @param {HTMLElement} options.parent
   * @param {Motion | undefined} options.motion
   * @param {Words} options.words
   * @param {Clock} options.clock
   * @param {Catalogue} options.catalogue
   * @param {Telemetry} options.telemetry
   */
  constructor({ parent, motion = motionOfDevice(), words, clock, catalogue, telemetry }) {
    const effects = new Effects({
      clock,
      budgetBytes: BUDGET_BYTES[motion],
      onOutcome: (format, outcome) => telemetry.rendered(format, outcome),
    });
    this.panels = new Panels(words, clock);
    const stage = new Stage({
      panels: [this.panels.board, this.panels.battle],
      parent,
      words,
      effects,
      motion,
      find: (id) => catalogue.find(id),
      onBegin: (id) => scheduler.began(id),
      onFail: (id) => scheduler.failed(id),
    });
    const scheduler = new Scheduler({
      clock,
      emit(command) {
        stage.run(command);
        telemetry.note(command);
      },
      durationOf({ gift }) {
        const effect = stage.effectOf(catalogue.find(gift));
        return Math.min(effect?.duration_ms ?? WITHOUT_EFFECT_MS, LONGEST_PLAY_MS);
      },
    });
    this.scheduler = scheduler;
    this.#stage = stage;
    this.#effects = effects;
  }

  /** @param {Gift[]} gifts */
  preload(gifts) {
    const byValue = [...gifts].sort((one, other) => other.price - one.price);
    this.#effects.preload(byValue.flatMap((gift) => this.#stage.effectOf(gift) ?? []));
  }

  /** @param {boolean} isReduced */
  reduceEffects(isReduced) {
    this.#stage.isReduced = isReduced;
  }

  close() {
    this.scheduler.suspend();
    this.panels.close();
    this.#stage.close();
    this.#effects.close();
  }
}
