// Arranges requests in time: the gap before each, its retries, and groups that share a time axis.

/** @import { Account, RequestSummary } from "./types.js" */

/**
 * @typedef {object} Span All times are Unix seconds.
 * @property {RequestSummary} request
 * @property {number} start
 * @property {number} end
 * @property {number} queueSeconds
 * @property {number | null} gapSeconds Since the failed attempt, or else since all earlier requests ended.
 * @property {number} retryNumber 0 for a first attempt.
 */

/** @typedef {{spans: Span[], start: number, end: number, idleSeconds: number | null}} SpanGroup */

// A longer idle period starts a new axis, or it would shrink every bar to a pixel.
const MAX_IDLE_SECONDS = 5;
const MAX_OPEN_AXIS_SECONDS = 5;
const MAX_RETRY_DELAY_SECONDS = 120;
// After a timeout, the retry may arrive before the mock notices the disconnect.
const DISCONNECT_TOLERANCE_SECONDS = 0.05;

/**
 * @param {RequestSummary[]} requests Oldest first.
 * @param {Account[]} accounts Those with open requests.
 */
export function buildSpanGroups(requests, accounts) {
  const queuedRequests = findQueuedRequests(requests, accounts);
  /** @type {SpanGroup[]} */
  const groups = [];
  /** @type {Map<string, Span[]>} The failed attempts that have not been retried, by account and body. */
  const failuresByKey = new Map();
  let busyUntil = 0;
  for (const request of requests) {
    const start = parseTimestamp(request.time);
    const end = start + (request.seconds ?? getAgeSeconds(request, accounts));
    const queueSeconds = queuedRequests.has(request) ? end - start : request.queue_seconds;
    const key = `${request.account} ${request.path} ${request.body_checksum}`;
    const failures = failuresByKey.get(key) ?? [];
    failuresByKey.set(key, failures);
    const index = failures.findLastIndex((span) => isInRetryWindow(start, span));
    const [failure] = index < 0 ? [] : failures.splice(index, 1);

    let group = groups.at(-1);
    // Accounts have separate clocks, so a later request may have an earlier time.
    const isOnEarlierClock = group !== undefined && start < group.start;
    if (isOnEarlierClock) busyUntil = 0;
    const idleSeconds = busyUntil && start >= busyUntil ? start - busyUntil : null;
    if (!group || isOnEarlierClock || (!failure && start - group.end > MAX_IDLE_SECONDS)) {
      group = { spans: [], start, end: start, idleSeconds };
      groups.push(group);
    }
    const gapSeconds = failure ? Math.max(0, start - failure.end) : idleSeconds;
    const span = { request, start, end, queueSeconds, gapSeconds, retryNumber: failure ? failure.retryNumber + 1 : 0 };
    group.spans.push(span);
    busyUntil = Math.max(busyUntil, end);
    // An open request may stay open indefinitely, so its bar is clipped instead of stretching the axis.
    group.end = Math.max(group.end, request.seconds === null ? Math.min(end, start + MAX_OPEN_AXIS_SECONDS) : end);
    if (request.end !== null && (request.end !== "finish" || request.fault)) failures.push(span);
  }
  return groups;
}

/**
 * Return the requests that still wait for a slot. A queue is FIFO, so they are the newest open ones of its balance.
 * @param {RequestSummary[]} requests Oldest first.
 * @param {Account[]} accounts
 */
function findQueuedRequests(requests, accounts) {
  const queuedRequests = accounts.flatMap(({ name, balances }) => {
    const openRequests = requests.filter(({ account, seconds }) => account === name && seconds === null);
    const requestsByBalance = Map.groupBy(
      openRequests,
      ({ scenario }) => balances.find(({ balance_of }) => balance_of === scenario) ?? balances[0],
    );
    return [...requestsByBalance].flatMap(([{ queued }, members]) => (queued ? members.slice(-queued) : []));
  });
  return new Set(queuedRequests);
}

/**
 * @param {RequestSummary} request Its time is on its account's clock.
 * @param {Account[]} accounts
 */
function getAgeSeconds({ time, account, first_byte_seconds }, accounts) {
  const clockOffset = accounts.find(({ name }) => name === account)?.clock_offset ?? 0;
  return Math.max(Date.now() / 1000 + clockOffset - parseTimestamp(time), first_byte_seconds ?? 0);
}

/**
 * @param {number} start
 * @param {Span} failure
 */
function isInRetryWindow(start, { request, end }) {
  const toleranceSeconds = request.end === "disconnect" ? DISCONNECT_TOLERANCE_SECONDS : 0;
  return start >= end - toleranceSeconds && start <= end + MAX_RETRY_DELAY_SECONDS;
}

/**
 * Unlike `Date.parse`, this keeps microseconds.
 * @param {string} isoTimestamp
 */
function parseTimestamp(isoTimestamp) {
  const [fraction = "0"] = /\.\d+/.exec(isoTimestamp) ?? [];
  return Math.floor(Date.parse(isoTimestamp) / 1000) + Number(fraction);
}
