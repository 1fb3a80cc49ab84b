// One account, with a row for each balance. Buttons are never rendered again, so they keep their focus.

/** @import { Action } from "./notifications.js" */
/** @import { Account, Balance, Limit, ScheduledFault } from "./types.js" */

import * as actions from "./account-actions.js";
import {
  createButton,
  createDescriptionList,
  createElement,
  createLink,
  queryElement,
  renderIfChanged,
  setAttributes,
  syncChildren,
} from "./dom.js";
import { formatCount, formatDuration, formatInteger, formatUsd, UNLIMITED } from "./format.js";
import { createBadge } from "./outcome.js";
import { buildUrl } from "./routes.js";

/** @typedef {(action: Action) => void} ActionRunner */

/** @type {WeakMap<HTMLElement, Account>} */
const accountByCard = new WeakMap();
/** @type {WeakMap<HTMLElement, Balance>} */
const balanceByRow = new WeakMap();

/**
 * @param {Account} account
 * @param {ActionRunner} runAction
 */
export function createCard(account, runAction) {
  /** @type {(selector: string, label: string, action: (account: Account) => ReturnType<Action>) => HTMLElement} */
  const createActionButton = (selector, label, action) =>
    createButton(selector, label, () => runAction(() => action(accountByCard.get(card) ?? account)));
  const buttons = createElement(
    "div.actions",
    createLink(buildUrl("timeline", { account: account.name }), "Timeline"),
    createActionButton("button.withdraw", "Withdraw faults", actions.withdrawFaults),
    createActionButton("button", "Inject a fault", actions.injectFault),
    createActionButton("button", "Skip a minute", actions.skipMinute),
    createActionButton("button", "Reset", actions.resetAccount),
  );
  const heading = createElement("h3", createLink(buildUrl("requests", { account: account.name }), account.name));
  const card = createElement(
    "li.card",
    createElement(
      "div.card-head",
      heading,
      createElement("div.tags"),
      setAttributes(buttons, { role: "group", "aria-label": account.name }),
    ),
    createElement("div.account-rejection"),
    createElement("div.balances"),
  );
  return card;
}

/**
 * @param {HTMLElement} card
 * @param {Account} account
 * @param {ScheduledFault[]} scheduledFaults Those of all accounts.
 * @param {ActionRunner} runAction
 */
export function updateCard(card, account, scheduledFaults, runAction) {
  accountByCard.set(card, account);
  const faults = scheduledFaults.filter((fault) => [null, account.name].includes(fault.account));
  renderIfChanged(queryElement(card, ".tags"), { account, faults }, renderTags);
  queryElement(card, ".withdraw").hidden = !faults.some((fault) => fault.account);
  renderIfChanged(queryElement(card, ".account-rejection"), account.rejection_reason, renderRejection);
  syncChildren(queryElement(card, ".balances"), account.balances, {
    getKey: ({ id }) => id,
    create: (balance) => createBalanceRow(account, balance, runAction),
    update: (row, balance) => updateBalanceRow(row, account, balance),
  });
}

/** @param {{account: Account, faults: ScheduledFault[]}} state */
function renderTags({ account, faults }) {
  return [
    account.key_hint && createElement("span", "key ", createElement("code", account.key_hint)),
    account.scenario && createElement("span", `plays ${account.scenario}`),
    account.clock_offset > 0 && createElement("span", `clock ${formatDuration(account.clock_offset)} ahead`),
    ...faults.map((fault) => createBadge("danger", describeScheduledFault(fault))),
  ];
}

/** @param {ScheduledFault} scheduledFault */
function describeScheduledFault({ fault, request, times }) {
  const count = times === null ? "every request" : formatCount(times, "request");
  if (request !== null) return `${fault}: ${count} from number ${request}`;
  if (times === 1) return `${fault}: next request`;
  return times === null ? `${fault}: ${count}` : `${fault}: next ${count}`;
}

/** @param {string | null} reason */
function renderRejection(reason) {
  return reason && createElement("p.callout.danger", createElement("strong", "Requests are refused. "), reason);
}

/**
 * @param {Account} account
 * @param {Balance} balance
 * @param {ActionRunner} runAction
 */
function createBalanceRow(account, balance, runAction) {
  /** @type {(selector: string, label: string, action: (account: Account, balance: Balance) => ReturnType<Action>) => HTMLElement} */
  const createActionButton = (selector, label, action) =>
    createButton(selector, label, () => runAction(() => action(account, balanceByRow.get(row) ?? balance)));
  const row = createElement(
    "div.balance",
    createElement("div.balance-name"),
    createElement("div.balance-metrics"),
    createElement(
      "div.actions",
      createActionButton("button.top-up", "Top up", actions.topUpCredit),
      createActionButton("button", "Edit", actions.editLimits),
      createActionButton("button", "Empty", actions.emptyBalance),
    ),
  );
  return setAttributes(row, { role: "group", "aria-label": getBalanceName(balance) });
}

/** @param {Balance} balance */
function getBalanceName({ balance_of }) {
  return balance_of ? `Balance under ${balance_of}` : "Own balance";
}

/**
 * @param {HTMLElement} row
 * @param {Account} account
 * @param {Balance} balance
 */
function updateBalanceRow(row, account, balance) {
  balanceByRow.set(row, balance);
  const isInForce = balance.balance_of === account.balance_of;
  renderIfChanged(queryElement(row, ".balance-name"), isInForce && account.balances.length > 1, (isMarked) => [
    getBalanceName(balance),
    isMarked && createBadge("pending", "in force"),
  ]);
  // The card's head has the reason of the balance in force.
  const reason = isInForce ? null : balance.rejection_reason;
  renderIfChanged(queryElement(row, ".balance-metrics"), { balance, reason }, () => [
    renderMetrics(balance),
    reason && createElement("small.danger", reason),
  ]);
  row.classList.toggle("rate-limited", balance.flood_limit !== UNLIMITED && balance.flood_used >= balance.flood_limit);
  queryElement(row, ".top-up").hidden = balance.credit === UNLIMITED;
}

/** @param {Balance} balance */
function renderMetrics(balance) {
  const { quota, daily_quota, reserved, running, queued } = balance;
  const reservedLabel = reserved > 0 && createElement("small", `${formatUsd(reserved)} reserved`);
  const queuedLabel = queued > 0 && createElement("small", `${queued} queued`);
  return createDescriptionList("dl.properties", [
    ["Quota left today", daily_quota === 0 ? "none" : renderMeter("quota", quota, daily_quota, formatUsd)],
    ["Credit", formatUsd(balance.credit)],
    ["Spent", [formatUsd(balance.spent), reservedLabel]],
    ["Flood window", renderMeter("flood", balance.flood_used, balance.flood_limit, formatInteger)],
    ["Running", [`${running} of ${formatInteger(balance.parallel)}`, queuedLabel]],
  ]);
}

/**
 * @param {string} className
 * @param {Limit} value
 * @param {Limit} max
 * @param {(value: Limit) => string} formatValue
 */
function renderMeter(className, value, max, formatValue) {
  if (max === UNLIMITED) return UNLIMITED;
  // The bar duplicates the preceding text, so screen readers skip it.
  const bar = setAttributes(createElement(`progress.${className}`), { max, value, "aria-hidden": true });
  return [`${formatValue(value)} of ${formatValue(max)}`, bar];
}
