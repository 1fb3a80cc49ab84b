// The "Try a scenario" view.

/** @import { Parameters } from "./routes.js" */
/** @import { RequestOptions } from "./try-request.js" */
/** @import { Observation, RequestState } from "./try-result.js" */
/** @import { Api, RequestRecord } from "./types.js" */

import { createElement, getElement, setChildren, setInputValue, setOptions, setText } from "./dom.js";
import { FaultPicker } from "./faults.js";
import { formatCount, formatDuration } from "./format.js";
import { FrameLog } from "./frame-log.js";
import { LiveReply } from "./live-reply.js";
import { createStatusBadge } from "./outcome.js";
import { buildUrl, updateRoute } from "./routes.js";
import { findScenario, listScenarioNames } from "./scenario-status.js";
import { scenarioStore } from "./store.js";
import { findTriedRecord, readResponse, sendCompletionRequest } from "./try-request.js";
import { getFinalState } from "./try-result.js";

const form = getElement("try-form", HTMLFormElement);
const scenarioSelect = getElement("try-scenario", HTMLSelectElement);
const apiSelect = getElement("try-api", HTMLSelectElement);
const modelInput = getElement("try-model", HTMLInputElement);
const streamInput = getElement("try-stream", HTMLInputElement);
const keyInput = getElement("try-key", HTMLInputElement);
const stopButton = getElement("try-stop", HTMLButtonElement);
const inspectLink = getElement("try-inspect", HTMLAnchorElement);
const progressLabel = getElement("try-progress");
const faultPicker = new FaultPicker();

/** @type {AbortController | null} */
let activeController = null;

/** @param {Parameters} parameters */
export function showView({ scenario = "", fault = "", api = "chat", model = modelInput.defaultValue, stream = "" }) {
  renderScenarioField(scenario);
  faultPicker.setValue(fault);
  apiSelect.value = api;
  if (!apiSelect.value) apiSelect.selectedIndex = 0;
  setInputValue(modelInput, model);
  streamInput.checked = stream !== "false";
}

/** @param {string} selected */
function renderScenarioField(selected = scenarioSelect.value) {
  setOptions(scenarioSelect, listScenarioNames(), { placeholder: "(whichever would answer)", selected });
  const description = selected ? findScenario(selected)?.about : "The account's own scenario, or else the default.";
  setText(getElement("try-about"), description ?? "");
}

/** @returns {RequestOptions} */
function getRequestOptions() {
  return {
    api: /** @type {Api} */ (apiSelect.value),
    key: keyInput.value.trim() || keyInput.placeholder,
    model: modelInput.value,
    prompt: getElement("try-prompt", HTMLTextAreaElement).value,
    scenario: scenarioSelect.value,
    fault: faultPicker.select.value,
    stream: streamInput.checked,
    correlationId: Math.random().toString(36).slice(2),
  };
}

/** @param {RequestState} state */
function renderState({ variant, status, message }) {
  setChildren(getElement("try-status"), createStatusBadge(variant, status), " ", message);
}

/** @param {string | null | undefined} id */
function renderInspectLink(id) {
  inspectLink.hidden = !id;
  if (id) inspectLink.href = buildUrl("requests", { id });
}

/** Send the form's request, aborting any request in progress. */
async function submitRequest() {
  activeController?.abort();
  const controller = new AbortController();
  activeController = controller;
  stopButton.disabled = false;
  renderInspectLink(null);
  renderNotes(null);
  progressLabel.textContent = "";
  renderState({ variant: "pending", message: "Waiting for the headers" });
  // In a narrow viewport the reply is below the form.
  getElement("try-outcome").scrollIntoView({ block: "nearest" });
  const options = getRequestOptions();
  const observation = await observeRequest(options, controller.signal);
  const isStopped = controller.signal.aborted;
  const record = await findTriedRecord(options, observation.response);
  if (controller !== activeController) return;
  if (isStopped) renderState({ variant: "warning", status: observation.response?.status, message: "Stopped" });
  else renderState(getFinalState(observation, record));
  if (record) renderInspectLink(record.id);
  if (record && !isStopped && observation.ending === "broken") renderRecordedReply(record);
  renderNotes(record);
  if (document.activeElement === stopButton) getElement("try-send").focus();
  stopButton.disabled = true;
}

/**
 * @param {RequestOptions} options
 * @param {AbortSignal} signal
 * @returns {Promise<Observation>}
 */
async function observeRequest(options, signal) {
  const reply = new LiveReply(getElement("try-reply"));
  const startTime = performance.now();
  let response = null;
  try {
    response = await sendCompletionRequest(options, signal);
    renderState({ variant: "pending", status: response.status, message: "Receiving" });
    renderInspectLink(response.headers.get("x-request-id"));
    const isComplete = await readResponse(options.api, response, (deltas, frameCount) => {
      if (signal.aborted) return;
      reply.appendDeltas(deltas);
      const elapsed = formatDuration((performance.now() - startTime) / 1000);
      progressLabel.textContent = frameCount ? `${formatCount(frameCount, "frame")} in ${elapsed}` : elapsed;
    });
    return { response, ending: isComplete ? "complete" : "incomplete", hasError: reply.hasError };
  } catch {
    return { response, ending: "broken", hasError: reply.hasError };
  }
}

/**
 * Show what the mock sent. When a connection breaks, a browser discards the bytes that the page has not read yet.
 * @param {RequestRecord} record
 */
function renderRecordedReply(record) {
  const frames = new FrameLog(record.api).update(record);
  const deltas = frames.flatMap(({ name, text, deltas }) =>
    name === "body" && !deltas.length ? [{ role: "body", name: "", text }] : deltas,
  );
  new LiveReply(getElement("try-reply")).appendDeltas(deltas);
}

/** @param {RequestRecord | null} record */
function renderNotes(record) {
  const [loadError] = findScenario(record?.scenario ?? "")?.errors ?? [];
  const notes = [
    loadError && `This is the last valid version of ${record?.scenario}, because its file has an error: ${loadError}`,
    record?.fault && `The fault ${record.fault} was applied.`,
    ...(record?.notes ?? []),
  ].filter(Boolean);
  const list = getElement("try-notes");
  setChildren(
    list,
    notes.map((note) => createElement("li", note)),
  );
  list.hidden = !notes.length;
}

getElement("try-fault").append(faultPicker.node);
scenarioStore.addListener(() => renderScenarioField());
// The prompt and the key stay out of the URL.
form.onchange = () => {
  const { scenario, fault, api, model, stream } = getRequestOptions();
  updateRoute({ scenario, fault, api, model, stream: stream ? "" : "false" }, { replace: true });
};
form.onsubmit = (event) => {
  event.preventDefault();
  submitRequest();
};
getElement("try-prompt").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
};
stopButton.onclick = () => activeController?.abort();
