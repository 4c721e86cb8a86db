/** @import {Credential} from "./credential.js" */

/** The server ends every request within two seconds; the rest is for a poor connection. */
const PATIENCE_MS = 8000;

/** A refusal by the server, or status 0 where no answer came. */
export class ApiError extends Error {
  /** @param {string} code @param {number} [status] @param {number} [retryAfterMs] */
  constructor(code, status = 0, retryAfterMs = 0) {
    super(code);
    this.code = code;
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }

  get isWorthRepeating() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

export class Api {
  #server;
  #credential;

  /** @param {URL} server @param {Credential} credential */
  constructor(server, credential) {
    this.#server = server;
    this.#credential = credential;
  }

  /** @param {string} path */
  get(path) {
    return this.#call(path, { cache: "no-cache" }, {});
  }

  /** @param {string} path @param {object} body @param {string} key */
  post(path, body, key) {
    const headers = { "Content-Type": "application/json", "Idempotency-Key": key };
    return this.#call(path, { method: "POST", body: JSON.stringify(body) }, headers);
  }

  /**
   * @param {string} path
   * @param {RequestInit} request
   * @param {Record<string, string>} headers
   * @returns {Promise<any>}
   */
  async #call(path, request, headers) {
    const attempt = async () =>
      fetch(new URL(`api/v1/${path}`, this.#server), {
        ...request,
        headers: { ...headers, Authorization: `Bearer ${await this.#credential.get()}` },
        signal: AbortSignal.timeout(PATIENCE_MS),
      });
    try {
      let response = await attempt();
      if (response.status === 401 && this.#credential.isRenewable) {
        this.#credential.discard();
        response = await attempt();
      }
      if (response.ok) return await response.json();
      // A load balancer's errors may not be problem documents.
      const { code = "unavailable" } = await response.json().catch(() => ({}));
      const retryAfterMs = 1000 * (Number(response.headers.get("Retry-After")) || 0);
      throw new ApiError(code, response.status, retryAfterMs);
    } catch (error) {
      throw error instanceof ApiError ? error : new ApiError("outcome_unknown");
    }
  }
}
