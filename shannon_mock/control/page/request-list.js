// The journal's rows, as a list box. The focus is on the box, so it survives the removal of a row.

/** @import { RequestSummary } from "./types.js" */

import { formatAccountBriefly } from "./account-labels.js";
import { createElement, getChildren, getElement, renderIfChanged, setAttributes, syncChildren } from "./dom.js";
import { formatDuration, formatTime, formatUsd } from "./format.js";
import { renderOutcomeBadge, renderOutcomeLabel, renderTags } from "./outcome.js";

/** @type {Record<string, number>} */
const ROW_OFFSET_BY_KEY = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

const list = getElement("request-list");
/** @type {WeakMap<HTMLElement, RequestSummary>} */
const entryByRow = new WeakMap();
let selectedId = "";

/** @param {(id: string, isKeyboard: boolean) => void} listener */
export function setSelectionListener(listener) {
  list.onclick = (event) => {
    const row = /** @type {Element} */ (event.target).closest("[role=option]");
    if (row instanceof HTMLElement && row.dataset.key) listener(row.dataset.key, false);
  };
  list.onkeydown = (event) => {
    if (!Object.hasOwn(ROW_OFFSET_BY_KEY, event.key) || event.altKey) return;
    event.preventDefault();
    const row = getRowAtOffset(ROW_OFFSET_BY_KEY[event.key]);
    if (row.dataset.key) listener(row.dataset.key, true);
    row.scrollIntoView({ block: "nearest" });
  };
}

/** @param {number} offset Relative to the selected row. */
function getRowAtOffset(offset) {
  const rows = getChildren(list);
  const index = rows.findIndex((row) => row.dataset.key === selectedId) + offset;
  return rows[Math.max(0, Math.min(index, rows.length - 1))];
}

/** @param {string} requestId */
const getRowId = (requestId) => `row-${requestId}`;

/** @param {RequestSummary[]} entries */
export function renderRows(entries) {
  syncChildren(list, entries, { getKey: (entry) => entry.id, create: createRow, update: updateRow });
  list.hidden = !entries.length;
  markSelected(selectedId);
}

/** @param {string} id */
export function markSelected(id) {
  document.getElementById(getRowId(selectedId))?.setAttribute("aria-selected", "false");
  selectedId = id;
  const row = document.getElementById(getRowId(id));
  row?.setAttribute("aria-selected", "true");
  if (row) list.setAttribute("aria-activedescendant", row.id);
  else list.removeAttribute("aria-activedescendant");
}

/** @param {RequestSummary} entry */
function createRow(entry) {
  return setAttributes(createElement("div.row"), { id: getRowId(entry.id), role: "option", "aria-selected": false });
}

/**
 * @param {HTMLElement} row
 * @param {RequestSummary} entry
 */
function updateRow(row, entry) {
  // The identity check avoids serializing thousands of older entries, which never change.
  if (entryByRow.get(row) === entry) return;
  entryByRow.set(row, entry);
  renderIfChanged(row, entry, renderRow);
}

/** @param {RequestSummary} entry */
function renderRow(entry) {
  const metadata = [
    entry.scenario,
    entry.api,
    entry.stream && "stream",
    entry.account && formatAccountBriefly(entry.account),
  ]
    .filter(Boolean)
    .join(" · ");
  const metrics = [entry.cost && formatUsd(entry.cost), entry.seconds !== null && formatDuration(entry.seconds)];
  const outcome = entry.end !== "finish" && [renderOutcomeLabel(entry), metadata && " · "];
  const title = entry.prompt
    ? createElement("span.prompt", entry.prompt)
    : createElement("code.prompt", `${entry.method} ${entry.path}`);
  return [
    renderOutcomeBadge(entry),
    createElement("span.row-title", title, renderTags(entry)),
    createElement("span.metrics", formatTime(entry.time)),
    createElement("span.metadata", outcome, metadata),
    createElement("span.metrics", metrics.filter(Boolean).join(" · ")),
  ];
}
