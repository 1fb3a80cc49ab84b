// The modal dialog that confirms an action, and collects its values.

import { getElement, setChildren } from "./dom.js";

const dialog = getElement("dialog", HTMLDialogElement);
const form = getElement("dialog-form", HTMLFormElement);

/**
 * @param {{title: string, text: string, confirmLabel: string, fields?: HTMLElement[]}} options
 * @returns {Promise<Record<string, string> | null>} The values of `fields` by name, or null if the user cancels.
 */
export function showDialog({ title, text, confirmLabel, fields = [] }) {
  getElement("dialog-title").textContent = title;
  getElement("dialog-text").textContent = text;
  getElement("dialog-confirm").textContent = confirmLabel;
  setChildren(getElement("dialog-fields"), fields);
  dialog.showModal();
  if (document.activeElement instanceof HTMLInputElement) document.activeElement.select();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      resolve(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)])));
      dialog.close();
    };
    // `close` is dispatched asynchronously, when the dialog may already have been reopened.
    dialog.onclose = () => {
      if (!dialog.open) resolve(null);
    };
  });
}

getElement("dialog-cancel").onclick = () => dialog.close();
