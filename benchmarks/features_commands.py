"""The CPU time of whole commands: `serve`, `check`, `show`, `run` and pytest."""

import json
import sys
import time
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.client import INTERCEPTED_HOST
from benchmarks.load import build_request
from benchmarks.measurement import measure_command
from benchmarks.servers import MOCK_EXECUTABLE, PATHS, configure_scenario, start_server

_SCENARIO = {
    "vars": {"city": {"from": "user", "regex": r"in (\w+)"}},
    "rules": [
        {"when": {"any": [{"user": "bye"}, {"user": "thanks"}], "not": {"tool": True}}, "reply": "Bye"}
    ],
    "turns": [
        {"expect": {"user": "weather"}, "reply": {"call": "get_weather", "args": {"city": "${city}"}}},
        {"reply": "Sunny"},
    ],
}
# urllib stands in for an SDK, whose own CPU time would hide the mock's.
_CLIENT_SOURCE = """
import json, ssl, urllib.request

def send_request(url, prompt="Weather in Madrid"):
    tool = {"type": "function", "function": {"name": "get_weather", "parameters": {"type": "object"}}}
    body = {"model": "shannon-3", "messages": [{"role": "user", "content": prompt}], "stream": True, "tools": [tool]}
    request = urllib.request.Request(url + "/v1/chat/completions", json.dumps(body).encode(), {"x-api-key": "sk-a"})
    global opener
    opener = opener or urllib.request.build_opener()
    return opener.open(request)

opener = None
"""
_TEST_BODIES = {
    "a plain reply": "shannon.reply('Hi'); send_request(shannon.url).read()",
    "variables and matchers": f"shannon.use({_SCENARIO}, partial=True); send_request(shannon.url).read()",
    "`auto-tools`": "shannon.use('auto-tools'); send_request(shannon.url).read()",
    "a hold": "shannon.reply(['Half', {'hold': 'a'}]); response = send_request(shannon.url);"
    " shannon.wait_for_hold('a').release(); response.read()",
    "a fault": "shannon.reply('Hi'); shannon.inject_fault('multiline-data'); send_request(shannon.url).read()",
    "interception": f"shannon.reply('Hi'); send_request('https://{INTERCEPTED_HOST}').read()",
}
_RECORDING_TEST_BODY = "shannon.use('recording.yaml'); send_request(shannon.url, f'Item {number}').read()"


def write_config(directory):
    (directory / "shannon-mock.yaml").write_text(f"intercept: [{INTERCEPTED_HOST}]")


def configure_scenario_files(directory, port, count):
    for number in range(count):
        (directory / f"s{number}.yaml").write_text(yaml.safe_dump(_SCENARIO))
    return [MOCK_EXECUTABLE, "serve", "--quiet", "--no-limits", "--port", port, directory]


def measure_startup(count):
    with start_server(configure_scenario_files, count) as server:
        server.send_request("GET", "/v1/models")
        return server.get_cpu_seconds() * 1000


def measure_reload(count):
    with start_server(configure_scenario_files, count) as server:
        body = json.dumps(build_request("chat", "weather in Lima"))
        server.send_request("POST", "/_s/s0" + PATHS["chat"], body)
        start_seconds = server.get_cpu_seconds()
        (server.directory / "s0.yaml").write_text("reply: Edited")
        while b"Edited" not in server.send_request("POST", "/_s/s0" + PATHS["chat"], body)[1]:
            time.sleep(0.05)
        return (server.get_cpu_seconds() - start_seconds) * 1000


def measure_check(count):
    with TemporaryDirectory() as directory:
        configure_scenario_files(Path(directory), 0, count)
        return measure_command([MOCK_EXECUTABLE, "check", directory])


def measure_show(word_count):
    with TemporaryDirectory() as directory:
        Path(directory, "s.yaml").write_text(f"reply: {{fake: {{words: {word_count}}}, finish: stop}}")
        command = [MOCK_EXECUTABLE, "show", "s.yaml", "--stream", "--fault", "multiline-data"]
        return measure_command(command, directory)


def measure_run(request_count):
    script = f"{_CLIENT_SOURCE}\nfor _ in range({request_count}): send_request('https://{INTERCEPTED_HOST}').read()"
    with TemporaryDirectory() as directory:
        write_config(Path(directory))
        command = [
            MOCK_EXECUTABLE,
            "run",
            "--no-limits",
            "--scenario",
            "hello",
            "--",
            sys.executable,
            "-c",
            script,
        ]
        return measure_command(command, directory)


def run_pytest(directory, test_body, test_count, *options):
    write_config(Path(directory))
    Path(directory, "test_feature.py").write_text(
        f"{_CLIENT_SOURCE}\nimport pytest\n@pytest.mark.parametrize('number', range({test_count}))\n"
        f"def test_feature(shannon, number):\n    {test_body}\n"
    )
    plugin_options = ["--disable-plugin-autoload", "-p", "shannon_mock.pytest_plugin"]
    return measure_command([sys.executable, "-m", "pytest", "-q", *plugin_options, *options], directory)


def measure_pytest(test_body, test_count):
    with TemporaryDirectory() as directory:
        return run_pytest(directory, test_body, test_count)


@cache
def measure_pytest_recording(test_count):
    """Return the CPU times of a run that records every test to one file, and of a run that replays it."""
    with start_server(configure_scenario, {"reply": {"fake": {"words": 60}}}, "--quiet") as upstream:
        options = ["--shannon-upstream", f"http://127.0.0.1:{upstream.port}", "--shannon-record"]
        return [
            run_pytest(upstream.directory, _RECORDING_TEST_BODY, test_count, *run_options)
            for run_options in (options, ())
        ]


ROWS = [
    ("`serve` to its first reply, files", measure_startup, 100),
    ("An edit to its new reply, files", measure_reload, 100),
    ("`check`, files", measure_check, 100),
    ("`show --fault`, words", measure_show, 500),
    ("`run`, intercepted requests", measure_run, 20),
    *(
        (f"pytest, tests with {name}", partial(measure_pytest, body), 20)
        for name, body in _TEST_BODIES.items()
    ),
    ("pytest, tests that record to one file", lambda size: measure_pytest_recording(size)[0], 20),
    ("pytest, tests that replay that file", lambda size: measure_pytest_recording(size)[1], 20),
]
