// Account actions. Each resolves to a message, or to null if the user cancelled it.

/** @import { Message } from "./notifications.js" */
/** @import { Account, Balance } from "./types.js" */

import { formatAccount } from "./account-labels.js";
import { fetchJson, sendControlRequest } from "./api.js";
import { showDialog } from "./dialog.js";
import { createField, createInput } from "./dom.js";
import { FaultPicker } from "./faults.js";
import { formatUsd, UNLIMITED } from "./format.js";

const FLOOD_WINDOW_SECONDS = 60;
const LEDGER_DECIMALS = 12;
const AMOUNT_PATTERN = String.raw`\d+(\.\d*)?|\.\d+`;
const LIMIT_FIELDS = /** @type {const} */ ([
  { name: "quota", property: "daily_quota", label: "Daily quota in USD", pattern: AMOUNT_PATTERN },
  { name: "credit", property: "credit", label: "Credit in USD", pattern: AMOUNT_PATTERN },
  { name: "flood_limit", property: "flood_limit", label: "Requests a minute", pattern: String.raw`\d+` },
  { name: "parallel", property: "parallel", label: "Parallel requests", pattern: String.raw`[1-9]\d*` },
]);

const faultPicker = new FaultPicker("Choose a fault");
faultPicker.select.required = true;

/**
 * @param {Account} account
 * @param {Balance} balance
 */
function describeBalance({ name }, { balance_of }) {
  return balance_of ? `${formatAccount(name)} under ${balance_of}` : formatAccount(name);
}

/**
 * Return `text`, as a warning if the balance `balanceId`, or else the one in force, refuses requests even so.
 * @param {string} text
 * @param {Account} account The state after the action.
 * @param {string} [balanceId]
 * @returns {Message}
 */
function buildResultMessage(text, account, balanceId) {
  const balance = account.balances.find(({ id }) => id === balanceId);
  const reason = balance?.rejection_reason ?? account.rejection_reason;
  return reason ? { text: `${text} Requests are still refused. ${reason}`, variant: "warning" } : text;
}

/**
 * @param {Account} account
 * @param {Balance} balance
 * @param {object} body
 * @returns {Promise<Account>}
 */
async function patchBalance({ name }, { id }, body) {
  return (await sendControlRequest("PATCH", ["accounts", name], { query: { balance: id }, body })).json();
}

/**
 * @param {Account} account
 * @param {Balance} balance
 */
export async function topUpCredit(account, balance) {
  const amountInput = createInput({
    name: "amount",
    type: "number",
    min: 0,
    max: 1e9,
    step: "any",
    value: 5,
    required: true,
  });
  const values = await showDialog({
    title: `Top up ${describeBalance(account, balance)}`,
    text: `Adds to its credit of ${formatUsd(balance.credit)}.`,
    confirmLabel: "Top up",
    fields: [createField("Amount in USD", amountInput)],
  });
  if (!values) return null;
  /** @type {Account} Requests may have been charged while the dialog was open. */
  const { balances } = await fetchJson(["accounts", account.name], {});
  let { credit } = balances.find(({ id }) => id === balance.id) ?? balance;
  if (credit !== UNLIMITED) credit = Number((credit + Number(values.amount)).toFixed(LEDGER_DECIMALS));
  const text = `The credit of ${describeBalance(account, balance)} is now ${formatUsd(credit)}.`;
  return buildResultMessage(text, await patchBalance(account, balance, { credit }), balance.id);
}

/**
 * @param {Account} account
 * @param {Balance} balance
 */
export async function editLimits(account, balance) {
  const fields = LIMIT_FIELDS.map(({ name, property, label, pattern }) => {
    const attributes = { pattern: `${pattern}|${UNLIMITED}`, title: `A number, or ${UNLIMITED}`, required: true };
    const value = balance[property].toLocaleString("en-US", {
      useGrouping: false,
      maximumFractionDigits: LEDGER_DECIMALS,
    });
    return createField(label, createInput({ name, value, ...attributes }));
  });
  const values = await showDialog({
    title: `Edit ${describeBalance(account, balance)}`,
    text: `Each is a number or "${UNLIMITED}". A new quota also replaces what is left today.`,
    confirmLabel: "Save",
    fields,
  });
  if (!values) return null;
  // Sending an unchanged amount would undo the charges made since it was read.
  const changes = LIMIT_FIELDS.flatMap(({ name, property }) => {
    const value = values[name] === UNLIMITED ? UNLIMITED : Number(values[name]);
    return value === balance[property] ? [] : [[name, value]];
  });
  if (!changes.length) return null;
  const updatedAccount = await patchBalance(account, balance, Object.fromEntries(changes));
  return buildResultMessage(`Saved the limits of ${describeBalance(account, balance)}.`, updatedAccount, balance.id);
}

/**
 * @param {Account} account
 * @param {Balance} balance
 */
export async function emptyBalance(account, balance) {
  const description = describeBalance(account, balance);
  const text = "Sets its quota and its credit to 0, so that requests are refused until it is topped up or reset.";
  if (!(await showDialog({ title: `Empty ${description}?`, text, confirmLabel: "Empty" }))) return null;
  await patchBalance(account, balance, { quota: 0, credit: 0 });
  return `The balance of ${description} is empty.`;
}

/** @param {Account} account */
export async function injectFault({ name }) {
  const timesInput = createInput({ name: "times", type: "number", min: 1, max: 1e9, value: 1, required: true });
  const values = await showDialog({
    title: `Inject a fault for ${formatAccount(name)}`,
    text: "It applies to the account's next requests that pass the checks.",
    confirmLabel: "Inject",
    fields: [faultPicker.node, createField("Number of requests", timesInput)],
  });
  if (!values) return null;
  const body = { fault: values.fault, times: Number(values.times) };
  await sendControlRequest("POST", ["faults"], { query: { account: name }, body });
  return `The next request of ${formatAccount(name)} gets ${values.fault}.`;
}

/** @param {Account} account */
export async function withdrawFaults({ name }) {
  await sendControlRequest("DELETE", ["faults", "scheduled"], { query: { account: name } });
  return `Withdrew the faults of ${formatAccount(name)}.`;
}

/** @param {Account} account */
export async function skipMinute({ name }) {
  await sendControlRequest("POST", ["clock"], { query: { account: name }, body: { advance: FLOOD_WINDOW_SECONDS } });
  const text = `The clock of ${formatAccount(name)} advanced by a minute, which empties its flood window.`;
  return buildResultMessage(text, await fetchJson(["accounts", name], {}));
}

/** @param {Account} account */
export async function resetAccount({ name }) {
  const text = "Ends its open requests, resets its balances, counters and clock, and removes it from the journal.";
  if (!(await showDialog({ title: `Reset ${formatAccount(name)}?`, text, confirmLabel: "Reset" }))) return null;
  await sendControlRequest("POST", ["reset"], { query: { account: name } });
  return buildResultMessage(`${formatAccount(name)} has been reset.`, await fetchJson(["accounts", name], {}));
}

export async function resetServer() {
  const text = "Ends open requests, resets every account and clears the journal. Scenarios are kept.";
  if (!(await showDialog({ title: "Reset everything?", text, confirmLabel: "Reset" }))) return null;
  await sendControlRequest("POST", ["reset"]);
  return "Everything has been reset.";
}
