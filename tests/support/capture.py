"""Capture builders, command runners, and a response comparison that is independent of the product's."""

import asyncio
import json
import re
import signal
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from types import SimpleNamespace

import yaml
from click.testing import CliRunner

from shannon_mock import MockServer
from shannon_mock.capture.session import SessionRecorder
from shannon_mock.cli import main
from shannon_mock.recording.recorder import Recorder
from shannon_mock.server.http_server import run_event_loop
from shannon_mock.transport.upstream import Upstream
from support.cli import COMMAND, build_environment
from support.http import PATHS, build_request_body, call_control_api, read_raw_response
from support.other_provider import PROVIDER_KEY

_ID_KEYS = ("id", "item_id", "call_id", "signature")
_VOLATILE_NUMBER_KEYS = ("created", "created_at", "completed_at", "sequence_number")
#: The request fields that the Responses API echoes.
_ECHOED_KEYS = """instructions tools tool_choice text temperature top_p metadata max_output_tokens previous_response_id
parallel_tool_calls reasoning truncation presence_penalty frequency_penalty top_logprobs max_tool_calls store
background service_tier safety_identifier prompt_cache_key"""
_CURL_ERRORS = {
    "complete": b"",
    "fin": b"curl: (18) transfer closed with outstanding read data remaining\n",
    "reset": b"curl: (56) Recv failure: Connection reset by peer\n",
}
_BROWSER_ERRORS = {
    "complete": None,
    "fin": "net::ERR_INCOMPLETE_CHUNKED_ENCODING",
    "reset": "net::ERR_CONNECTION_RESET",
}


def invoke_cli(*args, input=None):
    return CliRunner().invoke(main, list(map(str, args)), input, catch_exceptions=False)


def import_capture(capture, *options):
    result = invoke_cli("import", "-", *options, input=capture)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def parse_scenario_yaml(text):
    """Parse a scenario, omitting its `about` key."""
    return {key: value for key, value in yaml.safe_load(text).items() if key != "about"}


def list_replies(text):
    """Return the reply of each rule in a scenario."""
    return [rule["reply"] for rule in yaml.safe_load(text)["rules"]]


def upload_scenario(mock, text):
    response = call_control_api(mock, "PUT", "scenarios/captured", text.encode())
    assert response.status < 300, response.body
    mock.use("captured")


def replay_scenario(mock, text, api, **fields):
    upload_scenario(mock, text)
    return read_raw_response(mock, api, **fields)


def normalize_response(response):
    """Return the parts of `response` that affect a client: status, headers, termination and events."""
    head = response.head.decode().lower()
    headers = re.findall(r"^(content-type|retry-after|x-should-retry): ([^;\r]*)", head, re.MULTILINE)
    return head[9:12], sorted(headers), response.termination, normalize_events(response.body)


def normalize_events(body):
    """Split `body` into lines and line endings, parse its JSON, and number its ids in order of appearance."""
    id_indexes = {}

    def normalize_value(value, key=""):
        if isinstance(value, dict):
            ignored_keys = ["obfuscation", *(_ECHOED_KEYS.split() if "output" in value else ())]
            return {
                name: normalize_value(value[name], name) for name in sorted(value) if name not in ignored_keys
            }
        if isinstance(value, list):
            return [normalize_value(item) for item in value]
        if key in _ID_KEYS and value and isinstance(value, str):
            return f"id {id_indexes.setdefault(value, len(id_indexes))}"
        return "a number" if key in _VOLATILE_NUMBER_KEYS and isinstance(value, int) else value

    def parse_line(line):
        field, data = re.fullmatch(rb"(data: ?|id: ?|)(.*)", line, re.DOTALL).groups()
        try:
            return field if field.startswith(b"id") else (field, normalize_value(json.loads(data)))
        except ValueError:
            return line

    if body.startswith(b"{"):
        return [parse_line(body)]
    return list(map(parse_line, re.split(rb"(\r\n|\r|\n)", body)))


def make_curl_output(response):
    return response.head + b"\r\n" + response.body + _CURL_ERRORS[response.termination]


def make_har_entry(api, request, body, status=200, headers=(), termination="complete", **extra_fields):
    def make_har_headers(pairs):
        return [{"name": name, "value": value} for name, value in dict(pairs).items()]

    return {
        "startedDateTime": "2027-01-05T10:00:00.000Z",
        "request": {
            "method": "POST",
            "url": "https://llm.example" + PATHS[api],
            "headers": make_har_headers({"Authorization": f"Bearer {PROVIDER_KEY}"}),
            "postData": {"mimeType": "application/json", "text": json.dumps(request)},
        },
        "response": {
            "status": status,
            "headers": make_har_headers(headers),
            "content": {"size": len(body), "text": body.decode()},
            "_error": _BROWSER_ERRORS[termination],
        },
        **extra_fields,
    }


def make_har(*entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=1).encode()


def make_har_from_response(response, api, **fields):
    status_line, *header_lines = response.head.decode().splitlines() or ["HTTP/1.1 0"]
    headers = [line.split(": ", 1) for line in header_lines]
    status = int(status_line.split()[1])
    entry = make_har_entry(
        api,
        build_request_body(api, **fields),
        response.body,
        status=status,
        headers=headers,
        termination=response.termination,
    )
    return make_har(entry)


@contextmanager
def run_recorder(upstream, output_directory):
    """Run the recorder of `record` on a thread, which starts much faster than a subprocess."""
    log_lines, stop_function = SimpleQueue(), Future()
    recorder = Recorder(
        Upstream(upstream),
        output_directory=output_directory,
        host="127.0.0.1",
        port=0,
        log_message=log_lines.put,
        neutral=False,
    )

    async def record_until_stopped():
        loop, stop_event = asyncio.get_running_loop(), asyncio.Event()
        await recorder.server.start()
        stop_function.set_result(lambda: loop.call_soon_threadsafe(stop_event.set))
        await recorder.run_until(stop_event)

    def read_next_line():
        return log_lines.get(timeout=30)

    def read_scenario(request_count=1):
        """Wait until `request_count` more requests are saved, and return the text of the file."""
        lines = [read_next_line() for _ in range(request_count)]
        return Path(re.search(r" of (.*\.yaml)", lines[-1])[1]).read_text("utf-8")

    with ThreadPoolExecutor() as executor:
        result = executor.submit(run_event_loop, record_until_stopped())
        stop_recorder = stop_function.result(timeout=30)
        try:
            yield SimpleNamespace(
                url=recorder.server.url,
                api_key=PROVIDER_KEY,
                read_next_line=read_next_line,
                read_scenario=read_scenario,
            )
        finally:
            stop_recorder()
            result.result(timeout=30)


@contextmanager
def run_session(path, upstream):
    """Yield a mock that forwards to `upstream` and records to `path`, with its `warnings`."""
    with MockServer(upstream=upstream, no_limits=True, any_model=True) as server:
        server.warnings = []
        recorder = SessionRecorder(server._state, path, server.warnings.append)
        try:
            yield server
        finally:
            recorder.close()


@contextmanager
def start_recorder(upstream, output_directory, *options, stop_signal=signal.SIGINT):
    """Run `record` in a subprocess, and assert that `stop_signal` ends it with exit code 0 and empty stderr."""
    command = [
        *COMMAND,
        "record",
        "--upstream",
        upstream,
        "--out",
        str(output_directory),
        "--port",
        "0",
        *options,
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, env=build_environment(), **pipes) as process:
        try:
            banner = "".join(process.stdout.readline() for _ in range(5))
            url = re.search(r"listening on (\S+)", banner)[1]
            read_next_line = process.stdout.readline
            yield SimpleNamespace(
                url=url,
                api_key=PROVIDER_KEY,
                banner=banner,
                process=process,
                read_next_line=read_next_line,
            )
            process.send_signal(stop_signal)
            assert (process.wait(timeout=30), process.stderr.read()) == (0, "")
        finally:
            process.kill()
