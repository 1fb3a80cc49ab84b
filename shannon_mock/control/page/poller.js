// Polling with a backoff that limits the load on the mock.

import { setBannerError } from "./notifications.js";

// The delay is this multiple of a poll's duration, so a slow search uses at most 10% of the server's time.
const BACKOFF_FACTOR = 9;
const MAX_BACKOFF_MS = 10_000;

export class Poller {
  #callback;
  #intervalMs;
  #timerId = 0;
  /** @type {AbortController | null} */
  #abortController = null;

  /** @param {(signal: AbortSignal) => Promise<unknown>} callback Resolves to false to stop polling. */
  constructor(callback, intervalMs = 1000) {
    this.#callback = callback;
    this.#intervalMs = intervalMs;
  }

  /** Poll immediately, aborting any poll in progress. */
  start() {
    this.#cancel();
    this.#abortController = new AbortController();
    this.#poll(this.#abortController.signal);
  }

  stop() {
    this.#cancel();
    setBannerError(this, null);
  }

  #cancel() {
    this.#abortController?.abort();
    clearTimeout(this.#timerId);
  }

  /** @param {AbortSignal} signal */
  async #poll(signal) {
    const startTime = performance.now();
    const result = await this.#callback(signal).catch((error) => error);
    if (signal.aborted) return;
    setBannerError(this, result instanceof Error ? result.message : null);
    if (result === false) return;
    const backoffMs = Math.min((performance.now() - startTime) * BACKOFF_FACTOR, MAX_BACKOFF_MS);
    const delayMs = Math.max(this.#intervalMs, backoffMs);
    this.#timerId = setTimeout(() => runWhenVisible(() => this.#poll(signal), signal), delayMs);
  }
}

/**
 * @param {() => void} callback
 * @param {AbortSignal} signal
 */
function runWhenVisible(callback, signal) {
  if (document.hidden) document.addEventListener("visibilitychange", callback, { once: true, signal });
  else callback();
}
