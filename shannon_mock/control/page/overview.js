// The header of the detail pane: the title, the cause of a failure, properties, check results and notes.

/** @import { RequestOverview } from "./types.js" */

import { formatAccount } from "./account-labels.js";
import { createButton, createDescriptionList, createElement, createLink, setAttributes } from "./dom.js";
import { formatDuration, formatInteger, formatTime, formatUsd } from "./format.js";
import { createLongText } from "./long-text.js";
import { describeEnd, getOutcomeStyle, renderOutcomeBadge, renderOutcomeLabel } from "./outcome.js";
import { buildUrl } from "./routes.js";

const SOURCE_LABELS = { script: null, forwarded: "the upstream", held: "a hold", recording: "the recording" };

/** @param {RequestOverview} record */
export function renderTitle(record) {
  const requestLine = createElement("code", `${record.method} ${record.path}`);
  return [renderOutcomeBadge(record), " ", requestLine, " ", renderOutcomeLabel(record)];
}

/**
 * @param {RequestOverview} record
 * @param {() => void} showEnd Reveals the end of the response.
 */
export function renderOverview(record, showEnd) {
  return [
    renderCause(record, showEnd),
    renderProperties(record),
    renderChecks(record.outcome === "mock_error" ? { ...record.checks, mock: false } : record.checks),
    record.notes.length > 0 && renderNotes(record.notes),
  ];
}

/**
 * @param {RequestOverview} record
 * @param {() => void} showEnd
 */
function renderCause(record, showEnd) {
  const { end, error } = record;
  if (end === null || end === "finish") return null;
  const hasErrorMessage = end === "error" && error !== null;
  const description = hasErrorMessage
    ? createElement("div", createElement("strong", error.type), createLongText(error.message))
    : createElement("div", describeEnd(end));
  const selector = `div.callout.cause.${getOutcomeStyle(record).variant}`;
  const callout = createElement(selector, description, createButton("button", "Jump to the end", showEnd));
  return setAttributes(callout, { role: "group", "aria-label": "Cause" });
}

/** @param {RequestOverview} record */
function renderProperties({ account, scenario, line, seconds, ...record }) {
  const isFinished = seconds !== null;
  return createDescriptionList("dl.properties", [
    ["Model", record.model],
    ["Account", account && createLink(buildUrl("timeline", { account, id: record.id }), formatAccount(account))],
    ["Scenario", scenario && createLink(buildUrl("scenarios", { name: scenario }), scenario)],
    ["Fault", record.fault],
    ["Reply from", SOURCE_LABELS[record.source]],
    ["Tokens", isFinished ? formatUsage(record.usage) : null],
    ["Cost", isFinished ? formatUsd(record.cost) : null],
    ["Time", [formatTime(record.time), isFinished && `, took ${formatDuration(seconds)}`]],
    ["Queued", record.queue_seconds ? formatDuration(record.queue_seconds) : null],
    ["Answered by", line && createElement("code", line)],
    ["Request id", createElement("code", record.id)],
  ]);
}

/** @param {RequestOverview["usage"]} usage */
function formatUsage({ input, output, reasoning }) {
  const suffix = reasoning ? ` (${formatInteger(reasoning)} reasoning)` : "";
  return `${formatInteger(input)} in, ${formatInteger(output)} out${suffix}`;
}

/** @param {Record<string, boolean>} checks */
function renderChecks(checks) {
  const items = Object.entries(checks).map(([name, hasPassed]) => {
    const result = hasPassed ? "passed" : "failed";
    return createElement(`li.${result}`, name, createElement("span.visually-hidden", ` ${result}`));
  });
  return setAttributes(createElement("ol.checks", items), { "aria-label": "Checks" });
}

/** @param {string[]} notes */
function renderNotes(notes) {
  const items = notes.map((note) => createElement("li", note));
  return setAttributes(createElement("ul.callout.warning", items), { "aria-label": "Notes" });
}
