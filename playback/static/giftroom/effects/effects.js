/** @import {Clock, Effect, Format} from "../types.js" */
/** @import {Outcome, Player} from "./player.js" */
import { Timer } from "../time.js";
import { Assets } from "./assets.js";
import { PlayFailure } from "./player.js";

const START_PATIENCE_MS = 1500;
const STALL_MS = 1000;

/** @type {Record<Format, () => Promise<{createPlayer: () => Promise<Player>}>>} */
const ADAPTERS = {
  lottie: () => import("./lottie.js"),
  svg: () => import("./svg.js"),
  svga: () => import("./svga.js"),
  vap: () => import("./vap.js"),
};

/** Plays effects on pooled players, under a watchdog. */
export class Effects {
  #clock;
  #assets;
  #onOutcome;
  /** @type {Map<Format, Promise<Player>>} One plays at a time, so one of each is enough. */
  #pool = new Map();

  /**
   * @param {object} options
   * @param {Clock} options.clock
   * @param {number} options.budgetBytes
   * @param {(format: Format, outcome: Outcome) => void} options.onOutcome
   */
  constructor({ clock, budgetBytes, onOutcome }) {
    this.#clock = clock;
    this.#assets = new Assets(budgetBytes);
    this.#onOutcome = onOutcome;
  }

  /** @param {Effect[]} effects The most valuable first. */
  preload(effects) {
    for (const { format } of effects) this.#playerFor(format);
    return this.#assets.preload(effects);
  }

  /**
   * Returns what ends the play. Neither callback is called at once, or after that.
   * @param {Effect} effect
   * @param {HTMLElement} frame
   * @param {{onBegin: () => void, onFail: () => void}} callbacks
   */
  play(effect, frame, { onBegin, onFail }) {
    const ending = new AbortController();
    const watchdog = new Timer(this.#clock);
    /** @type {Player | null} */
    let player = null;
    let hasBegun = false;

    /** @param {Outcome | null} outcome Null where it was ended before anything was known. */
    const end = (outcome) => {
      if (ending.signal.aborted) return;
      ending.abort();
      watchdog.clear();
      if (player) this.#release(effect.format, player, outcome === "played");
      if (outcome) this.#onOutcome(effect.format, outcome);
      if (outcome && outcome !== "played") onFail();
    };

    /** @param {Player} playing */
    const watch = (playing) => {
      const before = playing.position();
      if (before === Infinity) return watchdog.clear();
      watchdog.set(STALL_MS, () => (playing.position() > before ? watch(playing) : end("stalled")));
    };

    const start = async () => {
      const ready = await Promise.all([this.#playerFor(effect.format), this.#assets.get(effect)]);
      ending.signal.throwIfAborted();
      const [taken, file] = ready;
      player = taken;
      frame.append(taken.element);
      await taken.start(file, ending.signal);
      ending.signal.throwIfAborted();
      hasBegun = true;
      watch(taken);
      onBegin();
    };

    watchdog.set(START_PATIENCE_MS, () => end("stalled"));
    start().catch((error) => end(error instanceof PlayFailure ? error.outcome : "corrupt"));
    return () => end(hasBegun ? "played" : null);
  }

  close() {
    this.#assets.close();
    for (const pooled of this.#pool.values()) {
      pooled.then((player) => player.destroy()).catch(() => {});
    }
    this.#pool.clear();
  }

  /** @param {Format} format */
  #playerFor(format) {
    let pooled = this.#pool.get(format);
    if (!pooled) {
      pooled = create(format);
      pooled.catch(() => this.#pool.delete(format));
      this.#pool.set(format, pooled);
    }
    return pooled;
  }

  /**
   * A player that failed or is still loading could spoil the next play, so it is not kept.
   * @param {Format} format
   * @param {Player} player
   * @param {boolean} isSound
   */
  #release(format, player, isSound) {
    player.element.remove();
    try {
      player.reset();
      if (isSound) return;
    } catch {
      // A library that choked on a file may choke on letting go of it too.
    }
    this.#pool.delete(format);
    player.destroy();
  }
}

/** @param {Format} format */
async function create(format) {
  try {
    return await (await ADAPTERS[format]()).createPlayer();
  } catch {
    throw new PlayFailure("unsupported");
  }
}
