// Polls the scenarios, shows their load errors above every view, and sets the default scenario.

/** @import { ScenarioListing } from "./types.js" */

import { fetchJson, sendControlRequest } from "./api.js";
import { createElement, createLink, getElement, renderIfChanged, setOptions } from "./dom.js";
import { formatCount } from "./format.js";
import { runWithToast } from "./notifications.js";
import { Poller } from "./poller.js";
import { scenarioStore } from "./store.js";

const POLL_INTERVAL_MS = 2000;
const MAX_BANNER_ERRORS = 3;

const defaultSelect = getElement("default-scenario", HTMLSelectElement);
const poller = new Poller(refreshScenarios, POLL_INTERVAL_MS);
let pendingUpdate = Promise.resolve();

export function startScenarioPolling() {
  defaultSelect.onchange = () => setDefaultScenario(defaultSelect.value);
  poller.start();
}

/** @param {string} name */
export function findScenario(name) {
  return scenarioStore.value.scenarios.find((scenario) => scenario.name === name);
}

export function listScenarioNames() {
  return scenarioStore.value.scenarios.map(({ name }) => name);
}

/** @param {string} scenario */
export function setDefaultScenario(scenario) {
  defaultSelect.value = scenario;
  poller.stop();
  // Arrow keys fire `change` in quick succession, so the requests are serialized to keep their order.
  pendingUpdate = pendingUpdate.then(async () => {
    await runWithToast(async () => {
      await sendControlRequest("PUT", ["default"], { body: { scenario } });
      scenarioStore.setValue({ ...scenarioStore.value, default: scenario, warnings: [] });
      return `The default scenario is now ${scenario}.`;
    });
    if (defaultSelect.value !== scenario) return;
    renderDefaultSelect();
    poller.start();
  });
  return pendingUpdate;
}

/** @param {AbortSignal} signal */
async function refreshScenarios(signal) {
  scenarioStore.setValue(await fetchJson(["scenarios"], {}, signal));
  renderDefaultSelect();
  renderIfChanged(getElement("load-problems"), scenarioStore.value, renderProblems);
}

function renderDefaultSelect() {
  const { default: defaultName, warnings } = scenarioStore.value;
  const isMissing = warnings.length > 0 && !findScenario(defaultName);
  setOptions(defaultSelect, listScenarioNames(), {
    selected: defaultName,
    getLabel: (name) => (isMissing && name === defaultName ? `${name} (missing)` : name),
  });
  defaultSelect.ariaInvalid = String(isMissing);
  defaultSelect.title = findScenario(defaultName)?.about ?? "";
}

/** @param {ScenarioListing} listing */
function renderProblems({ scenarios, errors, warnings }) {
  const staleNames = scenarios.filter((scenario) => scenario.errors.length).map(({ name }) => name);
  const hiddenCount = errors.length - MAX_BANNER_ERRORS;
  return [
    ...warnings.map((warning) => createElement("p", warning)),
    ...errors.slice(0, MAX_BANNER_ERRORS).map((error) => createElement("p", createElement("code", error))),
    hiddenCount > 0 && createElement("p", createLink("#scenarios", formatCount(hiddenCount, "more error"))),
    staleNames.length > 0 && createElement("p", `The last valid version of ${staleNames.join(", ")} still plays.`),
  ];
}
