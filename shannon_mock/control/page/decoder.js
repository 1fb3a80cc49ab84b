// Decodes responses in the three API formats. A scenario may patch any field, so every access is defensive.
// tests/formats/decoder_cases.json keeps this module consistent with the Python decoders.

/** @import { Api } from "./types.js" */

import { parseFrame } from "./sse.js";

/** @typedef {any} Json */

/**
 * @typedef {object} Delta
 * @property {string} role "thinking", "assistant", "call", "error" or "body".
 * @property {string} text
 * @property {string} name The tool name or the error type; otherwise empty.
 * @property {number} [callIndex] The index of the tool call within the response.
 */

const TERMINAL_EVENTS = new Set([
  "done",
  "message_stop",
  "response.completed",
  "response.incomplete",
  "response.failed",
]);
/** @type {Record<string, string>} */
const CHAT_EVENT_BY_ROLE = { thinking: "reasoning", assistant: "text", call: "tool_call", error: "error" };
const ROLE_BY_RESPONSES_EVENT = new Map([
  ["response.output_text.delta", "assistant"],
  ["response.reasoning_summary_text.delta", "thinking"],
  ["response.reasoning_text.delta", "thinking"],
  ["response.function_call_arguments.delta", "call"],
  ["response.custom_tool_call_input.delta", "call"],
]);

export class StreamDecoder {
  #api;
  #callCount = 0;
  /** @type {Map<unknown, {callIndex: number, id: unknown}>} By the `index` or `output_index` of their events. */
  #openCalls = new Map();
  /** @type {Set<unknown>} The `output_index` of each Responses item that has received a delta. */
  #streamedItems = new Set();

  /** @param {Api | null} api */
  constructor(api) {
    this.#api = api;
  }

  /**
   * Return the deltas of the next frame, and its event name as used by a scenario's `patch` and `omit`.
   * @param {string} frame
   * @returns {{name: string, deltas: Delta[]}}
   */
  decodeFrame(frame) {
    const { event, data } = parseFrame(frame);
    const payload = parseJsonObject(data);
    if (!payload) return { name: event ?? getNonJsonFrameName(frame, data), deltas: [] };
    const deltas = this.decodePayload(payload);
    return { name: event ?? (coerceString(payload.type) || getChatChunkName(payload, deltas)), deltas };
  }

  /** @param {Json} payload An event's data, or a non-streaming body. */
  decodePayload(payload) {
    const deltas = this.#decodeContent(payload);
    const { error } = payload;
    if (error) deltas.push(createDelta("error", error.message ?? error, error.type));
    return deltas.filter(({ text, name }) => text || name);
  }

  /** @param {Json} payload */
  #decodeContent(payload) {
    switch (this.#api) {
      case "chat":
        return this.#decodeChat(payload);
      case "responses":
        return this.#decodeResponses(payload);
      case "messages":
        return this.#decodeMessages(payload);
      default:
        return [];
    }
  }

  /** @param {Json} payload */
  #decodeChat(payload) {
    const [choice] = coerceArray(payload.choices);
    const message = choice?.delta ?? choice?.message ?? {};
    return [
      createDelta("thinking", message.reasoning_content || message.reasoning),
      createDelta("assistant", message.content),
      ...coerceArray(message.tool_calls).map((call) => this.#decodeChatToolCall(call)),
    ];
  }

  /** @param {Json} call */
  #decodeChatToolCall({ index, id, function: callFunction }) {
    const openCall = this.#openCalls.get(index);
    // Some servers omit the index, or give every call the same one.
    const isNewCall = callFunction?.name && (!openCall || !Number.isInteger(index) || (id && id !== openCall.id));
    if (isNewCall) return this.#startCall(index, callFunction.name, callFunction.arguments, id);
    return this.#continueCall(index, callFunction?.arguments);
  }

  /** @param {Json} payload */
  #decodeResponses(payload) {
    const { type, item, output_index: index } = payload;
    const role = ROLE_BY_RESPONSES_EVENT.get(type);
    if (role) {
      this.#streamedItems.add(index);
      return [role === "call" ? this.#continueCall(index, payload.delta) : createDelta(role, payload.delta)];
    }
    if (type === "response.output_item.added") return item?.name ? [this.#startCall(index, item.name, "")] : [];
    if (type === "response.output_item.done") {
      // Some servers send an item's content only in this event.
      return item && !this.#streamedItems.has(index) ? this.#decodeResponsesItem(item, index) : [];
    }
    return coerceArray(payload.output).flatMap((outputItem, itemIndex) =>
      this.#decodeResponsesItem(outputItem, itemIndex),
    );
  }

  /**
   * @param {Json} item
   * @param {unknown} index
   */
  #decodeResponsesItem(item, index) {
    const callArguments = item.arguments ?? item.input;
    if (item.name || callArguments) {
      if (this.#openCalls.has(index)) return [this.#continueCall(index, callArguments)];
      return [this.#startCall(index, item.name, callArguments)];
    }
    const summary = coerceArray(item.summary);
    const role = item.type === "reasoning" ? "thinking" : "assistant";
    const parts = summary.length ? summary : coerceArray(item.content);
    return parts.map((part) => createDelta(role, part.text));
  }

  /** @param {Json} payload */
  #decodeMessages({ index, delta, content, content_block: startedBlock }) {
    const blocks = delta || startedBlock ? [delta || startedBlock] : coerceArray(content);
    return blocks.flatMap((block) => {
      // `content_block_start` has an empty `input` if the arguments follow as deltas.
      const hasInput = !startedBlock || Object.keys(block.input ?? {}).length > 0;
      const callArguments = block.partial_json ?? (hasInput ? block.input : "");
      return [
        createDelta("thinking", block.thinking),
        createDelta("assistant", block.text),
        block.name ? this.#startCall(index, block.name, callArguments) : this.#continueCall(index, callArguments),
      ];
    });
  }

  /**
   * @param {unknown} index
   * @param {unknown} name
   * @param {unknown} callArguments
   * @param {unknown} [id]
   * @returns {Delta}
   */
  #startCall(index, name, callArguments, id) {
    const callIndex = this.#callCount++;
    this.#openCalls.set(index, { callIndex, id });
    return { ...createDelta("call", callArguments, name), callIndex };
  }

  /**
   * Append to the call at `index`, or to the latest call if there is none.
   * @param {unknown} index
   * @param {unknown} callArguments
   * @returns {Delta}
   */
  #continueCall(index, callArguments) {
    const callIndex = this.#openCalls.get(index)?.callIndex ?? this.#callCount - 1;
    return { ...createDelta("call", callArguments), callIndex };
  }
}

/**
 * Return the deltas of a non-streaming response.
 * @param {Api | null} api
 * @param {string} body
 */
export function decodeBody(api, body) {
  return new StreamDecoder(api).decodePayload(parseJsonObject(body) ?? {});
}

/** @param {string} eventName */
export function isTerminalEvent(eventName) {
  return TERMINAL_EVENTS.has(eventName);
}

/**
 * @param {string} role
 * @param {unknown} text
 * @param {unknown} [name]
 * @returns {Delta}
 */
function createDelta(role, text, name) {
  return { role, text: coerceString(text), name: coerceString(name) };
}

/**
 * @param {unknown} value
 * @returns {Json[]}
 */
function coerceArray(value) {
  return Array.isArray(value) ? value.filter(Boolean) : [];
}

/** @param {unknown} value */
function coerceString(value) {
  if (value === null || value === undefined) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

/**
 * @param {string | null} text
 * @returns {Json} Null if `text` is not a JSON object or array.
 */
function parseJsonObject(text) {
  try {
    const value = JSON.parse(text ?? "", /\d{16}/.test(text ?? "") ? preserveLargeInteger : undefined);
    return typeof value === "object" ? value : null;
  } catch {
    return null;
  }
}

/**
 * A reviver that keeps the digits of an integer that a double cannot hold.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source: string}} [context]
 */
function preserveLargeInteger(_key, value, context) {
  const isRounded = context && Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded ? /** @type {Json} */ (JSON).rawJSON(context.source) : value;
}

/**
 * @param {string} frame
 * @param {string | null} data
 */
function getNonJsonFrameName(frame, data) {
  if (data === "[DONE]") return "done";
  return frame.trimStart().startsWith(":") ? "comment" : "raw";
}

/**
 * @param {Json} payload
 * @param {Delta[]} deltas
 */
function getChatChunkName(payload, deltas) {
  if (deltas.length) return CHAT_EVENT_BY_ROLE[deltas[0].role];
  const [choice] = coerceArray(payload.choices);
  if (choice?.finish_reason) return "finish";
  return choice?.delta?.role ? "role" : "data";
}
