// The selected request. It is polled while it is open, and only the parts that change are rendered again.

/** @import { RequestRecord } from "./types.js" */

import { fetchJsonOrNull, sendControlRequest } from "./api.js";
import { renderChunkPlot } from "./chunk-plot.js";
import { renderConversation, renderReply } from "./conversation.js";
import {
  createElement,
  createLink,
  getElement,
  isScrolledToEnd,
  renderIfChanged,
  setChildren,
  setText,
} from "./dom.js";
import { formatInteger } from "./format.js";
import { FrameLog } from "./frame-log.js";
import { FrameList } from "./frames.js";
import { renderRequest, renderResponseHeaders } from "./http.js";
import { LIVE_TEXT_LENGTH, LiveReply } from "./live-reply.js";
import { runWithToast } from "./notifications.js";
import { renderOverview, renderTitle } from "./overview.js";
import { Poller } from "./poller.js";
import { setReplyListener, showReplyBox } from "./reply-box.js";
import { updateRoute } from "./routes.js";
import { selectTab, setTabListener } from "./tabs.js";

const POLL_INTERVAL_MS = 400;
const OBJECT_URL_LIFETIME_MS = 60_000;

const pane = getElement("detail");
const tabList = getElement("record-tabs");
const downloadButton = getElement("download", HTMLButtonElement);
const poller = new Poller(refreshDetail, POLL_INTERVAL_MS);
/** Empty while the pane is closed or its view is hidden. */
let selectedId = "";
/** @type {ReturnType<typeof createView> | null} */
let view = null;

/**
 * @param {string} id
 * @param {string} tabName
 */
export function openDetail(id, tabName) {
  selectTab(tabList, tabName);
  if (id === selectedId) return;
  selectedId = id;
  showReplyBox(view?.id === id ? id : "");
  poller.start();
}

export function pauseDetail() {
  selectedId = "";
  poller.stop();
}

export function closeDetail() {
  pauseDetail();
  clearView("");
}

/**
 * Resolve to whether the server still has the selected request.
 * @param {AbortSignal} signal
 */
export async function revalidateDetail(signal) {
  return (await fetchJsonOrNull(["requests", selectedId], {}, signal)) !== null;
}

/** @param {string} errorMessage */
function clearView(errorMessage) {
  view = null;
  showReplyBox("");
  getElement("record").hidden = true;
  Object.assign(getElement("detail-error"), { textContent: errorMessage, hidden: !errorMessage });
}

/** @param {AbortSignal} signal */
async function refreshDetail(signal) {
  /** @type {RequestRecord | null} */
  const record = await fetchJsonOrNull(["requests", selectedId], {}, signal);
  if (record) renderRecord(record);
  else if (view?.id !== selectedId || view.isOpen) clearView("This request is no longer in the journal.");
  return record?.outcome === "open";
}

/** @param {RequestRecord} record */
function renderRecord(record) {
  const { request, body, conversation, writes, reply, headers, response_headers, ...overview } = record;
  const isOpen = record.outcome === "open";
  const isNewRequest = view?.id !== record.id;
  // In a narrow viewport the page scrolls instead of the pane.
  const scroller = !isNewRequest && document.documentElement.scrollTop > 0 ? document.documentElement : pane;
  const followsReply = isNewRequest ? isOpen : Boolean(view?.isOpen) && isScrolledToEnd(scroller);
  // A request enters the journal on arrival, possibly before its body is received.
  if (!view || isNewRequest || view.hasBody !== (request !== null)) view = createView(record);
  const { partialReply, frameLog, frameList, replyLength } = view;
  view.isOpen = isOpen;
  renderIfChanged(getElement("record-title"), overview, renderTitle);
  renderIfChanged(getElement("overview"), overview, () => renderOverview(overview, showEnd));
  renderIfChanged(view.replyNode, record.outcome, () => renderReply(record, partialReply.node, replyLength));
  renderIfChanged(view.responseNode, response_headers, renderResponseHeaders);
  const newFrames = frameLog.update(record);
  frameList.update(record);
  renderIfChanged(view.plotNode, [frameLog.frames.length, isOpen], () => renderChunkPlot(frameLog.frames, record));
  if (isOpen) partialReply.appendDeltas(newFrames.flatMap(({ deltas }) => deltas));
  setText(getElement("frame-count"), formatInteger(frameLog.frames.length));
  downloadButton.hidden = !record.can_export;
  getElement("record").hidden = false;
  getElement("detail-error").hidden = true;
  getElement("welcome").hidden = true;
  showReplyBox(record.id);
  if (followsReply && getElement("http").hidden) scroller.scrollTop = scroller.scrollHeight;
  else if (isNewRequest) pane.scrollTop = 0;
}

/** @param {RequestRecord} record */
function createView(record) {
  const [replyNode, responseNode, plotNode] = [createElement("div"), createElement("div"), createElement("div")];
  const frameLog = new FrameLog(record.api);
  const frameList = new FrameList(frameLog.frames);
  const isOpen = record.outcome === "open";
  setChildren(getElement("messages"), renderConversation(record), replyNode);
  setChildren(getElement("frames"), plotNode, frameList.node);
  setChildren(getElement("http"), renderRequest(record), responseNode);
  return {
    id: record.id,
    hasBody: record.request !== null,
    isOpen,
    // A reply that was displayed while it streamed must not collapse when it ends.
    replyLength: isOpen ? LIVE_TEXT_LENGTH : undefined,
    partialReply: new LiveReply(createElement("div")),
    replyNode,
    responseNode,
    plotNode,
    frameLog,
    frameList,
  };
}

function showEnd() {
  updateRoute({ tab: "frames" }, { replace: true });
  view?.frameList.focusEnd();
}

// Fetches before it saves, so that an error response is displayed and not saved as the file.
async function downloadScenario() {
  if (!view) return null;
  const { id } = view;
  const response = await sendControlRequest("GET", ["requests", id, "scenario"]);
  const url = URL.createObjectURL(await response.blob());
  Object.assign(createLink(url), { download: `${id}.yaml` }).click();
  setTimeout(() => URL.revokeObjectURL(url), OBJECT_URL_LIFETIME_MS);
  return `Replay it with: shannon-mock serve ${id}.yaml`;
}

setTabListener(tabList, (tab) => updateRoute({ tab }, { replace: true }));
setReplyListener(() => selectedId && poller.start());
downloadButton.onclick = () => runWithToast(downloadScenario);
