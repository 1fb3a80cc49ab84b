// The scenarios view: the list of scenarios, and the selected one.

/** @import { Parameters } from "./routes.js" */
/** @import { ScenarioInfo, ScenarioListing } from "./types.js" */

import { AccountPicker } from "./account-picker.js";
import { fetchJson, fetchJsonOrNull } from "./api.js";
import { createElement, createLink, getElement, renderIfChanged, setInputValue, syncChildren } from "./dom.js";
import { formatInteger } from "./format.js";
import { createBadge } from "./outcome.js";
import { Poller } from "./poller.js";
import { buildUrl, getRoute, updateRoute } from "./routes.js";
import { renderScenario } from "./scenario-detail.js";

const BUILT_IN_SOURCE = "built-in";

const searchInput = getElement("find-scenario", HTMLInputElement);
const accountPicker = new AccountPicker(getElement("scenario-account"));
const poller = new Poller(refreshView);

/** @param {Parameters} parameters */
export function showView({ contains = "", account = "" }) {
  setInputValue(searchInput, contains);
  accountPicker.setValue(account);
  poller.start();
}

export const leaveView = () => poller.stop();

/** @param {AbortSignal} signal */
async function refreshView(signal) {
  const { parameters } = getRoute();
  const { account = "", contains = "" } = parameters;
  /** @type {ScenarioListing} */
  const listing = await fetchJson(["scenarios"], { counts: true, account }, signal);
  const selectedName = parameters.name || listing.default;
  const matches = listing.scenarios
    .filter(({ name, about, source }) => `${name}\n${about}\n${source}`.toLowerCase().includes(contains.toLowerCase()))
    .sort(
      (left, right) =>
        Number(left.source === BUILT_IN_SOURCE) - Number(right.source === BUILT_IN_SOURCE) ||
        left.name.localeCompare(right.name),
    );
  syncChildren(getElement("scenario-list"), matches, {
    getKey: ({ name }) => name,
    create: () => createElement("li", createLink("")),
    update: (item, scenario) => {
      const link = /** @type {HTMLAnchorElement} */ (item.firstElementChild);
      link.href = buildUrl("scenarios", { ...parameters, name: scenario.name });
      link.ariaCurrent = scenario.name === selectedName ? "true" : null;
      const isDefault = scenario.name === listing.default;
      renderIfChanged(link, { scenario, isDefault, counts: listing.counts[scenario.name] }, renderRow);
    },
  });
  getElement("no-scenarios").hidden = matches.length > 0;
  const ownErrors = new Set(listing.scenarios.flatMap(({ errors }) => errors));
  const otherErrors = listing.errors.filter((error) => !ownErrors.has(error));
  renderIfChanged(getElement("other-errors"), otherErrors, renderOtherErrors);

  const scenario = await fetchJsonOrNull(["scenarios", selectedName], { account }, signal);
  renderScenario(selectedName, scenario, selectedName === listing.default);
}

/** @param {{scenario: ScenarioInfo, isDefault: boolean, counts: {played: number, total: number}}} row */
function renderRow({ scenario, isDefault, counts }) {
  const countLabel = `${formatInteger(counts.played)} of ${formatInteger(counts.total)} played`;
  return [
    createElement(
      "span.scenario-name",
      scenario.name,
      isDefault && createBadge("pending", "default"),
      scenario.errors.length > 0 && createBadge("danger", "load error"),
    ),
    createElement(counts.played ? "small.success" : "small.muted", counts.total > 0 && countLabel),
    createElement("small.muted.source", scenario.source),
  ];
}

/** @param {string[]} errors */
function renderOtherErrors(errors) {
  if (!errors.length) return null;
  const lines = errors.map((error) => createElement("p", createElement("code", error)));
  return createElement("div.callout.danger", createElement("strong", "Not loaded"), lines);
}

searchInput.oninput = () => updateRoute({ contains: searchInput.value }, { replace: true });
