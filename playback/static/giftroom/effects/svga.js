/** @import {Player} from "./player.js" */
import { freePixels, importLibrary, urlOf } from "./player.js";

/** @typedef {{images: Record<string, unknown>}} Movie */

/** @returns {Promise<Player>} */
export async function createPlayer() {
  const library = await importLibrary("svga/index.esm.min.js");
  const canvas = document.createElement("canvas");
  const parser = new library.Parser();
  // By default it would loop for ever.
  const player = new library.Player({ container: canvas, loop: 1 });
  /** @type {Movie | null} */
  let movie = null;
  let hasEnded = false;
  player.onEnd = () => {
    hasEnded = true;
  };

  function reset() {
    player.stop();
    for (const image of Object.values(movie?.images ?? {})) {
      if (image instanceof ImageBitmap) image.close();
    }
    movie = null;
    player.videoEntity = undefined;
    player.bitmapsCache = {};
    freePixels(canvas);
    freePixels(player.ofsCanvas);
  }

  return {
    element: canvas,
    async start(file, signal) {
      hasEnded = false;
      movie = await parser.load(urlOf(file, "application/octet-stream", signal));
      await player.mount(movie);
      if (signal.aborted) reset();
      else player.start();
    },
    position: () => (hasEnded ? Infinity : player.currentFrame),
    reset,
    destroy: () => parser.destroy(),
  };
}
