// A combobox for the route's `account`. It searches on the server, and puts only names in the URL, never keys.

/** @import { Account } from "./types.js" */

import { formatAccount, rememberKeyHints } from "./account-labels.js";
import { fetchJson } from "./api.js";
import { createElement, getChildren, setAttributes, setChildren } from "./dom.js";
import { formatInteger } from "./format.js";
import { updateRoute } from "./routes.js";

const MAX_OPTIONS = 30;
const PLACEHOLDER = "All accounts";

export class AccountPicker {
  #input = document.createElement("input");
  #options = createElement("div");
  #footer = createElement("p.help");
  #popup = createElement("div.popup", this.#options, this.#footer);
  #selectedName = "";
  #activeIndex = 0;
  #abortController = new AbortController();
  #pendingSearch = Promise.resolve();

  /** @param {HTMLElement} container */
  constructor(container) {
    const input = this.#input;
    const listId = `${container.id}-options`;
    setAttributes(this.#options, { id: listId, role: "listbox", "aria-label": "Matching accounts" });
    setAttributes(input, { role: "combobox", "aria-label": "Filter by account", "aria-controls": listId });
    Object.assign(input, { autocomplete: "off", spellcheck: false });
    input.onclick = () => this.#popup.hidden && this.#openAll();
    input.onfocus = () => input.select();
    input.oninput = () => this.#open(input.value.trim());
    input.onblur = () => this.#close();
    input.onkeydown = (event) => this.#handleKey(event);
    // Keeps the focus in the input.
    this.#popup.onmousedown = (event) => event.preventDefault();
    container.append(input, this.#popup);
    this.#close();
  }

  /** @param {string} name */
  setValue(name) {
    this.#selectedName = name;
    if (this.#popup.hidden) this.#close();
  }

  #openAll() {
    this.#input.value = "";
    this.#open("");
  }

  /** @param {string} searchText */
  #open(searchText) {
    this.#abortController.abort();
    this.#abortController = new AbortController();
    const { signal } = this.#abortController;
    this.#popup.hidden = false;
    Object.assign(this.#input, { ariaExpanded: "true", placeholder: "Name or key" });
    this.#pendingSearch = this.#renderMatches(searchText, signal).catch((error) => {
      if (!signal.aborted) this.#footer.textContent = error.message;
    });
  }

  #close() {
    this.#abortController.abort();
    this.#popup.hidden = true;
    this.#options.replaceChildren();
    const value = this.#selectedName && formatAccount(this.#selectedName);
    Object.assign(this.#input, { ariaExpanded: "false", placeholder: PLACEHOLDER, value });
    this.#input.removeAttribute("aria-activedescendant");
  }

  /**
   * @param {string} searchText
   * @param {AbortSignal} signal
   */
  async #renderMatches(searchText, signal) {
    /** @type {{accounts: Account[], total: number}} */
    const { accounts, total } = await fetchJson(["accounts"], { contains: searchText, limit: MAX_OPTIONS }, signal);
    rememberKeyHints(accounts.map(({ name, key_hint }) => [name, key_hint]));
    const names = accounts.map(({ name }) => name).reverse();
    const options = (searchText ? names : ["", ...names]).map((name, index) => {
      const option = createElement("div", name ? formatAccount(name) : PLACEHOLDER);
      option.onclick = () => this.#chooseAccount(name);
      return setAttributes(option, { id: `${this.#options.id}-${index}`, role: "option" });
    });
    setChildren(this.#options, options);
    const overflowMessage = total > MAX_OPTIONS ? `${formatInteger(total)} accounts. Type a name or a key.` : "";
    this.#footer.textContent = options.length ? overflowMessage : "No account has this name or key.";
    this.#setActiveIndex(0);
  }

  /** @param {string} account */
  #chooseAccount(account) {
    this.#selectedName = account;
    this.#close();
    this.#input.select();
    updateRoute({ account, id: "" });
  }

  /** @param {number} index */
  #setActiveIndex(index) {
    const options = getChildren(this.#options);
    this.#activeIndex = Math.max(0, Math.min(index, options.length - 1));
    const activeOption = options[this.#activeIndex];
    for (const option of options) option.ariaSelected = String(option === activeOption);
    this.#input.setAttribute("aria-activedescendant", activeOption?.id ?? "");
    activeOption?.scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  async #handleKey(event) {
    if (event.key === "Escape") this.#close();
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      if (this.#popup.hidden) this.#openAll();
      else this.#setActiveIndex(this.#activeIndex + (event.key === "ArrowDown" ? 1 : -1));
    }
    if (event.key === "Enter") {
      await this.#pendingSearch;
      getChildren(this.#options)[this.#activeIndex]?.click();
    }
  }
}
