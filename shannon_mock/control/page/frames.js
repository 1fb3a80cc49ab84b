// The list of a response's frames: its first and its last ones, and a marker for how it ended.

/** @import { Frame } from "./frame-log.js" */
/** @import { RequestSummary } from "./types.js" */

import { createButton, createElement, getChildren, queryElement, renderIfChanged, syncChildren } from "./dom.js";
import { formatCount, formatDuration } from "./format.js";
import { createLongText } from "./long-text.js";
import { describeEnd, getOutcomeStyle } from "./outcome.js";

const INITIAL_HEAD_COUNT = 150;
const TAIL_COUNT = 50;
const PAGE_SIZE = 1000;
const PREVIEW_LENGTH = 160;

export class FrameList {
  #frames;
  #headCount = INITIAL_HEAD_COUNT;
  #headRows = createElement("div.frames");
  #tailRows = createElement("div.frames");
  #emptyMessage = createElement("p.empty", "Nothing has been sent.");
  #moreButton = createButton("button.more", "", () => this.#showMore());
  #endMarker = Object.assign(createElement("div.end-marker"), { tabIndex: -1 });
  node = createElement("div", this.#emptyMessage, this.#headRows, this.#moreButton, this.#tailRows, this.#endMarker);

  /** @param {Frame[]} frames The caller appends to it. */
  constructor(frames) {
    this.#frames = frames;
  }

  /** @param {RequestSummary} summary */
  update(summary) {
    this.#renderRows();
    renderIfChanged(this.#endMarker, summary.end, (end) => {
      const selector = `p.callout.${getOutcomeStyle(summary).variant}`;
      const elapsed = formatDuration(summary.seconds ?? 0);
      return end && createElement(selector, createElement("strong", `End at ${elapsed}. `), describeEnd(end));
    });
  }

  focusEnd() {
    this.#endMarker.focus({ preventScroll: true });
    this.#endMarker.scrollIntoView({ block: "end" });
  }

  // Existing rows are retained, so they keep their expanded state.
  #renderRows() {
    const frames = this.#frames;
    this.#headRows.append(...frames.slice(this.#headRows.childElementCount, this.#headCount).map(renderRow));
    const headEnd = this.#headRows.childElementCount;
    const tailStart = Math.max(headEnd, frames.length - TAIL_COUNT);
    const tailIndexes = Array.from({ length: frames.length - tailStart }, (_, offset) => tailStart + offset);
    syncChildren(this.#tailRows, tailIndexes, { getKey: String, create: (index) => renderRow(frames[index]) });
    this.#moreButton.textContent = `Show more (${formatCount(tailStart - headEnd, "frame")} hidden)`;
    this.#moreButton.hidden = tailStart === headEnd;
    this.#emptyMessage.hidden = frames.length > 0;
  }

  #showMore() {
    const firstNewIndex = this.#headRows.childElementCount;
    this.#headCount += PAGE_SIZE;
    this.#renderRows();
    queryElement(getChildren(this.#headRows)[firstNewIndex], "summary").focus();
  }
}

/** @param {Frame} frame */
function renderRow({ elapsedSeconds, text, name, deltas }) {
  const preview = deltas.length ? deltas.map(renderDelta) : text.slice(0, PREVIEW_LENGTH).replace(/^event:.*\s*/, "");
  const summary = createElement(
    "summary",
    createElement("span.elapsed", formatDuration(elapsedSeconds)),
    createElement("span.event", name),
    createElement("span.preview", preview),
  );
  const row = createElement("details", summary);
  row.addEventListener("toggle", () => row.append(createElement("div.code", createLongText(text))), { once: true });
  return row;
}

/** @param {import("./decoder.js").Delta} delta */
function renderDelta({ role, name, text }) {
  const preview = [name, text].filter(Boolean).join(" ").slice(0, PREVIEW_LENGTH);
  return createElement(`span.delta.${role}`, preview);
}
