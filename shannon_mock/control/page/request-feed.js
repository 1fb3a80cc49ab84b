// A local copy of the newest journal entries that match some filters. Each poll transfers only the changes.

/** @import { RequestListing, RequestSummary } from "./types.js" */

import { rememberKeyHints } from "./account-labels.js";
import { fetchJson } from "./api.js";

const PAGE_SIZE = 500;
const MAX_ENTRY_COUNT = 20_000;

export class RequestFeed {
  /** @type {RequestSummary[]} Newest first. */
  entries = [];
  hasOlderEntries = false;
  droppedCount = 0;
  /** @type {number | null} */
  #cursor = null;
  #filters;
  #limit;
  #hasLoadedOlder = false;

  /**
   * @param {Record<string, string>} filters
   * @param {number} limit The number of entries to keep. Once older ones are loaded, new ones add to it.
   */
  constructor(filters, limit) {
    this.#filters = filters;
    this.#limit = limit;
  }

  /** `entries` has every matching entry from this sequence number on. */
  get minSequenceNumber() {
    return this.hasOlderEntries ? (this.entries.at(-1)?.sequence_number ?? 0) : 0;
  }

  /** @param {AbortSignal} signal */
  async refresh(signal) {
    let listing = await this.#fetchListing({ since: this.#cursor, limit: this.#limit + 1 }, signal);
    // A delta does not name the entries that were evicted.
    if (listing.is_delta && listing.dropped !== this.droppedCount) {
      listing = await this.#fetchListing({ limit: this.#limit + 1 }, signal);
    }
    this.#cursor = listing.cursor;
    this.droppedCount = listing.dropped;
    if (!listing.is_delta) {
      this.entries = [];
      this.hasOlderEntries = false;
    }
    // A long request may have started before the oldest entry that is loaded.
    this.#mergeEntries(listing.requests.filter((entry) => entry.sequence_number >= this.minSequenceNumber));
    if (this.#hasLoadedOlder && listing.is_delta) this.#growLimit();
    this.hasOlderEntries ||= this.entries.length > this.#limit;
    this.entries = this.entries.slice(0, this.#limit);
  }

  /**
   * Load and return the page of entries before `entry`.
   * @param {RequestSummary} entry
   */
  async loadEntriesBefore(entry) {
    const { requests } = await this.#fetchListing({ before: entry.id, limit: PAGE_SIZE + 1 });
    const page = requests.slice(-PAGE_SIZE).reverse();
    // Otherwise newer entries have displaced `entry`, and the page would leave a gap.
    if (this.entries.some(({ id }) => id === entry.id)) {
      this.#mergeEntries(page);
      this.#hasLoadedOlder = true;
      this.#growLimit();
      this.hasOlderEntries = requests.length > PAGE_SIZE;
    }
    return { page, hasOlderEntries: requests.length > PAGE_SIZE };
  }

  #growLimit() {
    this.#limit = Math.min(Math.max(this.#limit, this.entries.length), MAX_ENTRY_COUNT);
  }

  /** @param {RequestSummary[]} changedEntries */
  #mergeEntries(changedEntries) {
    if (!changedEntries.length) return;
    const entryById = new Map([...this.entries, ...changedEntries].map((entry) => [entry.id, entry]));
    this.entries = [...entryById.values()].sort((left, right) => right.sequence_number - left.sequence_number);
  }

  /**
   * @param {import("./api.js").Query} query
   * @param {AbortSignal} [signal]
   */
  async #fetchListing(query, signal) {
    /** @type {RequestListing} */
    const listing = await fetchJson(["requests"], { ...this.#filters, ...query, brief: true }, signal);
    rememberKeyHints(Object.entries(listing.key_hints));
    return listing;
  }
}
