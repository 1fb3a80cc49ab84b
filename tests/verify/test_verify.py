"""`verify`, against a default mock, a reconfigured mock, and stub providers."""

import json
import socket

import pytest
import yaml

from shannon_mock import MockServer
from support.capture import invoke_cli
from support.other_provider import PROVIDER_KEY, StubResponse, build_json_response, start_stub_provider


@pytest.fixture(autouse=True)
def _use_empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_verify(url, *options, key=PROVIDER_KEY):
    return invoke_cli("verify", url, "--key", key, *options)


def parse_report(result):
    """Return the list of differences and the suggested config."""
    differences, _, config_yaml = result.stdout.partition("\n# Add to shannon-mock.yaml:\n")
    return differences.splitlines(), config_yaml


def test_default_mock_has_no_differences_and_no_cost(mock):
    result = run_verify(mock.url)
    assert (result.exit_code, result.stdout) == (0, f"No differences between {mock.url} and the mock.\n")
    assert len(mock.requests) <= 22
    assert {request.cost for request in mock.requests} == {0}


ERROR_NAMES = [
    "not_found",
    "method_not_allowed",
    "missing_key",
    "invalid_key",
    "invalid_json",
    "invalid_field",
    "unknown_model",
    "invalid_request",
]
PRICES = {"input": 3.35, "output": 3.35}
CONFIG_OVERRIDES = [
    {"errors": {name: {"status": status} for status, name in enumerate(ERROR_NAMES, 450)}},
    {"errors": {"invalid_field": {"status": 400, "type": "validation", "message": "No: 'it' is #bad"}}},
    {"errors": {"unknown_model": {"status": 404, "code": "model_not_found"}}},
    {"errors": {"invalid_json": {"message": "Bad"}, "invalid_field": {"status": 400, "message": "Bad"}}},
    {"errors": {"missing_key": {"status": 403}, "invalid_key": {"status": 403}}},
    {"errors": {"unknown_model": {"status": 401}}},
    {"models": {"shannon-4": PRICES, "shannon-3": None}},
    {"any_model": True},
]


def count_settings(config):
    return sum(
        count_settings(value) if isinstance(value, dict) and value != PRICES else 1
        for value in config.values()
    )


@pytest.mark.parametrize("overrides", CONFIG_OVERRIDES, ids=json.dumps)
def test_reports_each_override_and_suggested_config_removes_it(tmp_path, overrides):
    with MockServer(**overrides) as upstream:
        result = run_verify(upstream.openai_url, "--skip-size")
        differences, config_yaml = parse_report(result)
        assert (result.exit_code, yaml.safe_load(config_yaml)) == (1, overrides), result.output
        assert len(differences) == count_settings(overrides), result.stdout
        (tmp_path / "shannon-mock.yaml").write_text(config_yaml)
        assert run_verify(upstream.url, "--skip-size").exit_code == 0


def test_model_defined_only_in_config_gets_advice_instead_of_a_setting(mock, tmp_path):
    (tmp_path / "shannon-mock.yaml").write_text(json.dumps({"models": {"mine": PRICES}}))
    differences, config_yaml = parse_report(run_verify(mock.url, "--skip-size"))
    assert differences == [
        "the model 'mine': only the mock lists it (remove it from models in the config file)"
    ]
    assert config_yaml == ""


def test_body_size_error_is_probed():
    with MockServer(errors={"too_large": {"status": 400}}) as upstream:
        differences, _ = parse_report(run_verify(upstream.url))
    assert differences == ["a body above 32 MiB: the server's status is 400, and the mock's is 413"]


def handle_json_before_auth(request):
    """A provider that has no model list, parses JSON before authenticating, and echoes the key in errors."""

    def build_error(status, message):
        return build_json_response({"error": {"type": "invalid_request_error", "message": message}}, status)

    if not request.path.endswith(("completions", "messages", "responses")) or request.method == "GET":
        return StubResponse([b"<h1>Not found</h1>"], 404, {"content-type": "text/html"})
    try:
        json.loads(request.body)
    except ValueError:
        return build_error(400, "Broken JSON")
    if request.headers["authorization"] != f"Bearer {PROVIDER_KEY}":
        return build_error(401, "Who are you?")
    return build_error(400, f"Refused for {PROVIDER_KEY}\x1b[2J")


def test_reports_check_order_and_redacts_echoed_key(tmp_path):
    with start_stub_provider(handle_json_before_auth) as server:
        result = run_verify(server.url, "--skip-size")
        differences, config_yaml = parse_report(result)
        (tmp_path / "shannon-mock.yaml").write_text(config_yaml)
        remaining_differences, remaining_config_yaml = parse_report(run_verify(server.url, "--skip-size"))
    assert (
        remaining_config_yaml,
        {line.endswith("(no setting changes this)") for line in remaining_differences},
    ) == ("", {True})
    assert [line for line in differences if line.startswith("the order")] == [
        "the order of the key and the JSON: the server answers invalid_json first, and the mock invalid_key"
        " (no setting changes this)"
    ]
    assert (
        "the model list: the server's status is 404, and the mock's is 200 (no setting changes this)"
        in differences
    )
    assert yaml.safe_load(config_yaml)["errors"]["invalid_key"]["message"] == "Who are you?"
    assert PROVIDER_KEY not in result.output
    assert "\x1b" not in result.output
    bodies = [request.body for request in server.requests if request.method == "POST"]
    assert all(b'_tokens":1,' in body or body.endswith(b'_tokens":1}') for body in bodies)
    assert len(server.requests) == 2 * 19


@pytest.mark.parametrize(
    ("stub_response", "message", "expected_request_count"),
    [
        (
            build_json_response({"error": {"message": "Slow down"}}, 429),
            "returned 429, so probing stopped",
            1,
        ),
        (build_json_response({}, 308, location="/elsewhere"), "returned a redirect (308)", 1),
        (build_json_response({"error": {"message": "No"}}, 401), "rejected the API key with status 401", 4),
    ],
)
def test_stops_on_rate_limit_redirect_or_rejected_key(stub_response, message, expected_request_count):
    with start_stub_provider(lambda request: stub_response) as server:
        result = run_verify(server.url)
    assert (result.exit_code, result.stdout, len(server.requests)) == (1, "", expected_request_count)
    assert message in result.stderr


def test_unreachable_server_prints_one_line_error():
    with socket.socket() as unlistened_socket:
        unlistened_socket.bind(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{unlistened_socket.getsockname()[1]}"
        result = run_verify(f"{origin}/v1?key={PROVIDER_KEY}")
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.startswith(f"cannot reach {origin}: ")
    assert PROVIDER_KEY not in result.stderr


def test_key_prompt_does_not_echo_input(mock):
    result = invoke_cli("verify", mock.url, "--skip-size", input=PROVIDER_KEY + "\n")
    assert (result.exit_code, PROVIDER_KEY in result.output) == (0, False)
