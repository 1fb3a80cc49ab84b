// One scenario: its load errors, its entries, and its source text.

/** @import { ScenarioDetail, ScenarioEntry } from "./types.js" */

import { createButton, createElement, createLink, getElement, renderIfChanged, setAttributes } from "./dom.js";
import { formatCount } from "./format.js";
import { createBadge } from "./outcome.js";
import { buildUrl } from "./routes.js";
import { setDefaultScenario } from "./scenario-status.js";

const PAGE_SIZE = 500;
const MAX_LINE_LENGTH = 2000;

let renderedName = "";

/**
 * @param {string} name
 * @param {ScenarioDetail | null} scenario Null if it does not exist.
 * @param {boolean} isDefault
 */
export function renderScenario(name, scenario, isDefault) {
  if (name !== renderedName) getElement("scenario-detail").scrollTop = 0;
  renderedName = name;
  const { entries = [], errors = [], text = null, about = "", source = "" } = scenario ?? {};
  const heading = { name, about, source, errors, isDefault, exists: scenario !== null };
  renderIfChanged(getElement("scenario-head"), heading, renderHeading);
  renderIfChanged(getElement("scenario-entries"), entries, renderEntries);
  const errorLines = errors.map((error) => Number.parseInt(error.slice(source.length + 1), 10));
  renderIfChanged(getElement("scenario-source"), { text, errorLines }, renderSource);
}

/** @param {Omit<ScenarioDetail, "entries" | "text"> & {isDefault: boolean, exists: boolean}} scenario */
function renderHeading({ name, about, source, errors, isDefault, exists }) {
  if (!exists) return createElement("p.empty", `There is no scenario named ${name}.`);
  const actions = createElement(
    "div.actions",
    createLink(buildUrl("requests", { scenario: name }), "Its requests"),
    !isDefault && createButton("button", "Make default", () => setDefaultScenario(name)),
    setAttributes(createLink(buildUrl("try", { scenario: name }), "Try it"), { class: "button primary" }),
  );
  return [
    createElement(
      "div.record-head",
      createElement("h2", name, isDefault && createBadge("pending", "default")),
      actions,
    ),
    about && createElement("p", about),
    createElement("p.muted", "Source: ", createElement("code", source)),
    errors.length > 0 &&
      createElement(
        "div.callout.danger",
        createElement("strong", "The file has errors, so its last valid version plays"),
        errors.map((error) => createElement("p", createElement("code", error))),
      ),
  ];
}

/** @param {ScenarioEntry[]} entries */
function renderEntries(entries) {
  if (!entries.length) return null;
  const list = setAttributes(createElement("ol.entries"), { "aria-label": "Entries" });
  return [createElement("h3.divider", "Entries"), ...paginateList(list, entries, renderEntry, "row")];
}

/** @param {ScenarioEntry} entry */
function renderEntry({ location, kind, summary, played, unplayed }) {
  const pendingBadge = unplayed ? createBadge("warning", "unplayed") : createBadge("muted", "optional");
  return createElement(
    "li",
    played ? createBadge("success", "played") : pendingBadge,
    createElement("span.muted", kind),
    createElement("span", summary),
    createElement("code.muted", location.split(/[\\/]/).at(-1)),
  );
}

/** @param {{text: string | null, errorLines: number[]}} source */
function renderSource({ text, errorLines }) {
  if (text === null) return null;
  const list = setAttributes(createElement("ol.code.source-lines"), { "aria-label": "Source text" });
  /** @type {(line: string, index: number) => HTMLElement} */
  const renderLine = (line, index) =>
    createElement(
      errorLines.includes(index + 1) ? "li.invalid" : "li",
      line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line,
    );
  return [
    createElement("h3.divider", "Text"),
    ...paginateList(list, text.trimEnd().split(/\r?\n/), renderLine, "line"),
  ];
}

/**
 * Fill `list` with the first page of `items`. Return it, and a button that appends the next page.
 * @template T
 * @param {HTMLElement} list
 * @param {T[]} items
 * @param {(item: T, index: number) => HTMLElement} renderItem
 * @param {string} noun
 */
function paginateList(list, items, renderItem, noun) {
  function appendPage() {
    const start = list.childElementCount;
    list.append(...items.slice(start, start + PAGE_SIZE).map((item, index) => renderItem(item, start + index)));
    const remainingCount = items.length - list.childElementCount;
    button.textContent = `Show more (${formatCount(remainingCount, noun)} left)`;
    button.hidden = remainingCount === 0;
  }
  const button = createButton("button.more", "", appendPage);
  appendPage();
  return [list, button];
}
