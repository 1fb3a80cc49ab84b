// The rows of the timeline: a heading with the axis of each group, and a bar for each request.

/** @import { Span, SpanGroup } from "./timeline-model.js" */

import { createElement, createLink, queryElement, renderIfChanged, syncChildren } from "./dom.js";
import { formatDuration, formatTime } from "./format.js";
import { getOutcomeStyle, renderOutcomeBadge, renderTags } from "./outcome.js";
import { buildUrl } from "./routes.js";

const MIN_AXIS_SECONDS = 0.001;

/**
 * @param {HTMLElement} container
 * @param {SpanGroup[]} groups
 * @param {import("./routes.js").Parameters} parameters
 */
export function renderGroups(container, groups, parameters) {
  /** @type {{group: SpanGroup, span: Span | null}[]} */
  const rows = groups.flatMap((group) => [null, ...group.spans].map((span) => ({ group, span })));
  syncChildren(container, rows, {
    getKey: ({ group, span }) => span?.request.id ?? `axis-${group.spans[0].request.id}`,
    create: ({ span }) => (span ? createElement("li", createLink("")) : createElement("li.timeline-row.axis")),
    update: (item, { group, span }) => {
      const { start, end, idleSeconds } = group;
      if (!span) {
        renderIfChanged(item, { start, end, idleSeconds }, () => renderAxis(group));
        return;
      }
      const link = queryElement(item, "a");
      link.className = "timeline-row";
      link.setAttribute("href", buildUrl("timeline", { ...parameters, id: span.request.id }));
      link.ariaCurrent = span.request.id === parameters.id ? "true" : null;
      renderIfChanged(link, { span, start, end }, () => renderSpan(span, group));
    },
  });
}

/** @param {SpanGroup} group */
function getAxisSeconds({ start, end }) {
  return Math.max(end - start, MIN_AXIS_SECONDS);
}

/** @param {SpanGroup} group */
function renderAxis(group) {
  const idleLabel = group.idleSeconds !== null && `, after ${formatDuration(group.idleSeconds)} idle`;
  const seconds = getAxisSeconds(group);
  const ticks = ["0", formatDuration(seconds / 2), formatDuration(seconds)].map((tick) => createElement("span", tick));
  return [
    createElement("span", formatTime(group.spans[0].request.time), idleLabel),
    createElement("span.x-axis", ticks),
  ];
}

/**
 * @param {Span} span
 * @param {SpanGroup} group
 */
function renderSpan(span, group) {
  const { request, gapSeconds, retryNumber } = span;
  const label = createElement(
    "span.timeline-label",
    renderOutcomeBadge(request),
    createElement("span.prompt", request.prompt || `${request.method} ${request.path}`),
    retryNumber > 0 && createElement("span.tag.warning", `retry ${retryNumber}`),
    renderTags({ ...request, note_count: 0 }),
  );
  return [
    label,
    renderTrack(span, group),
    renderMetric("gap", gapSeconds),
    renderMetric("queue", span.queueSeconds || null),
    renderMetric("first byte", request.first_byte_seconds),
    request.seconds === null ? createElement("span.metric.pending", "open") : renderMetric("total", request.seconds),
  ];
}

/**
 * @param {string} name
 * @param {number | null} seconds
 */
function renderMetric(name, seconds) {
  if (seconds === null) return createElement("span.metric");
  return createElement("span.metric", createElement("span.metric-name", `${name} `), formatDuration(seconds));
}

/**
 * @param {Span} span
 * @param {SpanGroup} group
 */
function renderTrack({ request, start, end, queueSeconds, gapSeconds, retryNumber }, group) {
  /** @type {(className: string, from: number, to: number) => HTMLElement} */
  function createSegment(className, from, to) {
    const segment = createElement(`span.segment.${className}`);
    const [visibleFrom, visibleTo] = [from, to].map((time) => Math.min(Math.max(time, group.start), group.end));
    segment.style.left = `${((visibleFrom - group.start) / getAxisSeconds(group)) * 100}%`;
    segment.style.width = `${((visibleTo - visibleFrom) / getAxisSeconds(group)) * 100}%`;
    return segment;
  }
  const queueEnd = start + queueSeconds;
  const firstByte = request.first_byte_seconds === null ? end : start + request.first_byte_seconds;
  return createElement(
    "span.track",
    retryNumber > 0 && createSegment("backoff", start - (gapSeconds ?? 0), start),
    queueSeconds > 0 && createSegment("queued", start, queueEnd),
    createSegment("waiting", queueEnd, firstByte),
    createSegment(`sending.${getOutcomeStyle(request).variant}`, firstByte, end),
  );
}
