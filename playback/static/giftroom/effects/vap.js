/** @import {Player} from "./player.js" */
import { freePixels, importLibrary, urlOf } from "./player.js";

/**
 * It keeps one WebGL context for all its plays, since a browser allows only a few.
 * @returns {Promise<Player>}
 */
export async function createPlayer() {
  // The library is no module, and leaves itself on the window.
  await importLibrary("vap/vap.min.js");
  const vap = Reflect.get(window, "Vap").default();
  const container = document.createElement("div");
  let frames = 0;
  return {
    element: container,
    async start(file, signal) {
      const { info } = await configOf(file);
      const src = urlOf(file, "video/mp4", signal);
      await new Promise((resolve, onLoadError) => {
        vap.play({ container, src, config: { info }, mute: true, accurate: true, onLoadError });
        vap.on("frame", () => resolve(vap.gl?.isContextLost() || frames++));
      });
    },
    position: () => (vap.video?.ended ? Infinity : frames),
    reset() {
      const { video, canvas, gl } = vap;
      if (video) {
        vap.cancelRequestAnimation();
        vap.offAll();
        video.removeAttribute("src");
        video.load();
        video.remove();
      }
      if (canvas) freePixels(canvas);
      gl?.texImage2D(gl.TEXTURE_2D, 0, gl.RGB, 1, 1, 0, gl.RGB, gl.UNSIGNED_BYTE, null);
    },
    destroy() {
      const { gl } = vap;
      if (vap.options) vap.destroy();
      gl?.getExtension("WEBGL_lose_context")?.loseContext();
    },
  };
}

/**
 * The file's `vapc` box says where in each frame the colour and the alpha are.
 * @param {Blob} file
 */
async function configOf(file) {
  for (let at = 0; at < file.size; ) {
    const head = new DataView(await file.slice(at, at + 16).arrayBuffer());
    const size = head.getUint32(0) === 1 ? Number(head.getBigUint64(8)) : head.getUint32(0);
    if (size < 8) break;
    if (new TextDecoder().decode(head.buffer.slice(4, 8)) === "vapc") {
      return JSON.parse(await file.slice(at + 8, at + size).text());
    }
    at += size;
  }
  throw new Error("This is not a VAP video.");
}
