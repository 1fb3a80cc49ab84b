"""The server's CPU time for one request that uses a feature."""

import asyncio
import json
from contextlib import contextmanager
from random import Random

import uvloop

from benchmarks.client import (
    INTERCEPTED_HOST,
    ProxyClient,
    call_control_api,
    encode_request,
    open_connection,
    read_response,
)
from benchmarks.load import build_agent_request, build_request, generate_prose
from benchmarks.measurement import measure_requests, measure_scenario, measure_server_milliseconds
from benchmarks.servers import configure_scenario, start_server

_NOUNS = "invoice ticket parcel meeting recipe playlist sensor contract vehicle patient".split()  # noqa: SIM905
_VERBS = "get create cancel search update archive export share rate schedule".split()  # noqa: SIM905


def build_requests(**fields):
    rng = Random(1)
    return [build_request("chat", generate_prose(rng, 80), **fields) for _ in range(20)]


def build_text_reply(chunk_count):
    return [{"say": generate_prose(Random(2), chunk_count * 8).split(" ")[:chunk_count]}, {"finish": "stop"}]


def measure_fake_prose(word_count):
    return measure_scenario({"reply": {"fake": {"words": word_count}}}, build_requests())


def measure_fake_json(field_count):
    field_types = {
        "email": "string",
        "city": "string",
        "price": "number",
        "count": "integer",
        "active": "boolean",
    }
    properties = {
        f"group{index}_{name}": {"type": field_type}
        for index in range(field_count // 5)
        for name, field_type in field_types.items()
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    response_format = {"type": "json_schema", "json_schema": {"schema": schema}}
    return measure_scenario({}, build_requests(response_format=response_format))


def measure_turns(round_count):
    history = [
        {"role": role, "content": f"{role} {index}"}
        for index in range(round_count)
        for role in ("user", "assistant")
    ]
    scenario = {"turns": [{"expect": {"user": "weather"}, "reply": "One"}, {"reply": "Two"}]}
    return measure_scenario(scenario, [build_request("chat", "the weather", history)])


def measure_attempts(message_count):
    return measure_scenario(
        {"attempts": ["One", "Two"]}, [build_agent_request("Go on", 0, message_count // 3 - 1)]
    )


def measure_regex_rules(count):
    rules = [
        {"when": {"user": {"regex": rf"\b(order|ticket) no\. {index}-\d+"}}, "reply": "Found"}
        for index in range(count)
    ]
    return measure_scenario({"rules": rules}, [build_request("chat", f"Where is order no. {count // 2}-7?")])


def measure_combined_matchers(count):
    rules = [
        {
            "when": {
                "any": [{"user": f"refund {index}."}, {"user": f"money back {index}."}],
                "not": {"system": "legal"},
                "body": {"metadata.tenant": {"regex": "^acme-"}},
            },
            "reply": "Found",
        }
        for index in range(count)
    ]
    body = build_request("chat", f"I want money back {count // 2}.", metadata={"tenant": "acme-eu"})
    return measure_scenario({"rules": rules}, [body])


def measure_variables(count):
    """Read `count` variables from one tool result, which has 20 rows for each."""
    rows = [{"id": f"row-{index}", "note": "a plain row"} for index in range(count * 20)]
    call = {"id": "call_1", "type": "function", "function": {"name": "list_rows", "arguments": "{}"}}
    history = [
        {"role": "user", "content": "List the rows"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": json.dumps({"rows": rows})},
    ]
    variables = {f"id_{index}": {"result": "list_rows", "path": f"rows.{index}.id"} for index in range(count)}
    scenario = {"vars": variables, "reply": " ".join(f"${{{name}}}" for name in variables)}
    return measure_scenario(scenario, [build_request("chat", "Go on", history)])


def measure_variable_in_history(message_count):
    scenario = {"vars": {"order": {"from": "history", "regex": r"A\d+"}}, "reply": "Order ${order}"}
    return measure_scenario(scenario, [build_agent_request("Refund A1042", 0, message_count // 3 - 1)])


def measure_auto_tools(tool_count, prompt_chars=0):
    tools = []
    for index in range(tool_count):
        verb, noun = _VERBS[index // 10 % 10], _NOUNS[index % 10]
        properties = {
            f"{noun}_id": {"type": "string"},
            "city": {"type": "string"},
            "limit": {"type": "integer"},
        }
        function = {
            "name": f"{verb}_{noun}_{index}",
            "description": f"{verb.title()} a {noun}. {generate_prose(Random(index), 200)}",
            "parameters": {"type": "object", "properties": properties, "required": list(properties)},
        }
        tools.append({"type": "function", "function": function})
    prompt = f"{generate_prose(Random(3), prompt_chars)} Get the parcel PX-204 in Lisbon, at most 3"
    return measure_scenario(
        {"reply": {"fake": {"tools": "all"}}}, [build_request("chat", prompt, tools=tools)]
    )


def measure_patched_stream(chunk_count):
    patch = {"patch": {"event": "text", "set": {"choices.0.delta.role": "x"}}}
    return measure_scenario({"reply": [*build_text_reply(chunk_count), patch]}, build_requests(stream=True))


def measure_fault(fault, chunk_count):
    scenario = {"reply": build_text_reply(chunk_count)}
    return measure_scenario(scenario, build_requests(stream=True), {"x-mock-fault": fault})


def measure_large_body(mebibytes):
    body = build_request("chat", generate_prose(Random(0), int(mebibytes * 2**20 * 0.95)))
    return measure_scenario({"rules": [{"when": {"user": "weather"}, "reply": "No"}], "reply": "Hi"}, [body])


def measure_journal_read(entry_count):
    with start_server(configure_scenario, {"reply": "Hi"}, "--quiet") as server:

        async def fill_journal():
            reader, writer = await open_connection(server)
            writer.write(encode_request("chat", "sk-bench") * entry_count)
            for _ in range(entry_count):
                await read_response(reader)

        uvloop.run(fill_journal())
        return measure_server_milliseconds(server, lambda: server.send_request("GET", "/_mock/requests"))


def measure_coroutine(server, coroutine_function):
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        return measure_server_milliseconds(server, lambda: runner.run(coroutine_function()))


def measure_holds(request_count=1, send_count=0):
    """Hold `request_count` streams at once, then send `send_count` fragments to each, and release it."""
    with start_server(
        configure_scenario, {"reply": ["Half", {"hold": "middle"}, " done."]}, "--quiet"
    ) as server:

        async def hold_and_release():
            control = await open_connection(server)
            connections = [await open_connection(server) for _ in range(request_count)]
            for reader, writer in connections:
                writer.write(encode_request("chat", "sk-bench", stream=True))
                await reader.readuntil(b"Half")
            for hold in (await call_control_api(control, "GET", "holds?timeout=5"))["holds"]:
                for _ in range(send_count):
                    await call_control_api(control, "POST", f"holds/{hold['id']}/send", {"reply": " more"})
                await call_control_api(control, "POST", f"holds/{hold['id']}/release")
            for reader, _ in connections:
                await reader.readuntil(b"[DONE]")
            for _, writer in (control, *connections):
                writer.close()

        return measure_coroutine(server, hold_and_release)


@contextmanager
def start_forwarding_server(upstream_scenario, *flags):
    with start_server(configure_scenario, upstream_scenario, "--quiet") as upstream:
        flags = ["--quiet", "--upstream", f"http://127.0.0.1:{upstream.port}", *flags]
        with start_server(configure_scenario, {"reply": {"forward": {}}}, *flags) as server:
            yield server


def measure_forwarded_stream(chunk_count):
    with start_forwarding_server({"reply": build_text_reply(chunk_count)}) as server:
        return measure_requests(server, build_requests(stream=True))


def measure_forwarded_agent_request(message_count):
    with start_forwarding_server({"reply": "Hi"}) as server:
        return measure_requests(server, [build_agent_request("Go on", 0, message_count // 3 - 1)])


def measure_concurrent_forwarding(request_count):
    with start_forwarding_server({"reply": ["Half", {"wait": "50ms"}, " done."]}) as server:

        async def send_request():
            reader, writer = await open_connection(server)
            writer.write(encode_request("chat", "sk-bench"))
            assert (await read_response(reader))[0] == 200
            writer.close()

        async def send_requests():
            await asyncio.gather(*(send_request() for _ in range(request_count)))

        return measure_coroutine(server, send_requests)


def measure_recording(request_count):
    """Forward and record `request_count` distinct requests, then replay each."""
    with start_forwarding_server({"reply": {"fake": {"words": 60}}}, "--record", "recording.yaml") as server:

        async def send_requests(numbers):
            reader, writer = await open_connection(server)
            for number in numbers:
                writer.write(encode_request("chat", "sk-bench", prompt=f"Classify the item {number}"))
                assert (await read_response(reader))[0] == 200

        uvloop.run(send_requests([-1]))
        start_seconds = server.get_cpu_seconds()
        uvloop.run(send_requests([*range(request_count)] * 2))
        return (server.get_cpu_seconds() - start_seconds) * 1000


def configure_intercepting_server(directory, port):
    (directory / "shannon-mock.yaml").write_text(f"intercept: [{INTERCEPTED_HOST}]")
    return configure_scenario(directory, port, {"reply": "Hi"}, "--quiet", "--intercept")


def measure_proxy(prompt_kibibytes, *, is_relayed=False):
    """Open a connection through the proxy, and send one request on it."""
    request = encode_request("chat", "sk-bench", prompt=generate_prose(Random(0), prompt_kibibytes * 1024))
    with start_server(configure_intercepting_server) as server:
        proxy = ProxyClient(server)

        async def send_request():
            if is_relayed:
                reader, writer = await proxy.open_tunnel("127.0.0.1", server.port)
            else:
                reader, writer = await proxy.open_intercepted_connection()
            writer.write(request)
            assert (await read_response(reader))[0] == 200
            writer.close()

        return measure_coroutine(server, send_request)


ROWS = [
    ("Faked prose, words", measure_fake_prose, 100),
    ("Faked JSON, fields", measure_fake_json, 10),
    ("`turns`, earlier exchanges", measure_turns, 30),
    ("`attempts`, messages of an agent", measure_attempts, 60),
    ("Regex rules", measure_regex_rules, 100),
    ("Rules with `any`, `not` and `body`", measure_combined_matchers, 100),
    ("Variables from one tool result, which grows with them", measure_variables, 5),
    ("A variable from the history, messages of an agent", measure_variable_in_history, 60),
    ("`auto-tools`, offered tools", measure_auto_tools, 20),
    ("`auto-tools`, characters of the prompt", lambda size: measure_auto_tools(20, size), 2000),
    ("Patched stream, chunks", measure_patched_stream, 200),
    ("The fault `multiline-data`, chunks", lambda size: measure_fault("multiline-data", size), 200),
    ("The fault `error-mid-stream`, chunks", lambda size: measure_fault("error-mid-stream", size), 200),
    ("The fault `split-utf8`, chunks", lambda size: measure_fault("split-utf8", size), 20),
    ("One large prompt, MiB", measure_large_body, 3.2),
    ("Reading the journal, entries", measure_journal_read, 500),
    ("Holds at once, each released", measure_holds, 20),
    ("One hold, fragments sent to it", lambda size: measure_holds(send_count=size), 50),
    ("Forwarded stream, chunks", measure_forwarded_stream, 200),
    ("Forwarded request, messages of an agent", measure_forwarded_agent_request, 60),
    ("Forwarded requests at once", measure_concurrent_forwarding, 20),
    ("`--record`, requests recorded and then replayed", measure_recording, 50),
    ("Intercepted request with its TLS handshake, KiB", measure_proxy, 200),
    ("Relayed request with its tunnel, KiB", lambda size: measure_proxy(size, is_relayed=True), 200),
]
