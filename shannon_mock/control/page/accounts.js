// The accounts view. Its search text may be an API key, so it is not kept in the URL.

/** @import { Action } from "./notifications.js" */
/** @import { Account } from "./types.js" */

import { resetServer } from "./account-actions.js";
import { createCard, updateCard } from "./account-card.js";
import { rememberKeyHints } from "./account-labels.js";
import { fetchJson } from "./api.js";
import { addDebouncedInputListener, getChildren, getElement, setText, syncChildren } from "./dom.js";
import { formatInteger } from "./format.js";
import { runWithToast } from "./notifications.js";
import { Poller } from "./poller.js";

const MAX_VISIBLE_ACCOUNTS = 50;

const list = getElement("account-list");
const searchInput = getElement("find-account", HTMLInputElement);
const poller = new Poller(refreshAccounts);
/** @type {string | null} */
let previousSearchText = null;

export const showView = () => poller.start();
export const leaveView = () => poller.stop();

/** @param {AbortSignal} signal */
async function refreshAccounts(signal) {
  const searchText = searchInput.value.trim();
  const [{ accounts, total }, { scheduled }] = await Promise.all([
    fetchJson(["accounts"], { contains: searchText, limit: MAX_VISIBLE_ACCOUNTS }, signal),
    fetchJson(["faults", "scheduled"], {}, signal),
  ]);
  const isFrozen = total > MAX_VISIBLE_ACCOUNTS && searchText === previousSearchText && isListInUse();
  /** @type {Account[]} */
  const visibleAccounts = isFrozen ? await getRenderedAccounts(accounts, signal) : accounts;
  previousSearchText = searchText;
  rememberKeyHints(visibleAccounts.map(({ name, key_hint }) => [name, key_hint]));
  visibleAccounts.sort((left, right) => left.name.localeCompare(right.name));
  syncChildren(list, visibleAccounts, {
    getKey: ({ name }) => name,
    create: (account) => createCard(account, runAction),
    update: (card, account) => updateCard(card, account, scheduled, runAction),
  });
  setText(getElement("accounts-note"), getFooterText(total, searchText));
}

function isListInUse() {
  return list.matches(":hover, :focus-within") || getElement("dialog", HTMLDialogElement).open;
}

/**
 * Return the current state of the rendered accounts, so that newer ones do not displace a button in use.
 * @param {Account[]} latestAccounts
 * @param {AbortSignal} signal
 */
async function getRenderedAccounts(latestAccounts, signal) {
  const names = new Set(getChildren(list).map((card) => card.dataset.key));
  const isRendered = (/** @type {Account} */ { name }) => names.has(name);
  const accounts = latestAccounts.filter(isRendered);
  if (accounts.length === names.size) return accounts;
  return (await fetchJson(["accounts"], {}, signal)).accounts.filter(isRendered);
}

/**
 * @param {number} matchCount
 * @param {string} searchText
 */
function getFooterText(matchCount, searchText) {
  if (matchCount > MAX_VISIBLE_ACCOUNTS) {
    return `These are ${MAX_VISIBLE_ACCOUNTS} of ${formatInteger(matchCount)}. Search by name or key to find any other.`;
  }
  if (matchCount) return "";
  return searchText ? "No account has this name or key." : "No accounts yet. Each key gets one with its first request.";
}

/** @param {Action} action */
async function runAction(action) {
  await runWithToast(action);
  refreshIfVisible();
}

function refreshIfVisible() {
  if (!getElement("view-accounts").hidden) poller.start();
}

addDebouncedInputListener(searchInput, refreshIfVisible);
getElement("reset-all").onclick = () => runAction(resetServer);
