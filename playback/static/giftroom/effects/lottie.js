/** @import {Player} from "./player.js" */
import { freePixels, importLibrary } from "./player.js";

const MOST_PIXELS = 1080;

/** @returns {Promise<Player>} */
export async function createPlayer() {
  // The light build evaluates no expressions, so a file cannot run code.
  const { default: lottie } = await importLibrary("lottie/lottie_light_canvas.min.js");
  const canvas = document.createElement("canvas");
  /** @type {any} */
  let animation = null;
  let position = 0;
  return {
    element: canvas,
    async start(file, signal) {
      // Parsed for each play, since the library changes its data.
      const data = JSON.parse(await file.text());
      signal.throwIfAborted();
      // For a font's path the library would add a script or a style sheet to the page.
      for (const font of data.fonts?.list ?? []) font.fPath = "";
      const scale = Math.min(1, MOST_PIXELS / Math.max(data.w, data.h));
      canvas.width = data.w * scale;
      canvas.height = data.h * scale;
      position = 0;
      animation = lottie.loadAnimation({
        renderer: "canvas",
        loop: false,
        animationData: data,
        rendererSettings: { context: canvas.getContext("2d"), clearCanvas: true },
      });
      animation.setSubframe(false);
      animation.addEventListener("complete", () => {
        position = Infinity;
      });
      await new Promise((resolve, reject) => {
        animation.addEventListener("error", reject);
        animation.addEventListener("drawnFrame", () => resolve(position++));
      });
    },
    position: () => position,
    reset() {
      animation?.destroy();
      animation = null;
      freePixels(canvas);
    },
    destroy() {},
  };
}
