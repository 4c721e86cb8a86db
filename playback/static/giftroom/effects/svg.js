/** @import {Player} from "./player.js" */
import { urlOf } from "./player.js";

/**
 * An animated SVG needs no library. As an image it can run no script and fetch nothing.
 * @returns {Promise<Player>}
 */
export async function createPlayer() {
  const image = new Image();
  image.alt = "";
  return {
    element: image,
    start(file, signal) {
      // A new address each time, or the browser would go on from where the last play ended.
      image.src = urlOf(file, "image/svg+xml", signal);
      return image.decode();
    },
    position: () => Infinity,
    reset: () => image.removeAttribute("src"),
    destroy() {},
  };
}
