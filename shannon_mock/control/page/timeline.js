// The timeline view: requests over time, and the chunk plot of the selected one.

/** @import { Parameters } from "./routes.js" */
/** @import { Account, RequestRecord, RequestSummary } from "./types.js" */

import { AccountPicker } from "./account-picker.js";
import { fetchJson, fetchJsonOrNull } from "./api.js";
import { renderChunkPlot } from "./chunk-plot.js";
import { createElement, createLink, getElement, isScrolledToEnd, renderIfChanged } from "./dom.js";
import { FrameLog } from "./frame-log.js";
import { runWithToast } from "./notifications.js";
import { renderTitle } from "./overview.js";
import { Poller } from "./poller.js";
import { RequestFeed } from "./request-feed.js";
import { buildUrl, getRoute } from "./routes.js";
import { buildSpanGroups } from "./timeline-model.js";
import { renderGroups } from "./timeline-rows.js";

const LATEST_ENTRY_COUNT = 100;

const scroller = getElement("timeline-scroller");
const plotPane = getElement("timeline-plot");
const earlierButton = getElement("timeline-earlier");
const accountPicker = new AccountPicker(getElement("timeline-account"));
const timelinePoller = new Poller(refreshTimeline);
const plotPoller = new Poller(refreshPlot);

/** @type {{account: string, feed: RequestFeed, isRendered: boolean} | null} */
let source = null;
/** @type {Account[]} */
let activeAccounts = [];

/** @param {Parameters} parameters */
export function showView({ account = "" }) {
  if (source?.account !== account) {
    source = { account, feed: new RequestFeed({ account }, LATEST_ENTRY_COUNT), isRendered: false };
  }
  timelinePoller.start();
  plotPoller.start();
}

export function leaveView() {
  source = null;
  timelinePoller.stop();
  plotPoller.stop();
}

/** @param {AbortSignal} signal */
async function refreshTimeline(signal) {
  if (!source) return;
  const { feed, account, isRendered } = source;
  await feed.refresh(signal);
  activeAccounts = await fetchActiveAccounts(feed.entries, signal);
  accountPicker.setValue(account);
  const wasAtEnd = !isRendered || isScrolledToEnd(scroller);
  renderTimeline(feed);
  source.isRendered = true;
  if (wasAtEnd) scroller.scrollTop = scroller.scrollHeight;
  if (!isRendered) scroller.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

/**
 * Fetch the accounts that have open requests. They supply the clock and the queue, which an open entry lacks.
 * @param {RequestSummary[]} entries
 * @param {AbortSignal} signal
 */
async function fetchActiveAccounts(entries, signal) {
  const names = new Set(entries.flatMap(({ seconds, account }) => (seconds === null && account ? [account] : [])));
  const listings = await Promise.all([...names].map((account) => fetchJson(["accounts"], { account }, signal)));
  return listings.flatMap(({ accounts }) => accounts);
}

/** @param {RequestFeed} feed */
function renderTimeline({ entries, hasOlderEntries }) {
  renderGroups(
    getElement("timeline-rows"),
    buildSpanGroups(entries.toReversed(), activeAccounts),
    getRoute().parameters,
  );
  earlierButton.hidden = !hasOlderEntries;
  getElement("timeline-empty").hidden = entries.length > 0;
}

async function showEarlierEntries() {
  const feed = source?.feed;
  const oldestEntry = feed?.entries.at(-1);
  if (!feed || !oldestEntry) return null;
  await feed.loadEntriesBefore(oldestEntry);
  if (feed !== source?.feed) return null;
  const distanceToEnd = scroller.scrollHeight - scroller.scrollTop;
  renderTimeline(feed);
  scroller.scrollTop = scroller.scrollHeight - distanceToEnd;
  return null;
}

/** @param {AbortSignal} signal */
async function refreshPlot(signal) {
  const { id } = getRoute().parameters;
  /** @type {RequestRecord | null} */
  const record = id ? await fetchJsonOrNull(["requests", id], {}, signal) : null;
  renderIfChanged(plotPane, [record?.id, record?.outcome, record?.writes.length], () => renderPlot(record));
  return record?.outcome === "open";
}

/** @param {RequestRecord | null} record */
function renderPlot(record) {
  if (!record) return createElement("p.muted", "Choose a request to plot its chunks over time.");
  const link = createLink(buildUrl("requests", { id: record.id }), "Inspect this request");
  return [
    createElement("div.record-head", createElement("h2", renderTitle(record)), link),
    renderChunkPlot(new FrameLog(record.api).update(record), record) ??
      createElement("p.muted", "It has sent no stream of chunks."),
  ];
}

earlierButton.onclick = () => runWithToast(showEarlierEntries);
