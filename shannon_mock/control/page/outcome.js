// Badges and labels for how a request ended.

/** @import { End, Outcome, RequestSummary } from "./types.js" */

import { createElement } from "./dom.js";
import { formatCount } from "./format.js";

/**
 * @typedef {"pending" | "success" | "warning" | "danger" | "muted"} Variant A CSS class that sets the colour.
 * @typedef {{variant: Variant, label: string}} OutcomeStyle
 */

/** @type {Record<Outcome, OutcomeStyle>} */
const OUTCOMES = {
  open: { variant: "pending", label: "in progress" },
  complete: { variant: "success", label: "complete" },
  refused: { variant: "warning", label: "refused" },
  mock_error: { variant: "danger", label: "mock error" },
  error: { variant: "danger", label: "scripted error" },
  dropped: { variant: "danger", label: "connection dropped" },
  abandoned: { variant: "warning", label: "client left" },
  reset: { variant: "warning", label: "ended by a reset" },
};

/** @type {Record<End, string>} */
const END_DESCRIPTIONS = {
  finish: "The response finished normally.",
  truncated: "The reply was cut at its output budget.",
  error: "The response ended with an error.",
  close: "The body ended cleanly before the reply was complete (drop: close).",
  abort: "The connection was closed before the body was complete (drop: abort).",
  reset: "The connection was reset (drop: reset).",
  disconnect: "The client disconnected before the reply was complete.",
  account_reset: "The account was reset while this request was open.",
};

/**
 * @param {RequestSummary} summary
 * @returns {OutcomeStyle}
 */
export function getOutcomeStyle({ outcome, end, check, source }) {
  if (end === "truncated") return { variant: "warning", label: "cut at its budget" };
  if (outcome === "open" && source === "held") return { variant: "pending", label: "held" };
  if (outcome === "error" && source === "forwarded") return { variant: "danger", label: "error" };
  const { variant, label } = OUTCOMES[outcome];
  return { variant, label: check ? `${label}: ${check}` : label };
}

/** @param {End} end */
export function describeEnd(end) {
  return END_DESCRIPTIONS[end];
}

/**
 * @param {Variant} variant
 * @param {string} text
 */
export function createBadge(variant, text) {
  return createElement(`span.badge.${variant}`, text);
}

/**
 * @param {Variant} variant
 * @param {number | string | null | undefined} status
 */
export function createStatusBadge(variant, status) {
  return createBadge(variant, `${status || "···"}`);
}

/** @param {RequestSummary} summary */
export function renderOutcomeBadge(summary) {
  return createStatusBadge(getOutcomeStyle(summary).variant, summary.status);
}

/** @param {RequestSummary} summary */
export function renderOutcomeLabel(summary) {
  const { variant, label } = getOutcomeStyle(summary);
  return createElement(`span.${variant}`, label);
}

/**
 * Return a tag for each of the named fault, the notes, and a source other than the script.
 * @param {RequestSummary} summary
 */
export function renderTags({ fault, note_count, source, outcome }) {
  const sourceLabels = { script: null, forwarded: "forwarded", recording: "recording", held: "was held" };
  const sourceLabel = source === "held" && outcome === "open" ? null : sourceLabels[source];
  return [
    fault && createElement("span.tag.danger", fault),
    sourceLabel && createElement("span.tag.pending", sourceLabel),
    note_count > 0 && createElement("span.tag.warning", formatCount(note_count, "note")),
  ];
}
