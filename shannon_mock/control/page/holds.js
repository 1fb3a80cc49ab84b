// Polls the held requests, and links to the oldest from every view.

/** @import { Hold } from "./types.js" */

import { fetchJson } from "./api.js";
import { getElement, setText } from "./dom.js";
import { formatCount } from "./format.js";
import { Poller } from "./poller.js";
import { buildUrl } from "./routes.js";
import { holdStore } from "./store.js";

const POLL_INTERVAL_MS = 700;

const link = getElement("held-link", HTMLAnchorElement);
const poller = new Poller(refreshHolds, POLL_INTERVAL_MS);

/** Poll immediately, and then periodically. */
export const startHoldPolling = () => poller.start();

/** @param {AbortSignal} signal */
async function refreshHolds(signal) {
  /** @type {{holds: Hold[]}} */
  const { holds } = await fetchJson(["holds"], { brief: true }, signal);
  link.hidden = !holds.length;
  if (holds.length) link.href = buildUrl("requests", { id: holds[0].request.id });
  setText(link, formatCount(holds.length, "held request"));
  holdStore.setValue(holds);
}
