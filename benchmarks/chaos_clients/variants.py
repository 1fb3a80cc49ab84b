"""Single-bug variants of the correct clients in this directory. Each replaces one piece of a client's source."""

from pathlib import Path
from typing import NamedTuple

CHAT = "chat_client.py"
MESSAGES = "messages_client.py"
RESPONSES = "responses_client.mjs"
CLIENTS = (CHAT, MESSAGES, RESPONSES)


class Variant(NamedTuple):
    name: str
    client: str
    correct_code: str
    buggy_code: str


#: Written together with the catalogue.
FIRST_SET = [
    Variant("decodes-each-read", CHAT, "decoder.decode(data)", 'data.decode("utf-8-sig", "replace")'),
    Variant("node-decodes-each-read", RESPONSES, "bytes, { stream: true }", "bytes"),
    Variant("drops-partial-line", RESPONSES, "buffer = lines.pop();", 'lines.pop(); buffer = "";'),
    Variant("splits-only-at-lf", CHAT, r'r"\r\n|\n|\r(?!\Z)"', r'"\n"'),
    Variant("splits-at-unicode-line-ends", CHAT, r"|\r(?!\Z)", r"|\u2028|\r(?!\Z)"),
    Variant("requires-space-after-colon", CHAT, 'startswith("data:")', 'startswith("data: ")'),
    Variant(
        "parses-comments",
        RESPONSES,
        'else if (line.startsWith("data:"))',
        'else if (!line.startsWith("event:"))',
    ),
    Variant("overwrites-arguments", CHAT, '["arguments"] +=', '["arguments"] ='),
    Variant(
        "reads-first-block-only",
        MESSAGES,
        'for block in message["content"] if block["type"] == "text")',
        'for block in [{"text": "", **message["content"][0]}])',
    ),
    Variant("accepts-missing-finish", CHAT, "if finish_reason is None:", "if False:"),
    Variant(
        "ignores-error-event",
        MESSAGES,
        'raise RequestError(event["error"]["message"], is_retryable=True)',
        'return {**message, "stop_reason": "end_turn"}',
    ),
    Variant("ignores-retry-after", CHAT, "error.retry_after or 0.1", "0.1"),
    Variant("retries-every-status", RESPONSES, "response.status === 429 || response.status >= 500", "true"),
    Variant("retries-without-limit", CHAT, "attempt += 1", "attempt = 1"),
    Variant("has-no-timeout", MESSAGES, "request, timeout=2", "request"),
    Variant("answers-first-call-only", MESSAGES, "for call in calls]", "for call in calls[:1]]"),
]
#: Written after the catalogue was finished.
SECOND_SET = [
    Variant("prints-null-content", CHAT, 'delta.get("content") or ""', 'str(delta.get("content", ""))'),
    Variant(
        "skips-repeated-delta",
        CHAT,
        'text += delta.get("content") or ""',
        'text += "" if text.endswith(delta.get("content") or "") else delta["content"]',
    ),
    Variant("finds-done-by-substring", CHAT, 'data == "[DONE]"', '"[DONE]" in data'),
    Variant(
        "stops-at-empty-delta",
        CHAT,
        'delta = choice["delta"]',
        'delta = choice["delta"]\n'
        '            if delta == {"content": ""}:\n                return {"content": text, "tool_calls": []}',
    ),
    Variant(
        "mixes-reasoning-into-text",
        CHAT,
        'delta.get("content") or ""',
        'delta.get("content") or delta.get("reasoning_content") or ""',
    ),
    Variant("merges-parallel-calls", CHAT, 'part.get("index", len(calls) - ("id" not in part))', "0"),
    Variant(
        "repeats-message-on-retry",
        CHAT,
        "attempt += 1",
        "attempt += 1\n            messages.append(messages[-1])",
    ),
    Variant(
        "exits-0-on-error", CHAT, 'sys.exit(f"Failed: {error}")', 'print(f"Failed: {error}", file=sys.stderr)'
    ),
    Variant("assumes-numeric-retry-after", MESSAGES, "except ValueError:", "except KeyError:"),
    Variant("decodes-as-latin-1", MESSAGES, '"utf-8-sig"', '"latin-1"'),
    Variant("strips-each-delta", MESSAGES, '+= delta["text"]', '+= delta["text"].strip()'),
    Variant(
        "keeps-last-data-line", MESSAGES, 'data_lines.append(value.removeprefix(" "))', "data_lines = [value]"
    ),
    Variant(
        "ignores-stop-reason", MESSAGES, 'message["stop_reason"] not in ("end_turn", "tool_use")', "False"
    ),
    Variant("retries-without-backoff", MESSAGES, "(0.2, 0.4)", "(0, 0)"),
    Variant(
        "keeps-text-across-retries",
        RESPONSES,
        "result.text += event.delta;",
        'result.text = globalThis.text = (globalThis.text ?? "") + event.delta;',
    ),
    Variant("reads-retry-after-as-ms", RESPONSES, '"retry-after")) * 1000', '"retry-after"))'),
    Variant("clears-timer-at-first-byte", RESPONSES, "timer.refresh()", "clearTimeout(timer)"),
    Variant("times-out-on-total-duration", RESPONSES, "timer.refresh()", "{}"),
    Variant("has-no-turn-limit", RESPONSES, "turn < MAX_TURNS", "true"),
    Variant("sends-item-id-as-call-id", RESPONSES, "call_id: call.call_id", "call_id: call.id"),
]
VARIANTS = FIRST_SET + SECOND_SET


def write_client(directory: Path, client: str, variant: Variant | None = None) -> Path:
    """Copy `client` into `directory`, with the bug of `variant` if there is one, and return the copy."""
    source = Path(__file__).with_name(client).read_text(encoding="utf-8")
    if variant is not None:
        assert source.count(variant.correct_code) == 1, f"{variant.name} does not match {client} exactly once"
        source = source.replace(variant.correct_code, variant.buggy_code)
    path = directory / client
    path.write_text(source, encoding="utf-8")
    return path
