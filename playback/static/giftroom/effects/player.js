/**
 * Plays one effect at a time, and is then used again.
 * @typedef {object} Player
 * @property {HTMLElement} element
 * @property {(file: Blob, signal: AbortSignal) => Promise<void>} start Resolves once it moves.
 * @property {() => number} position Grows while it plays, and is Infinity at the end.
 * @property {() => void} reset Frees the play's bitmaps and listeners.
 * @property {() => void} destroy Frees the rest, after `reset`.
 *
 * @typedef {"played" | "missing" | "corrupt" | "stalled" | "unsupported"} Outcome
 */

export class PlayFailure extends Error {
  /** @param {Outcome} outcome */
  constructor(outcome) {
    super(outcome);
    this.outcome = outcome;
  }
}

/**
 * A library that `giftroom install_players` has put beside the client.
 * @param {string} path
 * @returns {Promise<any>}
 */
export const importLibrary = (path) => import(new URL(`../players/${path}`, import.meta.url).href);

/**
 * An address for the file, which lasts until the signal.
 * @param {Blob} file
 * @param {string} type
 * @param {AbortSignal} signal
 */
export function urlOf(file, type, signal) {
  signal.throwIfAborted();
  const url = URL.createObjectURL(new Blob([file], { type }));
  signal.addEventListener("abort", () => URL.revokeObjectURL(url), { once: true });
  return url;
}

/** @param {HTMLCanvasElement} canvas */
export function freePixels(canvas) {
  canvas.width = canvas.height = 1;
}
