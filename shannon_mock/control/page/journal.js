// Selects the entries of the request list: the newest ones, or a fixed set while the list is scrolled.

/** @import { RequestSummary } from "./types.js" */

import { getElement, setText } from "./dom.js";
import { formatCount, formatInteger } from "./format.js";
import { runWithToast } from "./notifications.js";
import { RequestFeed } from "./request-feed.js";
import { renderRows } from "./request-list.js";

const LATEST_ENTRY_COUNT = 100;

const scroller = getElement("list-scroller");
const newerButton = getElement("newer");
const olderButton = getElement("older");

let feed = new RequestFeed({}, LATEST_ENTRY_COUNT);
let isNewFeed = true;
/** @type {RequestSummary[]} Newest first. */
let visibleEntries = [];

/** @param {Record<string, string>} filters */
export function setJournalFilters(filters) {
  feed = new RequestFeed(filters, LATEST_ENTRY_COUNT);
  isNewFeed = true;
}

/**
 * Update the list, and return the newest entries.
 * @param {AbortSignal} signal
 */
export async function refreshJournal(signal) {
  await feed.refresh(signal);
  const { entries, droppedCount } = feed;
  const retainedEntries = isNewFeed || scroller.scrollTop === 0 ? [] : getRetainedEntries();
  isNewFeed = false;
  if (retainedEntries.length) showFrozenEntries(retainedEntries);
  else showLatestEntries();
  const message = `${formatInteger(droppedCount)} older dropped to stay within the journal's limits.`;
  setText(getElement("dropped"), droppedCount ? message : "");
  return entries;
}

function showLatestEntries() {
  setVisibleEntries(feed.entries);
  scroller.scrollTop = 0;
  olderButton.hidden = !feed.hasOlderEntries;
  newerButton.hidden = true;
}

/** Return the current versions of the visible entries, without those that have left the journal. */
function getRetainedEntries() {
  const entryById = new Map(feed.entries.map((entry) => [entry.id, entry]));
  const minSequenceNumber = feed.minSequenceNumber;
  return visibleEntries.flatMap(
    (entry) => entryById.get(entry.id) ?? (entry.sequence_number < minSequenceNumber ? entry : []),
  );
}

/** @param {RequestSummary[]} entries */
function showFrozenEntries(entries) {
  setVisibleEntries(entries);
  const firstIndex = feed.entries.findIndex((entry) => entry.id === visibleEntries[0].id);
  const newerCount = firstIndex < 0 ? feed.entries.length : firstIndex;
  const prefix = firstIndex < 0 && feed.hasOlderEntries ? "Over " : "";
  newerButton.hidden = newerCount === 0;
  setText(newerButton, `↑ ${prefix}${formatCount(newerCount, "newer request")}`);
}

/** @param {RequestSummary[]} entries */
function setVisibleEntries(entries) {
  visibleEntries = entries;
  renderRows(entries);
  setText(getElement("visible-count"), entries.length ? `${formatCount(entries.length, "request")} shown.` : "");
}

async function showOlderEntries() {
  const requestedFeed = feed;
  const lastEntry = visibleEntries.at(-1);
  if (!lastEntry) return null;
  const { page, hasOlderEntries } = await feed.loadEntriesBefore(lastEntry);
  if (requestedFeed !== feed || visibleEntries.at(-1)?.id !== lastEntry.id) return null;
  setVisibleEntries([...visibleEntries, ...page]);
  olderButton.hidden = !hasOlderEntries;
  if (olderButton.hidden) focusList();
  return page.length ? null : "The journal has no older requests.";
}

function focusList() {
  getElement("request-list").focus({ preventScroll: true });
}

olderButton.onclick = () => runWithToast(showOlderEntries);
newerButton.onclick = () => {
  showLatestEntries();
  focusList();
};
