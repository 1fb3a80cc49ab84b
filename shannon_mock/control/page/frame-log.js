// A record's response as decoded frames, each with the time of the write that completed it.

/** @import { Delta } from "./decoder.js" */
/** @import { Api, RequestRecord } from "./types.js" */

import { decodeBody, StreamDecoder } from "./decoder.js";
import { FrameSplitter, isEventStream } from "./sse.js";

/**
 * @typedef {object} Frame
 * @property {number} elapsedSeconds
 * @property {string} text
 * @property {string} name The event name; "unfinished" or "body" if `text` is not a complete server-sent event.
 * @property {Delta[]} deltas
 */

export class FrameLog {
  /** @type {Frame[]} */
  frames = [];
  #splitter = new FrameSplitter();
  #writeCount = 0;
  #isComplete = false;
  #decoder;

  /** @param {Api | null} api */
  constructor(api) {
    this.#decoder = new StreamDecoder(api);
  }

  /**
   * Append the new frames of `record`, and return them.
   * @param {RequestRecord} record
   */
  update({ api, stream, writes, outcome, response_headers }) {
    if (this.#isComplete) return [];
    const previousCount = this.frames.length;
    this.#isComplete = outcome !== "open";
    // A scenario may remove this header.
    const contentType = response_headers["content-type"];
    const isStream = contentType ? isEventStream(contentType) : stream;
    if (isStream) {
      for (const write of writes.slice(this.#writeCount)) {
        for (const text of this.#splitter.push(write.text)) {
          this.frames.push({ elapsedSeconds: write.at, text, ...this.#decoder.decodeFrame(text) });
        }
      }
      this.#writeCount = writes.length;
    }
    const lastWrite = writes.at(-1);
    if (this.#isComplete && lastWrite) {
      const text = isStream ? this.#splitter.remainder : writes.map((write) => write.text).join("");
      const name = isStream ? "unfinished" : "body";
      if (text.trim()) this.frames.push({ elapsedSeconds: lastWrite.at, text, name, deltas: decodeBody(api, text) });
    }
    return this.frames.slice(previousCount);
  }
}
