"""The routes for held requests and named faults."""

from concurrent.futures import ThreadPoolExecutor

from support.http import call_control_api, read_until, send_completion_request, send_raw_request, wait_until

WEATHER_TOOL = {"type": "function", "function": {"name": "get_weather", "parameters": {"type": "object"}}}


def test_hold_is_awaited_continued_and_released(mock):
    mock.reply(["Half", {"hold": "middle"}, " done."])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(call_control_api, mock, "GET", "holds?account=k&name=middle&timeout=10")
        response = pool.submit(send_completion_request, mock, key="k", tools=[WEATHER_TOOL])
        [hold] = waiting.result().json["holds"]
        assert (hold["request"]["prompt"], hold["tools"][0]["name"]) == ("Hi", "get_weather")
        assert call_control_api(mock, "GET", "holds?account=other").json == {"holds": []}
        assert call_control_api(mock, "POST", f"holds/{hold['id']}/send", {"reply": " and"}).json["is_held"]
        assert not call_control_api(mock, "POST", f"holds/{hold['id']}/release").json["is_held"]
        assert response.result().json["choices"][0]["message"]["content"] == "Half and done."
    assert mock.requests[0].source == "held"
    assert call_control_api(mock, "POST", f"holds/{hold['id']}/release").status == 404


def test_release_replaces_the_rest_and_applies_a_fault(mock):
    mock.reply([{"hold": "start"}, "Scripted"])
    with ThreadPoolExecutor() as pool:
        for body, expected_text in [({"reply": "Typed"}, b"Typed"), ({"fault": "rate-limit"}, b"rate_limit")]:
            response = pool.submit(send_completion_request, mock)
            [hold] = call_control_api(mock, "GET", "holds?timeout=10").json["holds"]
            call_control_api(mock, "POST", f"holds/{hold['id']}/release", body)
            assert expected_text in response.result().body


def test_release_of_all_holds_is_limited_to_the_account(mock):
    mock.reply([{"hold": "start"}, "Released"])
    with send_raw_request(mock, key="a") as connection, send_raw_request(mock, key="b"):
        wait_until(lambda: len(call_control_api(mock, "GET", "holds").json["holds"]) == 2)
        call_control_api(mock, "POST", "holds/release?account=a")
        read_until(connection, b"Released")
        assert len(call_control_api(mock, "GET", "holds?account=b").json["holds"]) == 1


def test_wait_for_requests_counts_open_requests_of_the_account(mock):
    send_completion_request(mock, key="other")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(call_control_api, mock, "GET", "requests?account=k&count=2&timeout=10")
        send_completion_request(mock, key="k")
        with send_raw_request(mock, key="k", scenario="stall", stream=True):
            assert [request["outcome"] for request in waiting.result().json["requests"]] == [
                "complete",
                "open",
            ]


def test_fault_is_injected_into_the_next_or_nth_request_of_one_account(mock):
    faults = {fault["name"]: fault for fault in call_control_api(mock, "GET", "faults").json["faults"]}
    assert faults["rate-limit"]["class"] == "transient"
    call_control_api(mock, "POST", "faults?account=k", {"fault": "rate-limit"})
    call_control_api(mock, "POST", "faults?account=k", {"fault": "rate-limit", "request": 3, "times": 2})
    assert send_completion_request(mock, key="other").status == 200
    assert [send_completion_request(mock, key="k").status for _ in range(5)] == [429, 200, 429, 429, 200]
    assert [record.fault for record in mock.requests[:3]] == [None, "rate-limit", None]
    assert "fault: rate-limit" in mock.log()[1]


def test_holds_are_listed_briefly_or_for_one_request(mock):
    with (
        send_raw_request(mock, scenario="interactive", prompt="First", tools=[WEATHER_TOOL]),
        send_raw_request(mock, scenario="interactive", prompt="Second"),
    ):
        wait_until(lambda: len(call_control_api(mock, "GET", "holds").json["holds"]) == 2)
        holds = call_control_api(mock, "GET", "holds?brief=true").json["holds"]
        assert [(hold["tools"], "body" in hold["request"]) for hold in holds] == [([], False)] * 2
        [request_id] = [hold["request"]["id"] for hold in holds if hold["request"]["prompt"] == "First"]
        [hold] = call_control_api(mock, "GET", f"holds?request={request_id}").json["holds"]
        assert hold["tools"][0]["name"] == "get_weather"
        assert call_control_api(mock, "GET", f"holds?request={request_id}&timeout=1").status == 400


def test_scheduled_faults_are_listed_and_withdrawn_by_account(mock):
    for key in ("sk-one", "sk-two"):
        call_control_api(mock, "POST", f"faults?account={key}", {"fault": "overloaded", "times": 2})
    send_completion_request(mock, key="sk-two")
    expected = [{"account": mock.account("sk-two").name, "fault": "overloaded", "request": None, "times": 1}]
    assert call_control_api(mock, "DELETE", "faults/scheduled?account=sk-one").json["scheduled"] == expected
    assert call_control_api(mock, "GET", "faults/scheduled").json["scheduled"] == expected
    assert send_completion_request(mock, key="sk-one").status == 200
