// Renders a reply incrementally, as its deltas arrive.

/** @import { Delta } from "./decoder.js" */

import { renderMessage } from "./conversation.js";
import { isScrolledToEnd } from "./dom.js";
import { LongText } from "./long-text.js";

export const LIVE_TEXT_LENGTH = 100_000;

export class LiveReply {
  /** @type {{role: string, text: LongText} | null} */
  #currentMessage = null;
  /** @type {Map<number, LongText>} */
  #argumentsByCallIndex = new Map();
  hasError = false;

  /** @param {HTMLElement} node */
  constructor(node) {
    this.node = node;
    node.replaceChildren();
  }

  /** @param {Delta[]} deltas */
  appendDeltas(deltas) {
    const { node } = this;
    const isAtBottom = isScrolledToEnd(node);
    for (const delta of deltas) {
      const text = this.#findMessageText(delta) ?? this.#startMessage(delta);
      text.append(delta.text);
    }
    if (isAtBottom) node.scrollTop = node.scrollHeight;
  }

  /** @param {Delta} delta */
  #findMessageText({ role, name, callIndex }) {
    // The deltas of parallel tool calls may be interleaved.
    if (callIndex !== undefined) return this.#argumentsByCallIndex.get(callIndex);
    return !name && role === this.#currentMessage?.role ? this.#currentMessage.text : undefined;
  }

  /** @param {Delta} delta */
  #startMessage({ role, name, callIndex }) {
    const text = new LongText("", LIVE_TEXT_LENGTH);
    this.#currentMessage = { role, text };
    if (callIndex !== undefined) this.#argumentsByCallIndex.set(callIndex, text);
    this.hasError ||= role === "error";
    this.node.append(renderMessage(role, name, text.node));
    return text;
  }
}
