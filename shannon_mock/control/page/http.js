// The request body, and the request and response headers.

/** @import { HeaderMap, RequestRecord } from "./types.js" */

import { createButton, createDescriptionList, createElement, setChildren } from "./dom.js";
import { indentJson, isValidJson } from "./json-text.js";
import { createLongText } from "./long-text.js";

const INITIAL_BODY_LENGTH = 6000;

/** @param {RequestRecord} record */
export function renderRequest({ headers, body, query }) {
  return [
    query && createElement("h3.divider", "Query string"),
    query && createElement("div.code", createLongText(query)),
    createElement("h3.divider", "Request body"),
    ...renderBody(body),
    ...renderHeaders("Request headers", headers),
  ];
}

/** @param {HeaderMap} headers */
export function renderResponseHeaders(headers) {
  return renderHeaders("Response headers", headers);
}

/** @param {string} body */
function renderBody(body) {
  if (!body) return [createElement("p.muted", "None was read.")];
  const isJson = isValidJson(body);
  const code = createElement("div.code");
  let isIndented = false;
  function toggleIndentation() {
    isIndented = isJson && !isIndented;
    setChildren(code, createLongText(isIndented ? indentJson(body) : body, INITIAL_BODY_LENGTH));
    toggleButton.textContent = isIndented ? "Show the original whitespace" : "Indent";
  }
  const toggleButton = createButton("button.more", "", toggleIndentation);
  toggleIndentation();
  return isJson ? [code, toggleButton] : [code];
}

/**
 * @param {string} title
 * @param {HeaderMap} headers
 */
function renderHeaders(title, headers) {
  const entries = Object.entries(headers);
  const content = entries.length ? createDescriptionList("dl.headers", entries) : createElement("p.muted", "None.");
  return [createElement("h3.divider", title), content];
}
