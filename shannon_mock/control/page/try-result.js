// The final status of a tried request, from what the browser observed and from the journal's record.

/** @import { Variant } from "./outcome.js" */
/** @import { RequestRecord } from "./types.js" */

import { describeEnd } from "./outcome.js";

/**
 * @typedef {{variant: Variant, status?: number | string | null, message: string}} RequestState
 * @typedef {object} Observation
 * @property {Response | null} response Null if no headers arrived.
 * @property {"complete" | "incomplete" | "broken"} ending
 * @property {boolean} hasError Whether the body had an error object.
 */

/**
 * @param {Observation} observation
 * @param {RequestRecord | null} record
 * @returns {RequestState}
 */
export function getFinalState({ response, ending, hasError }, record) {
  // A browser discards the headers if a reset follows them closely.
  const status = response?.status ?? record?.status;
  if (ending === "broken" || !response) {
    const stage = status ? "reply ended" : "headers came";
    return { variant: "danger", status, message: `The connection broke before the ${stage}` };
  }
  if (response.type === "opaqueredirect") {
    return { variant: "warning", status: "3xx", message: "A redirect, which this page does not follow" };
  }
  if (!response.ok) {
    const retryAfter = response.headers.get("retry-after");
    return { variant: "danger", status, message: retryAfter ? `Failed, with Retry-After: ${retryAfter}` : "Failed" };
  }
  if (hasError) return { variant: "danger", status, message: "Failed after the headers" };
  const warning = findWarning(ending, record);
  return warning
    ? { variant: "warning", status, message: warning }
    : { variant: "success", status, message: "Complete" };
}

/**
 * @param {Observation["ending"]} ending
 * @param {RequestRecord | null} record
 */
function findWarning(ending, record) {
  if (ending === "incomplete") {
    return record?.stream ? "The stream ended without its closing event" : "The body is not a complete JSON reply";
  }
  if (record?.end && record.end !== "finish") return describeEnd(record.end);
  return record?.reply?.finish === "content_filter" ? "A content filter ended the reply." : null;
}
