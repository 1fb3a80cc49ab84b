// The toast for the result of an action, and the banner for polling errors.

import { getElement, setText } from "./dom.js";

/**
 * @typedef {string | {text: string, variant: "warning" | "danger"}} Message
 * @typedef {() => Promise<Message | null>} Action
 */

const TOAST_DURATION_MS = 6000;
/** @type {Map<object, string>} */
const errorBySource = new Map();
let toastTimerId = 0;

/**
 * Run `action`, and show the message that it returns or throws.
 * @param {Action} action
 */
export async function runWithToast(action) {
  try {
    const message = await action();
    if (message) showToast(message);
  } catch (error) {
    showToast({ text: error instanceof Error ? error.message : String(error), variant: "danger" });
  }
}

/** @param {Message} message */
function showToast(message) {
  const { text, variant } = typeof message === "string" ? { text: message, variant: "" } : message;
  const toast = getElement("toast");
  toast.textContent = text;
  toast.dataset.variant = variant;
  clearTimeout(toastTimerId);
  toastTimerId = setTimeout(() => toast.replaceChildren(), TOAST_DURATION_MS);
}

/**
 * @param {object} source
 * @param {string | null} message Null clears the error of `source`.
 */
export function setBannerError(source, message) {
  if (message) errorBySource.set(source, message);
  else errorBySource.delete(source);
  const [firstMessage = ""] = errorBySource.values();
  setText(getElement("error-banner"), firstMessage);
}
