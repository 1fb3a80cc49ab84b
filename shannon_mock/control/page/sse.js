// Splits a stream of server-sent events into frames, independently of its write boundaries.

const LINE_ENDING = /\r\n|\r|\n/;
const FRAME_DELIMITER = /(?:\r\n|\r(?!\n)|\n){2}/g;
const MAX_DELIMITER_LENGTH = 4;

/** @param {string | null} contentType */
export function isEventStream(contentType) {
  return /event-stream/i.test(contentType ?? "");
}

export class FrameSplitter {
  /** @type {string[]} */
  #chunks = [];
  #tail = "";

  /**
   * Return the frames that `text` completes, verbatim.
   * @param {string} text
   */
  push(text) {
    // Only the tail is scanned again, so a large frame in small writes takes linear time.
    const buffer = this.#tail + text;
    const frames = [];
    let start = 0;
    for (const match of buffer.matchAll(FRAME_DELIMITER)) {
      const end = match.index + match[0].length;
      frames.push(this.#chunks.splice(0).join("") + buffer.slice(start, end));
      start = end;
    }
    const tailStart = Math.max(start, buffer.length - MAX_DELIMITER_LENGTH);
    this.#chunks.push(buffer.slice(start, tailStart));
    this.#tail = buffer.slice(tailStart);
    return frames;
  }

  /** The text after the last complete frame. */
  get remainder() {
    return this.#chunks.join("") + this.#tail;
  }
}

/**
 * Return the `event` and `data` fields of `frame`. A missing field is null.
 * @param {string} frame
 */
export function parseFrame(frame) {
  const lines = frame.split(LINE_ENDING);
  const dataLines = getFieldValues(lines, "data");
  return {
    event: getFieldValues(lines, "event").at(-1) ?? null,
    data: dataLines.length ? dataLines.join("\n") : null,
  };
}

/**
 * @param {string[]} lines
 * @param {string} fieldName
 */
function getFieldValues(lines, fieldName) {
  const prefix = `${fieldName}:`;
  return lines.filter((line) => line.startsWith(prefix)).map((line) => line.slice(prefix.length).replace(/^ /, ""));
}
