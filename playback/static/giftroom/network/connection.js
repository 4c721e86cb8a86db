/** @import {Clock, Frame, Place, Viewer} from "../types.js" */
/** @import {Credential} from "./credential.js" */
import { backoffMs, Timer } from "../time.js";

/** @typedef {"idle" | "connecting" | "live" | "waiting" | "closed"} Status */

const UNAUTHENTICATED = 4401;
const FINAL_CLOSE_CODES = [1009, 4403, 4404];
const PATIENCE_MS = 10_000;
const SILENCE_MS = 25_000;
const LONGEST_BACKOFF_MS = 30_000;
const STEADY_MS = 10_000;
const RENEW_AHEAD_S = 60;

/**
 * The room's socket, resumed from its last place whenever it breaks.
 *
 *     idle ─> connecting ─> live ─> waiting ─> connecting …    A final close code ─> closed
 */
export class Connection {
  /** @type {Status} */
  status = "idle";
  #options;
  #timer;
  #renewal;
  /** @type {WebSocket | null} */
  #socket = null;
  /** @type {Place | null} */
  #place = null;
  #attempt = 0;
  #failures = 0;
  #liveSince = Infinity;
  #heardAt = 0;

  /**
   * @param {object} options
   * @param {URL} options.url
   * @param {Credential} options.credential
   * @param {Clock} options.clock
   * @param {(frame: Frame) => void} options.onFrame
   * @param {() => void} options.onStatus
   */
  constructor(options) {
    this.#options = options;
    this.#timer = new Timer(options.clock);
    this.#renewal = new Timer(options.clock);
  }

  open() {
    if (this.status === "idle" || this.status === "waiting") this.#connect();
  }

  /** Hangs up, and keeps its place for `open`. */
  rest() {
    if (this.status !== "closed") this.#become("idle");
  }

  close() {
    this.#become("closed");
  }

  /** @param {object} message */
  say(message) {
    const isOpen = this.status === "live" && this.#socket?.readyState === WebSocket.OPEN;
    if (isOpen) this.#socket?.send(JSON.stringify(message));
    return isOpen;
  }

  /** Ends whatever the earlier status had begun. @param {Status} status */
  #become(status) {
    this.#attempt++;
    this.#timer.clear();
    this.#renewal.clear();
    if (this.#socket) {
      this.#socket.onmessage = this.#socket.onclose = null;
      this.#socket.close();
      this.#socket = null;
    }
    this.status = status;
    this.#options.onStatus();
  }

  async #connect() {
    const attempt = this.#attempt + 1;
    this.#become("connecting");
    if (attempt !== this.#attempt) return;
    this.#timer.set(PATIENCE_MS, () => this.#retry());
    try {
      const token = await this.#options.credential.get();
      if (attempt !== this.#attempt) return;
      const url = new URL(this.#options.url);
      url.search = new URLSearchParams(this.#place ?? {}).toString();
      this.#socket = new WebSocket(url, ["giftroom.v1", `bearer.${token}`]);
      this.#socket.onmessage = ({ data }) => this.#hear(JSON.parse(data));
      this.#socket.onclose = ({ code }) => this.#closed(code);
    } catch {
      if (attempt === this.#attempt) this.#closed(UNAUTHENTICATED);
    }
  }

  /** @param {Frame} frame */
  #hear(frame) {
    this.#heardAt = this.#options.clock.now();
    if (frame.type === "hello" || frame.type === "gifts") {
      this.#place = { epoch: frame.epoch, offset: frame.offset };
    }
    if (frame.type === "hello") {
      this.status = "live";
      this.#liveSince = this.#heardAt;
      this.#listenForSilence();
    }
    if ((frame.type === "hello" || frame.type === "refreshed") && frame.viewer) {
      this.#planRenewal(frame.viewer);
    }
    this.#options.onFrame(frame);
  }

  /** A page cannot see the protocol's own pings, so it asks when the room is quiet. */
  #listenForSilence() {
    const heardAt = this.#heardAt;
    const leftMs = heardAt + SILENCE_MS - this.#options.clock.now();
    if (leftMs > 0) {
      this.#timer.set(leftMs, () => this.#listenForSilence());
      return;
    }
    this.say({ type: "ping" });
    this.#timer.set(PATIENCE_MS, () =>
      this.#heardAt === heardAt ? this.#retry() : this.#listenForSilence(),
    );
  }

  /** @param {Viewer} viewer */
  #planRenewal({ expires_in }) {
    if (!this.#options.credential.isRenewable) return;
    const seconds = Math.max(expires_in - RENEW_AHEAD_S, expires_in / 2, 1);
    this.#renewal.set(1000 * seconds, () => this.#renew());
  }

  async #renew() {
    // A `refreshed` frame replaces this.
    this.#renewal.set(PATIENCE_MS, () => this.#renew());
    this.#options.credential.discard();
    const token = await this.#options.credential.get().catch(() => null);
    if (token) this.say({ type: "refresh", token });
  }

  /** @param {number} code */
  #closed(code) {
    const { credential } = this.#options;
    if (code === UNAUTHENTICATED) credential.discard();
    const isFinal = code === UNAUTHENTICATED && !credential.isRenewable;
    if (isFinal || FINAL_CLOSE_CODES.includes(code)) this.close();
    else this.#retry();
  }

  #retry() {
    // A server that greets and hangs up at once has not recovered.
    if (this.#options.clock.now() - this.#liveSince >= STEADY_MS) this.#failures = 0;
    this.#liveSince = Infinity;
    this.#become("waiting");
    if (this.status !== "waiting") return;
    this.#timer.set(backoffMs(this.#failures++, LONGEST_BACKOFF_MS), () => this.#connect());
  }
}
