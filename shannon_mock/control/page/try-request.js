// Sends a completion request, and decodes its response incrementally.

/** @import { Delta } from "./decoder.js" */
/** @import { Api, RequestRecord } from "./types.js" */

import { fetchJson } from "./api.js";
import { decodeBody, isTerminalEvent, StreamDecoder } from "./decoder.js";
import { isValidJson } from "./json-text.js";
import { FrameSplitter, isEventStream } from "./sse.js";

/**
 * @typedef {object} RequestOptions
 * @property {Api} api
 * @property {string} key
 * @property {string} model
 * @property {string} prompt
 * @property {string} scenario
 * @property {string} fault
 * @property {boolean} stream
 * @property {string} correlationId Identifies the request in the journal if no response header arrives.
 */

/** @typedef {(deltas: Delta[], frameCount: number) => void} DeltaListener */

const CORRELATION_HEADER = "x-inspector-request";
const MAX_CANDIDATE_COUNT = 20;
const MAX_SEARCH_LENGTH = 100;
const API_PATHS = { chat: "../v1/chat/completions", responses: "../v1/responses", messages: "../v1/messages" };

/**
 * @param {RequestOptions} options
 * @param {AbortSignal} signal
 */
export async function sendCompletionRequest(
  { api, key, model, prompt, scenario, fault, stream, correlationId },
  signal,
) {
  // A browser silently resends a request that fails on a reused connection. Requests without credentials have their
  // own connection pool, so this closes the one connection that the previous request may have left in it.
  await fetch("page/close-connection", { signal, credentials: "omit" });
  /** @type {Record<string, string>} */
  const headers = {
    "content-type": "application/json",
    authorization: `Bearer ${key}`,
    [CORRELATION_HEADER]: correlationId,
  };
  if (scenario) headers["x-mock-scenario"] = encodeURIComponent(scenario);
  if (fault) headers["x-mock-fault"] = fault;
  const messagesField = api === "responses" ? "input" : "messages";
  return fetch(API_PATHS[api], {
    method: "POST",
    headers,
    body: JSON.stringify({ model, stream, [messagesField]: [{ role: "user", content: prompt }] }),
    signal,
    // A scenario may script a redirect, and the API key must not be sent to its target.
    redirect: "manual",
    credentials: "omit",
  });
}

/**
 * Resolve to the journal's record of a request, or to null if it cannot be read.
 * @param {RequestOptions} options
 * @param {Response | null} response
 * @returns {Promise<RequestRecord | null>}
 */
export async function findTriedRecord({ prompt, correlationId }, response) {
  try {
    let id = response?.headers.get("x-request-id");
    if (!id) {
      const query = { contains: prompt.slice(0, MAX_SEARCH_LENGTH), limit: MAX_CANDIDATE_COUNT };
      /** @type {{requests: RequestRecord[]}} */
      const { requests } = await fetchJson(["requests"], query);
      id = requests.find(({ headers }) => headers[CORRELATION_HEADER] === correlationId)?.id;
    }
    return id ? await fetchJson(["requests", id], {}) : null;
  } catch {
    return null;
  }
}

/**
 * Call `onDeltas` with each batch of deltas, and resolve to whether the response was complete.
 * @param {Api} api
 * @param {Response} response
 * @param {DeltaListener} onDeltas
 */
export function readResponse(api, response, onDeltas) {
  const read = isEventStream(response.headers.get("content-type")) ? readStream : readBody;
  return read(api, response, onDeltas);
}

/**
 * @param {Api} api
 * @param {Response} response
 * @param {DeltaListener} onDeltas
 */
async function readStream(api, response, onDeltas) {
  const splitter = new FrameSplitter();
  const decoder = new StreamDecoder(api);
  let frameCount = 0;
  let isComplete = false;
  for await (const text of readTextChunks(response)) {
    const frames = splitter.push(text).map((frame) => decoder.decodeFrame(frame));
    frameCount += frames.length;
    isComplete ||= frames.some(({ name }) => isTerminalEvent(name));
    const deltas = frames.flatMap((frame) => frame.deltas);
    onDeltas(deltas, frameCount);
  }
  return isComplete;
}

/**
 * @param {Api} api
 * @param {Response} response
 * @param {DeltaListener} onDeltas
 */
async function readBody(api, response, onDeltas) {
  let body = "";
  try {
    for await (const text of readTextChunks(response)) body += text;
  } finally {
    // A truncated or unrecognized body is displayed verbatim.
    const deltas = decodeBody(api, body);
    onDeltas(deltas.length || !body ? deltas : [{ role: "body", name: "", text: body }], 0);
  }
  return isValidJson(body);
}

/** @param {Response} response */
async function* readTextChunks(response) {
  if (!response.body) return;
  const reader = response.body.getReader();
  const decoder = new TextDecoder();
  while (true) {
    const { done, value } = await reader.read();
    if (done) return;
    yield decoder.decode(value, { stream: true });
  }
}
