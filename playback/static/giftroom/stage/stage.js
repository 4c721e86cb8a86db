/** @import {Command, Effect, Gift, GiftEvent, Motion, View} from "../types.js" */
/** @import {Effects} from "../effects/effects.js" */
/** @import {Words} from "../words.js" */
import { element, Views } from "./views.js";

/** Only transform and opacity move, which leaves the page's thread and its layout alone. */
const ENTRANCES = {
  fullscreen: { opacity: [0, 1] },
  banner: { opacity: [0, 1], transform: ["translateX(-40%)", "none"] },
  combo: { opacity: [0, 1], transform: ["translateX(30%) scale(0.7)", "none"] },
  summary: { opacity: [0.5, 1] },
};
const POP = { transform: ["scale(1.45)", "none"] };
const EASING = "cubic-bezier(0.2, 0.8, 0.3, 1)";

/** Carries out the scheduler's commands, in a shadow tree that the page's styles do not reach. */
export class Stage {
  /** The room asks every device to play as a slow one would. */
  isReduced = false;
  #options;
  #views;
  #host = element("div", "giftroom-stage");
  #lanes = {
    fullscreen: element("div", "plays"),
    banner: element("div", "banners"),
    combo: element("div", "bubbles"),
    summary: element("div", "summaries"),
  };
  /** @type {Map<number, {node: HTMLElement, stop?: () => void}>} */
  #shown = new Map();

  /**
   * @param {object} options
   * @param {HTMLElement} options.parent
   * @param {Words} options.words
   * @param {Effects} options.effects
   * @param {HTMLElement[]} options.panels
   * @param {Motion} options.motion
   * @param {(id: string) => Gift | undefined} options.find
   * @param {(id: number) => void} options.onBegin
   * @param {(id: number) => void} options.onFail
   */
  constructor(options) {
    this.#options = options;
    this.#views = new Views(options.words, options.find);
    const href = new URL("stage.css", import.meta.url).href;
    const styles = Object.assign(element("link", ""), { rel: "stylesheet", href });
    const parts = [...Object.values(this.#lanes), ...options.panels];
    const stage = element("div", "stage", ...parts);
    stage.lang = options.words.language;
    // The style sheet lifts this, so nothing shows unstyled.
    stage.hidden = true;
    for (const part of parts) part.part.add(part.className);
    this.#lanes.fullscreen.ariaLive = "polite";
    this.#host.attachShadow({ mode: "open" }).append(styles, stage);
    options.parent.append(this.#host);
  }

  /**
   * The effect that a gift plays on this device.
   * @param {Gift | undefined} gift
   * @returns {Effect | null}
   */
  effectOf(gift) {
    const motion = this.#motion;
    const plays = motion === "full" || (motion === "lite" && gift?.tier === "top");
    return plays && gift?.lane === "fullscreen" ? gift.effect : null;
  }

  /** @param {Command} command */
  run(command) {
    if (command.do === "show") this.#show(command.id, command);
    else if (command.do === "count") this.#count(command.id, command.count);
    else if (command.do === "hide") this.#hide(command.id);
  }

  close() {
    for (const id of this.#shown.keys()) this.#hide(id);
    this.#host.remove();
  }

  get #motion() {
    const { motion } = this.#options;
    return this.isReduced && motion === "full" ? "lite" : motion;
  }

  /** @param {number} id @param {View} view */
  #show(id, view) {
    const shown =
      view.lane === "fullscreen" ? this.#play(id, view.event) : { node: this.#build(view) };
    if ("slot" in view) shown.node.style.setProperty("--slot", String(view.slot + 1));
    shown.node.part.value = shown.node.className;
    this.#shown.set(id, shown);
    this.#lanes[view.lane].append(shown.node);
    this.#animate(shown.node, ENTRANCES[view.lane], 260);
  }

  /** @param {Exclude<View, {lane: "fullscreen"}>} view */
  #build(view) {
    if (view.lane === "banner") return this.#views.banner(view.events);
    if (view.lane === "combo") return this.#views.bubble(view.event, view.count);
    return this.#views.summary(view.lines);
  }

  /** The name shows at once, whatever becomes of the effect. */
  #play(/** @type {number} */ id, /** @type {GiftEvent} */ event) {
    const { effects, find, onBegin, onFail } = this.#options;
    const frame = element("div", "effect");
    const node = element("div", "play", frame, this.#views.caption(event));
    const effect = this.effectOf(find(event.gift));
    const fallBack = () => frame.append(this.#views.fallback(event));
    if (!effect) {
      fallBack();
      return { node };
    }
    const stop = effects.play(effect, frame, {
      onBegin: () => onBegin(id),
      onFail() {
        fallBack();
        onFail(id);
      },
    });
    return { node, stop };
  }

  /** @param {number} id @param {number} count */
  #count(id, count) {
    const counter = this.#shown.get(id)?.node.querySelector(".count");
    if (!counter) return;
    counter.textContent = this.#views.times(count);
    this.#animate(counter, POP, 180);
  }

  /** @param {number} id */
  #hide(id) {
    const shown = this.#shown.get(id);
    this.#shown.delete(id);
    shown?.stop?.();
    shown?.node.remove();
  }

  /** @param {Element} node @param {PropertyIndexedKeyframes} keyframes @param {number} duration */
  #animate(node, keyframes, duration) {
    if (this.#motion === "full") node.animate(keyframes, { duration, easing: EASING });
  }
}
