// The requests view: connects the route to the filters, the list and the detail pane.

/** @import { Parameters } from "./routes.js" */

import { AccountPicker } from "./account-picker.js";
import { closeDetail, openDetail, pauseDetail, revalidateDetail } from "./detail.js";
import { addDebouncedInputListener, getElement, setInputValue, setOptions } from "./dom.js";
import { refreshJournal, setJournalFilters } from "./journal.js";
import { Poller } from "./poller.js";
import { markSelected, setSelectionListener } from "./request-list.js";
import { getRoute, updateRoute } from "./routes.js";
import { listScenarioNames } from "./scenario-status.js";
import { scenarioStore } from "./store.js";

const searchInput = getElement("filter-text", HTMLInputElement);
const scenarioSelect = getElement("filter-scenario", HTMLSelectElement);
const accountPicker = new AccountPicker(getElement("filter-account"));
const pauseButton = getElement("pause");
const poller = new Poller(refreshRequests);

/** The filters that the list was built for, as JSON. */
let appliedFilters = "";
let isVisible = false;
let isPaused = false;

/** @param {Parameters} parameters */
export function showView({ contains = "", account = "", scenario = "", id = "", tab = "" }) {
  const filters = { contains, account, scenario };
  const haveFiltersChanged = appliedFilters !== JSON.stringify(filters);
  if (haveFiltersChanged) {
    appliedFilters = JSON.stringify(filters);
    setInputValue(searchInput, contains);
    accountPicker.setValue(account);
    renderScenarioOptions(scenario);
    setJournalFilters(filters);
  }
  if (haveFiltersChanged || !isVisible || !id) poller.start();
  isVisible = true;
  markSelected(id);
  if (id) openDetail(id, tab);
  else closeDetail();
}

export function leaveView() {
  isVisible = false;
  poller.stop();
  pauseDetail();
}

/** @param {AbortSignal} signal */
async function refreshRequests(signal) {
  const entries = await refreshJournal(signal);
  const { contains, account = "", scenario, id } = getRoute().parameters;
  const hasFilters = Boolean(contains || account || scenario);
  const isJournalEmpty = !entries.length && !hasFilters;
  // The key hint arrives with the listing.
  accountPicker.setValue(account);
  getElement("no-matches").hidden = entries.length > 0 || !hasFilters;
  getElement("no-requests").hidden = !isJournalEmpty;
  getElement("welcome").hidden = !isJournalEmpty || Boolean(id);
  if (!id && entries.length) updateRoute({ id: entries[0].id }, { replace: true });
  // A request that a reset ended stays readable, though it is not listed.
  if (id && isJournalEmpty && !(await revalidateDetail(signal))) updateRoute({ id: "" }, { replace: true });
  return !isPaused;
}

/** @param {string} selected */
function renderScenarioOptions(selected = scenarioSelect.value) {
  setOptions(scenarioSelect, listScenarioNames(), { placeholder: "All scenarios", selected });
}

function togglePause() {
  isPaused = !isPaused;
  pauseButton.textContent = isPaused ? "Resume" : "Pause";
  pauseButton.classList.toggle("paused", isPaused);
  if (isPaused) poller.stop();
  else poller.start();
}

// Arrow keys and typing replace the history entry, so that Back does not replay each keystroke.
setSelectionListener((id, isKeyboard) => updateRoute({ id }, { replace: isKeyboard }));
addDebouncedInputListener(searchInput, () => {
  const { contains = "" } = getRoute().parameters;
  if (!isVisible || contains === searchInput.value) return;
  updateRoute({ contains: searchInput.value, id: "" }, { replace: Boolean(contains && searchInput.value) });
});
scenarioSelect.onchange = () => updateRoute({ scenario: scenarioSelect.value, id: "" });
scenarioStore.addListener(() => renderScenarioOptions());
pauseButton.onclick = togglePause;
getElement("clear-filters").onclick = () => {
  updateRoute({ contains: "", account: "", scenario: "" });
  searchInput.focus();
};
getElement("anthropic-url").textContent = new URL("..", location.href).href.slice(0, -1);
getElement("openai-url").textContent = new URL("../v1", location.href).href;
