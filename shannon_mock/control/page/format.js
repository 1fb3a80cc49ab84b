// Number, currency and time formatting.

/** @import { Limit } from "./types.js" */

const INTEGER_FORMAT = new Intl.NumberFormat("en-US");
const USD_FORMAT = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD", maximumFractionDigits: 6 });
const TIME_FORMAT = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

export const UNLIMITED = "unlimited";

/** @param {Limit} value */
export function formatInteger(value) {
  return value === UNLIMITED ? value : INTEGER_FORMAT.format(value);
}

/** @param {Limit} amount */
export function formatUsd(amount) {
  return amount === UNLIMITED ? amount : USD_FORMAT.format(amount);
}

/**
 * @param {number} count
 * @param {string} noun In the singular.
 */
export function formatCount(count, noun) {
  return `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} isoTimestamp */
export function formatTime(isoTimestamp) {
  return TIME_FORMAT.format(new Date(isoTimestamp));
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds < 0.01) return `${(seconds * 1000).toFixed(1)} ms`;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(2)} s`;
  if (seconds < 7200) return `${Number((seconds / 60).toFixed(1))} min`;
  return `${Number((seconds / 3600).toFixed(1))} h`;
}
