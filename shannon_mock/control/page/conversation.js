// Renders a conversation and its reply as a list of messages.

/** @import { Children } from "./dom.js" */
/** @import { ConversationItem, RequestRecord } from "./types.js" */

import { createButton, createElement, getElement } from "./dom.js";
import { formatCount } from "./format.js";
import { createLongText } from "./long-text.js";
import { renderMedia } from "./media.js";
import { createBadge } from "./outcome.js";

const INITIAL_ITEM_COUNT = 30;
const PAGE_SIZE = 200;
const MEDIA_ROLES = ["image", "file"];
/** @type {Record<string, string>} */
const ROLE_LABELS = { call: "tool call", result: "tool result" };

/**
 * @param {string} role
 * @param {string | null | undefined} name The tool name, the file name or the error type.
 * @param {Node} content
 * @param {Children} labels Displayed after `name`.
 */
export function renderMessage(role, name, content, labels = null) {
  const heading = createElement("div.message-head", name ? createElement("code.name", name) : null, labels);
  const body = createElement("div.content", heading.hasChildNodes() && heading, content);
  return createElement(`div.message.${role}`, createElement("div.role", ROLE_LABELS[role] ?? role), body);
}

/**
 * Render the last items, which the reply refers to, and a button that loads earlier ones.
 * @param {RequestRecord} record
 */
export function renderConversation({ conversation: items, earlier_item_count: earlierCount, request }) {
  const previousResponseId = /** @type {{previous_response_id?: unknown} | null} */ (request)?.previous_response_id;
  const isHistoryMissing = Boolean(previousResponseId) && earlierCount === 0;
  const indexes = [...items.keys()].filter((index) => !isPlaceholder(items, index));
  const firstOwnIndex = indexes.find((index) => index >= earlierCount);
  const toolNames = new Map(items.filter((item) => item.role === "call").map((item) => [item.id, item.name]));
  const messages = createElement("div");
  let hiddenCount = indexes.length;

  /** @param {number} index */
  function renderItemAt(index) {
    const message = renderItem(items[index], toolNames, isHistoryMissing);
    if (!earlierCount || index !== firstOwnIndex) return [message];
    return [createElement("h3.divider", "This request"), message];
  }

  /** @param {number} count */
  function prependItems(count) {
    const end = hiddenCount;
    hiddenCount = Math.max(0, end - count);
    messages.prepend(...indexes.slice(hiddenCount, end).flatMap(renderItemAt));
    earlierButton.textContent = `Show earlier (${formatCount(hiddenCount, "message")} left)`;
    earlierButton.hidden = hiddenCount === 0;
  }

  const earlierButton = createButton("button.more", "", () => {
    prependItems(PAGE_SIZE);
    if (earlierButton.hidden) getElement("conversation").focus({ preventScroll: true });
  });
  prependItems(INITIAL_ITEM_COUNT);
  const chainLabel = `previous_response_id: ${previousResponseId}${isHistoryMissing ? ", which is not stored" : ""}`;
  const chainHeading = createElement("h3.divider", "Earlier turns", createElement("span", chainLabel));
  return [Boolean(previousResponseId) && chainHeading, earlierButton, messages];
}

/**
 * Return whether the item at `index` is the empty text of a message that has only calls, thinking or media.
 * @param {ConversationItem[]} items
 * @param {number} index
 */
function isPlaceholder(items, index) {
  const { role, text } = items[index];
  if (text) return false;
  const previousRole = items[index - 1]?.role;
  if (role === "user") return MEDIA_ROLES.includes(previousRole);
  const nextRole = items[index + 1]?.role;
  return role === "assistant" && (nextRole === "call" || [previousRole, nextRole].includes("thinking"));
}

/**
 * @param {ConversationItem} item
 * @param {Map<string, string>} toolNames By call id.
 * @param {boolean} isHistoryMissing If true, the call of a result may exist although it is not in `toolNames`.
 */
function renderItem(item, toolNames, isHistoryMissing) {
  const { role, name, id, text } = item;
  if (MEDIA_ROLES.includes(role)) return renderMessage(role, name, renderMedia(item));
  const isUnmatched = role === "result" && id !== "" && !toolNames.has(id) && !isHistoryMissing;
  const labels = [
    id !== "" && createElement("code.muted", id),
    item.is_error && createBadge("danger", "is_error"),
    isUnmatched && createBadge("warning", "no call has this id"),
  ];
  const content = text ? createLongText(text) : createElement("div.muted", "(no text)");
  return renderMessage(role, name || toolNames.get(id), content, labels);
}

/**
 * @param {RequestRecord} record
 * @param {Node} partialReply Displayed while the request is open.
 * @param {number} [initialLength] The number of characters of each text to display at first.
 */
export function renderReply({ reply, error, outcome }, partialReply, initialLength) {
  const finishLabel = reply?.finish && createElement("span", `finish: ${reply.finish}`);
  const heading = createElement("h3.divider", "Reply", finishLabel);
  if (outcome === "open") return [heading, partialReply, createElement("p.empty.in-progress", "Still being answered.")];
  const messages = [
    reply?.thinking && renderMessage("thinking", null, createLongText(reply.thinking, initialLength)),
    reply?.text && renderMessage("assistant", null, createLongText(reply.text, initialLength)),
    ...(reply?.calls ?? []).map((call) => renderMessage("call", call.name, createLongText(call.arguments))),
    error && renderMessage("error", error.type, createLongText(error.message)),
  ].filter(Boolean);
  if (!messages.length) return [heading, createElement("p.empty", "No content; see Frames for what was sent.")];
  return [heading, ...messages];
}
