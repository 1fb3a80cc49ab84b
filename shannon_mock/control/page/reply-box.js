// The form in which the user replies to a held request as the model.

/** @import { Hold, OfferedTool } from "./types.js" */

import { fetchJson, sendControlRequest } from "./api.js";
import { CallEditor } from "./call-editor.js";
import { createElement, getElement, isScrolledToEnd, setChildren, setText } from "./dom.js";
import { FaultPicker } from "./faults.js";
import { startHoldPolling } from "./holds.js";
import { runWithToast } from "./notifications.js";
import { getRoute, updateRoute } from "./routes.js";
import { holdStore } from "./store.js";

/**
 * @typedef {{think?: string, say?: string, call?: string, args?: string}} Step
 * @typedef {object} Draft The unsent input for one hold, which survives a visit to another request.
 * @property {string} thinking
 * @property {string} text
 * @property {string} fault
 * @property {CallEditor[]} calls
 * @property {Step[]} sentSteps
 */

const INTERACTIVE_HOLD_NAME = "interactive";

const form = getElement("reply-box", HTMLFormElement);
const thinkingInput = getElement("reply-thinking", HTMLTextAreaElement);
const textInput = getElement("reply-text", HTMLTextAreaElement);
const addCallButton = getElement("reply-add-call");
const sendButton = getElement("reply-send", HTMLButtonElement);
const faultPicker = new FaultPicker();
/** @type {Map<string, Draft>} By hold id. */
const drafts = new Map();

let requestId = "";
/** @type {{hold: Hold, draft: Draft} | null} */
let current = null;
let isSubmitting = false;
/** True after a reply from this box, until another request is opened. The next hold then opens by itself. */
let followsHolds = false;
let notifyReplySent = () => {};

/** @param {() => void} listener Called after steps were sent. */
export function setReplyListener(listener) {
  notifyReplySent = listener;
}

/**
 * Show the box whenever the request `id` is held.
 * @param {string} id
 */
export function showReplyBox(id) {
  if (id === requestId) return;
  requestId = id;
  followsHolds = false;
  syncWithHolds();
}

function syncWithHolds() {
  const holds = holdStore.value;
  for (const id of drafts.keys()) if (!holds.some((hold) => hold.id === id)) drafts.delete(id);
  const hold = holds.find(({ request }) => request.id === requestId);
  if (hold?.id !== current?.hold.id) loadDraft(hold);
  if (!hold && followsHolds && holds.length && getRoute().viewName === "requests") {
    updateRoute({ id: holds[0].request.id, tab: "" });
  }
}

/** @param {Hold | undefined} hold */
function loadDraft(hold) {
  const wasAtEnd = isScrolledToEnd(getElement("detail"));
  form.hidden = !hold;
  current = null;
  if (!hold) return;
  const draft = drafts.get(hold.id) ?? { thinking: "", text: "", fault: "", calls: [], sentSteps: [] };
  drafts.set(hold.id, draft);
  current = { hold, draft };
  const isInteractive = hold.name === INTERACTIVE_HOLD_NAME;
  const help = [
    !isInteractive && `Held at "${hold.name}". What you finish with replaces the rest of the script.`,
    !hold.request.stream && "The client asked for no stream, so it gets all parts when you finish.",
  ];
  setText(getElement("reply-help"), help.filter(Boolean).join(" "));
  addCallButton.hidden = true;
  renderDraft();
  if (wasAtEnd) form.scrollIntoView({ block: "nearest" });
  // The focus is taken only if nothing has it, as when the previous reply box was hidden.
  if (document.activeElement === document.body) textInput.focus({ preventScroll: true });
  runWithToast(() => loadTools(hold));
}

/** @param {Hold} hold It comes from a brief listing, which has no tools. */
async function loadTools(hold) {
  const { holds } = await fetchJson(["holds"], { request: hold.request.id });
  /** @type {OfferedTool[]} */
  const tools = holds[0]?.tools ?? [];
  if (current?.hold.id !== hold.id) return null;
  addCallButton.hidden = !tools.length;
  addCallButton.onclick = () => addCall(tools);
  return null;
}

/** @param {OfferedTool[]} tools */
function addCall(tools) {
  if (!current) return;
  const { draft } = current;
  const editor = new CallEditor(tools, () => {
    draft.calls = draft.calls.filter((call) => call !== editor);
    renderDraft();
    addCallButton.focus();
  });
  draft.calls.push(editor);
  renderDraft();
  editor.focus();
  form.scrollIntoView({ block: "nearest" });
}

function renderDraft() {
  if (!current) return;
  const { hold, draft } = current;
  thinkingInput.value = draft.thinking;
  textInput.value = draft.text;
  faultPicker.setValue(draft.fault);
  setChildren(
    getElement("reply-calls"),
    draft.calls.map(({ node }) => node),
  );
  // The parts of a stream appear in the conversation.
  setChildren(getElement("reply-queued"), hold.request.stream ? [] : draft.sentSteps.map(renderQueuedStep));
  renderButtons();
}

/** @param {Step} step */
function renderQueuedStep({ think, say, call, args }) {
  return createElement("li", createElement("span.muted", "Queued: "), say ?? think ?? `${call} ${args}`);
}

function renderButtons() {
  if (!current) return;
  const { hold, draft } = current;
  const isEmpty = buildSteps(draft).length === 0;
  // A fault applies only to the rest of a reply.
  sendButton.disabled = isEmpty || draft.fault !== "";
  setText(getElement("reply-finish"), isEmpty && hold.name !== INTERACTIVE_HOLD_NAME ? "Resume the script" : "Finish");
}

/**
 * @param {Draft} draft
 * @returns {Step[]}
 */
function buildSteps({ thinking, text, calls }) {
  return [
    ...(thinking ? [{ think: thinking }] : []),
    ...(text ? [{ say: text }] : []),
    ...calls.map((call) => call.getStep()),
  ];
}

/** @param {"send" | "release"} operation */
async function submitDraft(operation) {
  if (!current || isSubmitting || !form.reportValidity()) return null;
  const { hold, draft } = current;
  const steps = buildSteps(draft);
  const body = { reply: steps.length ? steps : undefined, fault: draft.fault || undefined };
  isSubmitting = true;
  try {
    await sendControlRequest("POST", ["holds", hold.id, operation], { body });
  } finally {
    isSubmitting = false;
    startHoldPolling();
  }
  Object.assign(draft, { thinking: "", text: "", calls: [], sentSteps: [...draft.sentSteps, ...steps] });
  if (requestId !== hold.request.id) return null;
  renderDraft();
  textInput.focus({ preventScroll: true });
  followsHolds = operation === "release";
  notifyReplySent();
  return null;
}

getElement("reply-fault").append(faultPicker.node);
holdStore.addListener(syncWithHolds);
form.oninput = () => {
  if (!current) return;
  Object.assign(current.draft, {
    thinking: thinkingInput.value,
    text: textInput.value,
    fault: faultPicker.select.value,
  });
  renderButtons();
};
form.onsubmit = (event) => {
  event.preventDefault();
  runWithToast(() => submitDraft("release"));
};
form.onkeydown = (event) => {
  if (event.key !== "Enter") return;
  const isShortcut = event.ctrlKey || event.metaKey;
  // Enter in a parameter's field would otherwise finish the reply.
  if (isShortcut || event.target instanceof HTMLInputElement) event.preventDefault();
  if (isShortcut) (event.shiftKey ? sendButton : getElement("reply-finish")).click();
};
sendButton.onclick = () => runWithToast(() => submitDraft("send"));
