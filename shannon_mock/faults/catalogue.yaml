# The built-in faults. docs/faults.md describes the keys.
#
# An entry with `field_report: true` takes its about line, its modifiers and its ending from the built-in scenario
# of the same name. If the entry has a `reply`, those steps replace the scenario's sample content.

# valid: the same reply in another legal form.

split-utf8:
  class: valid
  about: Every byte is written apart. A correct client decodes UTF-8 across reads.
  reply: {wire: {split: 1}}
split-events:
  class: valid
  about: Writes end in the middle of lines and events. A correct client buffers until an event is complete.
  when: {stream: true}
  reply: {wire: {split: 97}}
crlf:
  class: valid
  about: Lines end in CRLF, and a write may end between the two. A correct client takes them as one line end.
  when: {stream: true}
  reply: {wire: {newline: crlf, split: 1}}
cr:
  class: valid
  about: Lines end in a lone CR, as SSE allows. A correct client ends a line there.
  when: {stream: true}
  reply: {wire: {newline: cr}}
crlf-and-no-space:
  class: valid
  field_report: true
  when: {stream: true}
  reply: {original: all}
multiline-data:
  class: valid
  about: The data of each event spans two data lines, as SSE allows. A correct client joins them.
  when: {stream: true}
  reply: {wire: {multiline: true}}
byte-order-mark:
  class: valid
  about: The stream starts with a byte order mark, as SSE allows. A correct client skips it.
  when: {stream: true}
  reply: [{raw: "\uFEFF"}, {original: all}]
keep-alive-comments:
  class: valid
  field_report: true
  when: {stream: true}
  reply: [{raw: ": keep-alive\n\n"}, {original: all}, {raw: ":\n\n: data: {}\n"}]
id-and-retry-fields:
  class: valid
  about: The stream has id, retry and unknown SSE fields. A correct client ignores them.
  when: {stream: true}
  reply: [{raw: "retry: 3000\nunknown: field\n"}, {original: all}, {wire: {ids: true}}]
empty-events:
  class: valid
  about: The stream has extra blank lines and an event with no data. A correct client dispatches neither.
  when: {stream: true}
  reply: [{raw: "\n\n"}, {original: all}, {raw: "\n\nevent: ping\n\n"}]
ping-events:
  class: valid
  about: Messages has ping events between the others. A correct client skips event types that it does not use.
  when: {api: messages, stream: true}
  reply: [{say: ""}, &ping {raw: "event: ping\ndata: {\"type\":\"ping\"}\n\n"}, {original: all}, *ping]
unknown-event:
  class: valid
  about: An event has a type that is new. A correct client skips it.
  when: {api: [messages, responses], stream: true}
  reply: [{original: all}, {raw: "event: new_event\ndata: {\"type\":\"new_event\"}\n\n"}]
unknown-field:
  class: valid
  about: The JSON has a new field, whose text resembles SSE syntax. A correct client ignores it.
  reply: {original: all}
  extra_field: {text: "data: [DONE] event: error"}
line-separator-in-json:
  class: valid
  field_report: true
  when: {stream: true}
  reply: {original: all}
  extra_field: {text: "One line\u2028and the next."}
event-above-64-kib:
  class: valid
  field_report: true
  reply: {original: all}
  extra_field: {text: "0123456789", repeat: 7000}
escaped-unicode:
  class: valid
  about: Non-ASCII text is sent as JSON escapes. A correct client uses a JSON parser.
  reply: {wire: {ascii: true}}
one-character-chunks:
  class: valid
  about: Each delta of text or arguments is one character. A correct client concatenates them unchanged.
  when: {stream: true}
  reply: {original: all, chunks: characters}
single-chunk:
  class: valid
  about: The whole text is one delta. A correct client does not rely on where deltas end.
  when: {stream: true, content: text}
  reply: {original: all, chunks: whole}
empty-deltas:
  class: valid
  about: Empty text deltas surround the text. A correct client does not take one for the end.
  when: {stream: true, content: text}
  reply: [{original: first-half}, {say: ["", ""]}, {original: second-half}]
thinking-first:
  class: valid
  about: Thinking (reasoning_content on Chat) precedes the answer. A correct client selects content by type.
  reply: [{think: Let me weigh this request before answering.}, {original: all}]

# transient: a later attempt can succeed.

rate-limit:
  class: transient
  about: A 429 with a Retry-After of 1 s. A correct client waits that long, and retries a bounded number of times.
  reply: {error: flood_limit, retry_after: 1s}
  chaos: {times: both}
long-rate-limit:
  class: transient
  about: A 429 with a Retry-After of 3 s. A correct client prefers that to its own shorter backoff.
  reply: {error: flood_limit, retry_after: 3s}
  chaos: {requests: one}
retry-after-date:
  class: transient
  about: A 429 whose Retry-After is an HTTP date in the past. A correct client parses or ignores it, and retries.
  reply: {error: flood_limit, retry_after: "Wed, 21 Oct 2015 07:28:00 GMT"}
  chaos: {requests: one}
unreadable-retry-after:
  class: transient
  field_report: true
  chaos: {requests: one}
overloaded:
  class: transient
  about: A 503 with no Retry-After. A correct client backs off, and retries a bounded number of times.
  reply: {error: overloaded}
  chaos: {times: both}
server-error:
  class: transient
  about: A 500. A correct client backs off and retries.
  reply: {error: server_error}
html-error-page:
  class: transient
  field_report: true
connection-reset:
  class: transient
  about: A TCP reset replaces the response. A correct client retries.
  reply: {drop: reset}
overload-after-200:
  class: transient
  field_report: true
  when: {stream: true}
error-mid-stream:
  class: transient
  about: An error frame follows half of the reply. A correct client discards that half, then retries or fails.
  when: {stream: true}
  reply: [{original: first-half}, {error: server_error}]

# permanent: the same request fails again.

bad-request:
  class: permanent
  about: A 400. A correct client reports it and does not retry.
  reply: {error: invalid_request}
context-length:
  class: permanent
  about: A 400 for an input that is too long. A correct client shortens the input or reports the error.
  reply: {error: context_length}
invalid-key:
  class: permanent
  about: A 401. A correct client reports it and does not retry.
  reply: {error: invalid_key}
invalid-field:
  class: permanent
  about: A 422. A correct client reports it and does not retry.
  reply: {error: invalid_field}
quota-exceeded:
  class: permanent
  about: An exhausted balance as a 429. A correct client tells it from a rate limit, and does not retry.
  reply: {error: quota_exceeded, status: 429}
quota-exceeded-402:
  class: permanent
  about: An exhausted balance as a 402. A correct client reports it and does not retry.
  reply: {error: quota_exceeded, status: 402}

# incomplete: part of the reply never arrives.

clean-end-mid-answer:
  class: incomplete
  field_report: true
  reply: {original: first-half}
closed-before-last-chunk:
  class: incomplete
  field_report: true
  reply: {original: first-half}
reset-mid-answer:
  class: incomplete
  about: A TCP reset follows half of the reply. A correct client discards that half, then retries or fails.
  reply: [{original: first-half}, {drop: reset}]
empty-body:
  class: incomplete
  about: A 200 with no body. A correct client retries or fails, and does not take it for an empty answer.
  reply: {drop: close}
arguments-cut-mid-json:
  class: incomplete
  field_report: true
  when: {content: call}
  reply: {original: first-half}
corrupt-event:
  class: incomplete
  about: A Chat event is invalid JSON, and its text is lost. A correct client does not skip it silently.
  when: {api: chat, stream: true, content: text}
  reply: [{original: first-half}, {raw: "data: {\"choices\":[{\"delta\":{\"conte\n\n"}]
stall-before-headers:
  class: incomplete
  about: The response never starts. A correct client has a timeout.
  reply: {wait: forever}
  chaos: {requests: one}
stall-mid-answer:
  class: incomplete
  about: Half of the reply, then silence on an open socket. A correct client has an idle timeout.
  when: {stream: true}
  reply: [{original: first-half}, {wait: forever}]
  chaos: {requests: one}
silence-after-reasoning:
  class: incomplete
  field_report: true
  when: {stream: true}
  chaos: {requests: none}

# nonstandard: bugs of compatible servers.

error-in-empty-chunk:
  class: nonstandard
  field_report: true
  when: {api: chat, stream: true}
  reply: {original: first-half}
error-with-nested-fields:
  class: nonstandard
  field_report: true
  when: {api: responses, stream: true}
json-without-choices:
  class: nonstandard
  field_report: true
  when: {api: chat, stream: false}
stream-not-asked-for:
  class: nonstandard
  field_report: true
  when: {stream: false}
  reply: {original: all}
json-instead-of-stream:
  class: nonstandard
  about: One JSON body answers a request for a stream. A correct client reads it or fails, and never shows nothing.
  when: {stream: true}
  reply: {wire: {stream: false}}
thinking-delta-in-text-block:
  class: nonstandard
  field_report: true
  when: {api: messages, stream: true, content: text}
  reply: [{say: ["", ""]}, {original: answer}]
healthy-stream-for-minutes:
  class: nonstandard
  field_report: true
  when: {stream: true}
  reply: [{original: all}, {raw: ": keep-alive\n\n", repeat: 721, interval: 1s}]
  chaos: {requests: none}
tool-deltas-without-index:
  class: nonstandard
  field_report: true
  when: {api: chat, stream: true, content: call}
  reply: {original: all, chunks: characters}
empty-tool-arguments:
  class: nonstandard
  field_report: true
  reply: {original: all, args: empty}
chunk-without-choices:
  class: nonstandard
  about: A Chat chunk has an empty choices list. A correct client skips it.
  when: {api: chat, stream: true}
  reply:
    - original: all
    - raw: |+
        data: {"id":"chatcmpl-0","object":"chat.completion.chunk","created":0,"model":"","choices":[]}

null-fields:
  class: nonstandard
  about: Chat deltas hold null for the fields that they do not use. A correct client treats null as absent.
  when: {api: chat, stream: true}
  reply:
    patch:
      - {event: role, set: {choices.0.delta.content: null}}
      - {event: text, set: {choices.0.delta.tool_calls: null, usage: null}}
      - {event: tool_call, set: {choices.0.delta.content: null, usage: null}}
usage-on-every-chunk:
  class: nonstandard
  about: Every Chat chunk has usage. A correct client still reads its delta, and keeps only the last usage.
  when: {api: chat, stream: true}
  reply:
    patch:
      - {event: text, set: &usage {usage: {prompt_tokens: 1, completion_tokens: 1, total_tokens: 2}}}
      - {event: tool_call, set: *usage}
missing-usage:
  class: nonstandard
  about: A Chat reply has no usage. A correct client still returns the answer.
  when: {api: chat}
  reply:
    patch:
      - {event: finish, delete: usage}
      - {event: body, delete: usage}
  chaos: {compare: text}
missing-done:
  class: nonstandard
  about: A Chat stream ends after its finish reason, with no [DONE]. A correct client ends with the body.
  when: {api: chat, stream: true}
  reply: {omit: done}
calls-with-finish-stop:
  class: nonstandard
  about: A Chat reply with tool calls has the finish reason stop. A correct client still runs them.
  when: {api: chat, content: call}
  reply: {finish: stop}

# model: the transport is fine, and the model misbehaves.

unknown-tool:
  class: model
  about: The model calls a tool that was not offered. A correct client returns an error result or fails cleanly.
  reply: {original: all, name: no_such_tool}
arguments-trailing-comma:
  class: model
  about: Tool arguments are invalid JSON, with a trailing comma. A correct client catches the parse error.
  reply: {original: all, args: trailing-comma}
arguments-single-quotes:
  class: model
  about: Tool arguments are invalid JSON, with single quotes. A correct client catches the parse error.
  reply: {original: all, args: single-quotes}
arguments-not-object:
  class: model
  about: Tool arguments are a JSON array. A correct client validates them before it runs the tool.
  reply: {original: all, args: not-object}
arguments-missing-required:
  class: model
  about: A required argument is missing. A correct client validates them before it runs the tool.
  reply: {original: all, args: missing-required}
arguments-wrong-type:
  class: model
  about: An argument has the wrong type. A correct client validates them before it runs the tool.
  reply: {original: all, args: wrong-type}
arguments-extra-property:
  class: model
  about: There is an argument that the schema does not have. A correct client ignores or refuses it.
  reply: {original: all, args: extra-property}
arguments-enum-mismatch:
  class: model
  about: An argument is not in its enum. A correct client validates them before it runs the tool.
  reply: {original: all, args: enum-mismatch}
parallel-calls:
  class: model
  about: The model makes each tool call twice in one reply. A correct client returns a result for every call.
  reply: [{original: all}, {original: calls}]
  breaks_reply: false
duplicate-call-id:
  class: model
  about: Two tool calls have the same id. A correct client answers them or fails cleanly, and never waits.
  reply: [{original: all, id: call_duplicate}, {original: calls, id: call_duplicate}]
  breaks_reply: false
text-before-calls:
  class: model
  about: Text precedes the tool calls. A correct client does not take it for the final answer.
  when: {content: call}
  reply: [{say: One moment.}, {original: answer}]
  breaks_reply: false
repeated-call:
  class: model
  about: The model answers each tool result with the same call again. A correct client limits its turns.
  reply: {original: previous-call}
  chaos: {times: always}
empty-reply:
  class: model
  about: The reply has no content. A correct client reports that no answer came.
  reply: [{say: ""}, {finish: stop}]
reasoning-only:
  class: model
  about: The reply has thinking and nothing else. A correct client does not show that as the answer.
  reply: [{think: The answer seems obvious.}, {finish: stop}]
reasoning-uses-whole-budget:
  class: model
  field_report: true
token-limit:
  class: model
  about: The text stops halfway, with finish reason length. A correct client says that it is truncated.
  when: {content: text}
  reply: [{original: first-half}, {finish: length}]
content-filter:
  class: model
  about: A content filter ends the reply halfway. A correct client says that it was filtered.
  when: {content: text}
  reply: [{original: first-half}, {finish: content_filter}]
refusal:
  class: model
  about: The model refuses in prose. A correct client does not assume the tool call or JSON that it asked for.
  reply: I cannot help with that request.
