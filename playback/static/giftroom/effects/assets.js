/** @import {Effect} from "../types.js" */
import { PlayFailure } from "./player.js";

const PATIENCE_MS = 60_000;

/** Effect files, checked against their hash and kept within a budget. */
export class Assets {
  #budgetBytes;
  /** @type {Map<string, {file: Promise<Blob>, bytes: number}>} Least recently used first. */
  #kept = new Map();
  #isClosed = false;

  /** @param {number} budgetBytes */
  constructor(budgetBytes) {
    this.#budgetBytes = budgetBytes;
  }

  /** @param {Effect} effect */
  get(effect) {
    const entry = this.#kept.get(effect.sha256) ?? this.#download(effect);
    this.#kept.delete(effect.sha256);
    this.#kept.set(effect.sha256, entry);
    return entry.file;
  }

  /**
   * One by one, so that the video keeps its bandwidth. Half the budget stays free for the rest.
   * @param {Effect[]} effects The most valuable first.
   */
  async preload(effects) {
    let bytes = 0;
    for (const effect of effects) {
      if (bytes >= this.#budgetBytes / 2 || this.#isClosed) return;
      bytes += (await this.get(effect).catch(() => null))?.size ?? 0;
    }
  }

  close() {
    this.#isClosed = true;
    this.#kept.clear();
  }

  /** @param {Effect} effect */
  #download(effect) {
    const entry = { file: this.#fetch(effect), bytes: 0 };
    entry.file.then(
      ({ size }) => {
        entry.bytes = size;
        this.#trim();
      },
      () => this.#kept.delete(effect.sha256),
    );
    return entry;
  }

  /** @param {Effect} effect */
  async #fetch({ url, sha256 }) {
    const content = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) })
      .then((response) => (response.ok ? response.arrayBuffer() : null))
      .catch(() => null);
    if (!content) throw new PlayFailure("missing");
    // A page without TLS has no `crypto.subtle`.
    if (crypto.subtle && (await hashOf(content)) !== sha256) throw new PlayFailure("corrupt");
    return new Blob([content]);
  }

  #trim() {
    let bytes = [...this.#kept.values()].reduce((sum, entry) => sum + entry.bytes, 0);
    for (const [sha256, entry] of this.#kept) {
      if (bytes <= this.#budgetBytes) return;
      this.#kept.delete(sha256);
      bytes -= entry.bytes;
    }
  }
}

/** @param {ArrayBuffer} content */
async function hashOf(content) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", content));
  return [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
