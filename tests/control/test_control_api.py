"""The control API."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from jsonschema import Draft202012Validator

from shannon_mock import MockServer
from shannon_mock.control.operations import OPERATIONS
from support.http import call_control_api, send_completion_request, send_raw_request


def test_upload_set_default_and_delete_scenario(mock):
    assert (
        call_control_api(mock, "PUT", "scenarios/Mine", "about: Mine\nreply: é".encode()).json["about"]
        == "Mine"
    )
    assert call_control_api(mock, "PUT", "default", {"scenario": "mine"}).json == {"scenario": "Mine"}
    assert send_completion_request(mock).json["choices"][0]["message"]["content"] == "é"
    listing = call_control_api(mock, "GET", "scenarios").json
    assert (listing["default"], listing["scenarios"][0]["source"]) == ("Mine", "upload")
    assert call_control_api(mock, "GET", "scenarios/mine").json["text"] == "about: Mine\nreply: é"
    assert call_control_api(mock, "DELETE", "scenarios/mine").status == 200
    assert send_completion_request(mock).headers["x-mock-scenario"] == "auto"
    assert call_control_api(mock, "DELETE", "scenarios/hello").status == 404


def test_reset_clears_state_and_keeps_scenarios(mock):
    call_control_api(mock, "PUT", "scenarios/s", {"sequence": ["😀", "b"]})
    call_control_api(mock, "PUT", "default", {"scenario": "s"})
    call_control_api(mock, "POST", "clock", {"advance": 60})
    send_completion_request(mock)
    call_control_api(mock, "POST", "reset")
    state = call_control_api(mock, "GET", f"accounts/{mock.api_key}").json
    assert (mock.requests, state["spent"], state["flood_used"], state["clock_offset"]) == ([], 0, 0, 0)
    assert send_completion_request(mock).json["choices"][0]["message"]["content"] == "😀"


def test_concurrent_accounts_are_isolated(mock):
    def run_suite(number):
        key = f"sk/{number}"
        changes = {
            "flood_limit": 2,
            "quota": 0,
            "credit": number + 1,
            "scenario": {"sequence": ["a", "b", key]},
        }
        call_control_api(mock, "PATCH", f"accounts/{key}", changes)
        statuses = [send_completion_request(mock, key=key).status for _ in range(3)]
        call_control_api(mock, "POST", f"clock?account={key}", {"advance": 60 + number})
        last_text = send_completion_request(mock, key=key).json["choices"][0]["message"]["content"]
        state = call_control_api(mock, "GET", f"accounts/{key}").json
        journal = call_control_api(mock, "GET", f"requests?account={state['name']}").json["requests"]
        call_control_api(mock, "POST", f"reset?account={key}")
        assert (statuses, last_text, len(journal)) == ([200, 200, 429], key, 4)
        assert (state["clock_offset"], state["credit"] + state["spent"]) == (
            60 + number,
            pytest.approx(number + 1),
        )

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run_suite, range(16)))
    assert mock.requests == []


def test_account_clock_offsets_its_timestamps(mock):
    now = call_control_api(mock, "POST", "clock?account=early", {"advance": 1e6}).json["now"]
    assert (
        send_completion_request(mock, key="early").json["created"]
        >= int(now)
        > send_completion_request(mock).json["created"] + 900_000
    )


def test_credit_update_targets_scenario_balance(mock):
    call_control_api(mock, "PATCH", "accounts/k?scenario=exhausted-balance", {"credit": 1})
    assert send_completion_request(mock, key="k", scenario="exhausted-balance").status == 200


def test_list_requests_applies_filters(mock):
    send_completion_request(mock, prompt='Un "Café"', scenario="hello")
    send_completion_request(mock, prompt="Tea", scenario="thinking")

    def list_prompts(query):
        return [
            request["prompt"]
            for request in call_control_api(mock, "GET", f"requests?{query}").json["requests"]
        ]

    assert list_prompts("scenario=HELLO") == list_prompts("contains=%22caf%C3%89") == ['Un "Café"']
    assert list_prompts("limit=1&brief=true") == ["Tea"] and list_prompts("account=other") == []


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "message"),
    [
        (
            "PUT",
            "scenarios/bad",
            b"about: x\nrepyl: a",
            400,
            "bad:2: unknown key 'repyl'; did you mean 'reply'?",
        ),
        ("PUT", "default", {"scenario": "helo"}, 400, "did you mean 'hello'?"),
        ("PATCH", "accounts/k", {"credits": 1}, 400, "did you mean 'credit'?"),
        ("PATCH", "accounts/k", {"credit": -1}, 400, "expected a number"),
        ("PATCH", "accounts/sk-invalid", {}, 404, "no account has that name or key"),
        ("POST", "clock", {"advance": -1}, 400, "at least 0"),
        ("POST", "clock", {"advance": 1e30}, 400, "100 years"),
        ("POST", "reset?acount=k", None, 400, "did you mean 'account'?"),
        ("POST", "reset?account=", None, 400, "account is empty"),
        ("POST", "reset", {"account": "k"}, 400, "add ?account="),
        ("GET", "requests/req_0", None, 404, "no request with that id"),
        ("PATCH", "accounts/k?balance=onw", {"credit": 0}, 400, "did you mean 'own'?"),
        ("PATCH", "accounts/k", {"scenario": {"inject": {"fault": "nope"}}}, 400, "unknown fault 'nope'"),
        ("PUT", "scenarios/bad", b"reply: a\ninject: {fault: nope}", 400, "bad:2: unknown fault"),
        ("POST", "faults", {"fault": "rate-limt"}, 400, "did you mean 'rate-limit'?"),
        ("POST", "faults", {"fault": "rate-limit", "request": 0}, 400, "an integer from 1"),
        ("POST", "holds/hold_0/release", None, 404, "no hold with that id"),
        ("GET", "holds?name=x&timeout=0", None, 408, "no request reached the hold 'x' within 0 s"),
        ("GET", "holds?timeout=3601", None, 400, "from 0 to 3,600"),
        ("GET", "requests?count=2&timeout=0", None, 408, "the mock received 1"),
        ("GET", "requests?timeout=1", None, 400, "timeout needs count"),
        ("GET", "report", None, 400, "account is missing"),
        ("GET", "scenarios/nope", None, 404, "no scenario named 'nope'"),
        ("GET", "reset", None, 405, "Method Not Allowed"),
    ],
)
def test_invalid_request_reports_error_and_keeps_state(mock, method, path, body, status, message):
    send_completion_request(mock, key="k")
    reply = call_control_api(mock, method, path, body)
    assert reply.status == status and message in reply.error["message"]
    assert len(mock.requests) == 1 and mock.account("k").credit == "unlimited"


def test_responses_match_openapi_document():
    bodies = {
        "put_default": {"scenario": "auto"},
        "advance_clock": {"advance": 1},
        "send_to_hold": {"reply": "Hi"},
        "inject_fault": {"fault": "rate-limit"},
    }
    with MockServer("hello") as mock, send_raw_request(mock, key="held", scenario="interactive"):
        request_id = send_completion_request(mock).headers["x-request-id"]
        hold_id = call_control_api(mock, "GET", "holds?timeout=10").json["holds"][0]["id"]
        call_control_api(mock, "PUT", "scenarios/s", {"reply": "Hi"})
        document = call_control_api(mock, "GET", "openapi.json").json
        operation_count = 0
        for template, operations in document["paths"].items():
            path = template.removeprefix("/_mock/").replace("report", "report?account=k")
            path = path.format(id=hold_id if "holds" in path else request_id, name="s", account="k")
            for method, operation in operations.items():
                body = bodies.get(operation["operationId"], {}) if "requestBody" in operation else None
                reply = call_control_api(mock, method.upper(), path, body)
                [(media_type, content)] = operation["responses"]["200"]["content"].items()
                assert (reply.status, reply.headers.get_content_type()) == (200, media_type), path
                value = reply.json if media_type == "application/json" else reply.body.decode()
                schema = {**content["schema"], "components": document["components"]}
                Draft202012Validator(schema).validate(value)
                operation_count += 1
        assert operation_count == len(OPERATIONS)
