// JSDoc types for the control API's responses. `/_mock/openapi.json` has the complete schemas.

/**
 * @typedef {"chat" | "responses" | "messages"} Api
 * @typedef {"open" | "complete" | "refused" | "mock_error" | "error" | "dropped" | "abandoned" | "reset"} Outcome
 * @typedef {"finish" | "truncated" | "error" | "close" | "abort" | "reset" | "disconnect" | "account_reset"} End
 * @typedef {number | "unlimited"} Limit
 * @typedef {Record<string, string>} HeaderMap
 */

/**
 * @typedef {object} BalanceFigures
 * @property {string | null} balance_of
 * @property {string | null} rejection_reason
 * @property {Limit} quota
 * @property {Limit} daily_quota
 * @property {Limit} credit
 * @property {number} spent
 * @property {number} reserved
 * @property {number} flood_used
 * @property {Limit} flood_limit
 * @property {Limit} parallel
 * @property {number} running
 * @property {number} queued
 */

/**
 * @typedef {object} AccountIdentity
 * @property {string} name
 * @property {string | null} key_hint
 * @property {string | null} scenario
 * @property {number} clock_offset
 */

/**
 * @typedef {BalanceFigures & {id: string}} Balance
 * @typedef {AccountIdentity & BalanceFigures & {balances: Balance[]}} Account
 * @typedef {{name: string, class: string, about: string}} Fault
 * @typedef {{account: string | null, fault: string, request: number | null, times: number | null}} ScheduledFault
 * @typedef {{name: string, namespace: string | null, description: string, schema: any, custom: boolean}} OfferedTool
 * @typedef {{id: string, name: string, request: RequestSummary}} Hold
 * @typedef {{name: string, about: string, source: string, errors: string[]}} ScenarioInfo
 * @typedef {{location: string, kind: string, summary: string, played: boolean, unplayed: boolean}} ScenarioEntry
 * @typedef {ScenarioInfo & {text: string | null, entries: ScenarioEntry[]}} ScenarioDetail
 */

/**
 * @typedef {object} ScenarioListing
 * @property {ScenarioInfo[]} scenarios
 * @property {string} default
 * @property {string[]} errors
 * @property {string[]} warnings
 * @property {Record<string, {played: number, total: number}>} counts
 */

/**
 * @typedef {object} RequestListing
 * @property {RequestSummary[]} requests
 * @property {Record<string, string>} key_hints
 * @property {number} cursor
 * @property {boolean} is_delta
 * @property {number} dropped
 */

/**
 * @typedef {object} RequestSummary
 * @property {string} id
 * @property {string} time
 * @property {string} method
 * @property {string} path
 * @property {Api | null} api
 * @property {string | null} account
 * @property {string | null} model
 * @property {boolean} stream
 * @property {string} prompt
 * @property {number | null} status
 * @property {Outcome} outcome
 * @property {string | null} check
 * @property {{type: string, message: string} | null} error
 * @property {string | null} scenario
 * @property {string | null} line
 * @property {{input: number, output: number, reasoning: number}} usage
 * @property {number} cost
 * @property {number | null} seconds
 * @property {number} sequence_number
 * @property {number} body_checksum
 * @property {number} queue_seconds
 * @property {number | null} first_byte_seconds
 * @property {End | null} end
 * @property {string | null} fault
 * @property {"script" | "forwarded" | "held" | "recording"} source
 * @property {number} note_count
 * @property {boolean} can_export
 */

/**
 * @typedef {RequestSummary & {checks: Record<string, boolean>, notes: string[]}} RequestOverview
 * @typedef {{role: string, text: string, name: string, id: string, source: string, is_error: boolean}} ConversationItem
 * @typedef {{name: string, arguments: string}} ToolCall
 * @typedef {{at: number, text: string}} Write
 */

/**
 * @typedef {object} RequestContent
 * @property {HeaderMap} headers
 * @property {unknown} request
 * @property {string} body
 * @property {string} query
 * @property {number} earlier_item_count
 * @property {ConversationItem[]} conversation
 * @property {{text: string, thinking: string, calls: ToolCall[], finish: string | null} | null} reply
 * @property {HeaderMap} response_headers
 * @property {Write[]} writes
 */

/** @typedef {RequestOverview & RequestContent} RequestRecord */

export {};
