// A step plot of the frames sent over time, which marks the longest gap between two of them.

/** @import { Frame } from "./frame-log.js" */
/** @import { RequestSummary } from "./types.js" */

import { createElement, setAttributes } from "./dom.js";
import { formatCount, formatDuration, formatInteger } from "./format.js";
import { getOutcomeStyle } from "./outcome.js";

const WIDTH = 1000;
const HEIGHT = 100;
const MIN_PLOTTED_SECONDS = 0.001;
const TICK_FRACTIONS = [0, 0.25, 0.5, 0.75, 1];

/**
 * @param {Frame[]} frames
 * @param {RequestSummary} summary
 */
export function renderChunkPlot(frames, summary) {
  if (frames.length < 2) return null;
  const times = frames.map((frame) => frame.elapsedSeconds);
  const duration = Math.max(summary.seconds ?? 0, times[times.length - 1]);
  if (duration - times[0] < MIN_PLOTTED_SECONDS) {
    return createElement("p.plot", `${formatCount(times.length, "frame")}, all at ${formatDuration(times[0])}.`);
  }
  const getX = (/** @type {number} */ seconds) => Math.round((seconds / duration) * WIDTH);
  // Frames with the same x share a step, which bounds the size of the path.
  const countByX = new Map(times.map((seconds, index) => [getX(seconds), index + 1]));
  const steps = [...countByX].map(([x, count]) => `H${x}V${(HEIGHT * (1 - count / times.length)).toFixed(2)}`).join("");
  const line = `M0 ${HEIGHT}${steps}H${WIDTH}`;
  const gap = findLongestGap([...times, duration]);
  const gapWidth = getX(gap.start + gap.seconds) - getX(gap.start);
  const plot = createSvgElement("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" });
  plot.append(
    createSvgElement("rect", { class: "plot-gap", x: getX(gap.start), width: gapWidth, height: HEIGHT }),
    createSvgElement("path", { class: "plot-area", d: `${line}V${HEIGHT}Z` }),
    createSvgElement("path", { class: "plot-line", d: line }),
    createSvgElement("path", { class: `plot-end ${getOutcomeStyle(summary).variant}`, d: `M${WIDTH} 0V${HEIGHT}` }),
  );
  const caption = [
    `${formatCount(times.length, "frame")}, the first at ${formatDuration(times[0])}.`,
    `Longest gap: ${formatDuration(gap.seconds)}, after frame ${formatInteger(gap.frameNumber)}.`,
  ];
  const ticks = TICK_FRACTIONS.map((fraction) =>
    createElement("span", fraction ? formatDuration(duration * fraction) : "0"),
  );
  const countLabels = [formatInteger(times.length), "0"].map((label) => createElement("span", label));
  const graphic = createElement(
    "div.plot-grid",
    createElement("div.y-axis", countLabels),
    plot,
    createElement("div.x-axis", ticks),
  );
  return createElement(
    "figure.plot",
    createElement("figcaption", caption.join(" ")),
    setAttributes(graphic, { "aria-hidden": true }),
  );
}

/** @param {number[]} times */
function findLongestGap(times) {
  let gap = { start: times[0], seconds: 0, frameNumber: 1 };
  for (let index = 1; index < times.length; index++) {
    const seconds = times[index] - times[index - 1];
    if (seconds > gap.seconds) gap = { start: times[index - 1], seconds, frameNumber: index };
  }
  return gap;
}

/**
 * @param {string} tagName
 * @param {Record<string, string | number>} attributes
 */
function createSvgElement(tagName, attributes) {
  return setAttributes(document.createElementNS("http://www.w3.org/2000/svg", tagName), attributes);
}
