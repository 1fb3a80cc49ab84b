// Paginated text. Laying out megabytes at once would freeze the page.

import { createButton, createElement } from "./dom.js";
import { formatCount } from "./format.js";

const PAGE_LENGTH = 100_000;

export class LongText {
  #text = "";
  #textNode = new Text();
  #maxLength;
  #body = createElement("div.text", this.#textNode);
  #moreButton = createButton("button.more", "", () => this.#showMore());
  node = createElement("div", this.#body, this.#moreButton);

  constructor(text = "", initialLength = 2000) {
    this.#maxLength = initialLength;
    this.#body.tabIndex = -1;
    this.append(text);
  }

  /** @param {string} text */
  append(text) {
    this.#text += text;
    const start = this.#textNode.length;
    const end = Math.min(this.#maxLength, this.#text.length);
    if (end > start) this.#textNode.appendData(this.#text.slice(start, end));
    this.#moreButton.hidden = end === this.#text.length;
    this.#moreButton.textContent = `Show more (${formatCount(this.#text.length - end, "character")} left)`;
  }

  #showMore() {
    this.#maxLength += PAGE_LENGTH;
    this.append("");
    if (this.#moreButton.hidden) this.#body.focus({ preventScroll: true });
  }
}

/**
 * @param {string} text
 * @param {number} [initialLength]
 */
export function createLongText(text, initialLength) {
  return new LongText(text, initialLength).node;
}
