// The control API client. Paths are relative to the page, which is served at the API's root.

/** @typedef {Record<string, string | number | boolean | null>} Query */

let notifyUnauthorized = () => {};

class ControlError extends Error {
  /**
   * @param {string} message
   * @param {number} [status]
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {() => void} listener Called when a request lacks the control token. */
export function setUnauthorizedListener(listener) {
  notifyUnauthorized = listener;
}

/**
 * @param {string} method
 * @param {string[]} pathSegments
 * @param {{query?: Query, body?: object, signal?: AbortSignal}} options Falsy `query` values are omitted.
 */
export async function sendControlRequest(method, pathSegments, { query = {}, body, signal } = {}) {
  const searchParams = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value) searchParams.set(name, String(value));
  }
  const url = `${pathSegments.map(encodeURIComponent).join("/")}?${searchParams}`;
  const response = await fetch(url, { method, signal, body: body && JSON.stringify(body) }).catch(() => {
    throw new ControlError("The mock is not responding. Is it still running?");
  });
  if (response.ok) return response;
  if (response.status === 401) notifyUnauthorized();
  const errorBody = await response.json().catch(() => null);
  throw new ControlError(errorBody?.error?.message ?? `The mock returned status ${response.status}.`, response.status);
}

/**
 * @param {string[]} pathSegments
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function fetchJson(pathSegments, query, signal) {
  const response = await sendControlRequest("GET", pathSegments, { query, signal });
  const value = await response.json();
  // A stale response must not be rendered over a newer one.
  signal?.throwIfAborted();
  return value;
}

/**
 * Like `fetchJson`, but resolves to null for status 404.
 * @param {string[]} pathSegments
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function fetchJsonOrNull(pathSegments, query, signal) {
  try {
    return await fetchJson(pathSegments, query, signal);
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof ControlError && error.status === 404) return null;
    throw error;
  }
}
