"""The wire output of each format, including the service's quirks."""

import re

import pytest

from support.http import APIS, MAX_TOKENS_FIELDS, build_request_body, send_completion_request, send_request

THINK_SAY_CALL = [{"think": "Hm, yes."}, "It is 21 °C", {"call": "get_weather", "args": {"city": "Málaga"}}]


def test_chat_stream(mock):
    mock.reply(THINK_SAY_CALL)
    reply = send_completion_request(mock, stream=True, n=3, stream_options={"include_usage": False})
    assert reply.headers["content-type"].startswith("text/event-stream")
    assert reply.headers["cache-control"] == "no-cache, no-transform"
    assert (reply.headers["transfer-encoding"], reply.headers["connection"]) == ("chunked", None)
    assert reply.body.endswith(b"}\n\ndata: [DONE]\n\n") and "°C".encode() in reply.body
    *chunks, last = reply.events
    deltas = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
    assert deltas[:4] == [
        {"role": "assistant", "content": ""},
        {"reasoning_content": "Hm,"},
        {"reasoning_content": " yes."},
        {"content": "It"},
    ]
    assert deltas[-1]["tool_calls"][0]["function"] == {
        "name": "get_weather",
        "arguments": '{"city":"Málaga"}',
    }
    assert last["choices"] == [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]
    assert last["usage"] == {"prompt_tokens": 1, "completion_tokens": 12, "total_tokens": 13}


def test_chat_content_is_null_with_only_tool_calls(mock):
    assert (
        send_completion_request(mock, scenario="tool-call").json["choices"][0]["message"]["content"] is None
    )


def test_messages_stream_preserves_step_order(mock):
    mock.reply([{"call": "f", "args": {}}, {"think": "Hm"}, "A", {"wait": 0}, "B"])
    reply = send_completion_request(mock, "messages", stream=True)
    assert re.findall(r"event: (\w+)", reply.body.decode()) == [event["type"] for event in reply.events]
    assert b"[DONE]" not in reply.body
    starts = [
        (event["index"], event["content_block"]["type"])
        for event in reply.events
        if event["type"] == "content_block_start"
    ]
    assert starts == [(0, "tool_use"), (1, "thinking"), (2, "text")]
    assert send_completion_request(mock, "messages").json["content"][2] == {"type": "text", "text": "AB"}


def test_responses_stream_has_full_event_sequence(mock):
    mock.reply([{"think": "Hm"}, "Yes", {"call": "f", "args": {}}])
    events = send_completion_request(mock, "responses", stream=True).events
    assert " ".join(event["type"].removeprefix("response.") for event in events) == (
        "created in_progress "
        "output_item.added reasoning_summary_part.added reasoning_summary_text.delta "
        "reasoning_summary_text.done reasoning_summary_part.done output_item.done "
        "output_item.added content_part.added output_text.delta output_text.done content_part.done output_item.done "
        "output_item.added function_call_arguments.delta function_call_arguments.done output_item.done completed"
    )
    output = events[-1]["response"]["output"]
    assert [event["item"] for event in events if event["type"] == "response.output_item.done"] == output
    assert all(
        event["item_id"] == output[event["output_index"]]["id"] for event in events if "item_id" in event
    )


def test_error_event_ends_stream(mock):
    mock.use("mid-stream-error")
    error = {"type": "overloaded_error", "message": "Overloaded"}
    chat = send_completion_request(mock, stream=True)
    assert chat.events[-1] == {"error": error} and b"[DONE]" not in chat.body
    assert send_completion_request(mock, "messages", stream=True).events[-1] == {
        "type": "error",
        "error": error,
    }
    error_event, failed = send_completion_request(mock, "responses", stream=True).events[-2:]
    assert (
        error_event["message"]
        == error_event["error"]["message"]
        == failed["response"]["error"]["message"]
        == "Overloaded"
    )


@pytest.mark.parametrize("api", APIS)
def test_ids_are_well_formed_and_unique(mock, api):
    bodies = "".join(
        send_completion_request(mock, api, scenario="parallel-tools").body.decode() for _ in range(3)
    )
    ids = re.findall(r'"(?:call_)?id":"([^"]+)"', bodies)
    assert len(ids) == len(set(ids)) >= 9
    assert all(re.fullmatch("(chatcmpl-|(msg|call|toolu|resp|fc)_)[0-9a-f]{24}", id) for id in ids)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_output_is_truncated_at_max_tokens_and_later_steps_are_skipped(mock, api, stream):
    mock.reply([{"think": "1234"}, {"say": ["abc", "defgh", "ijk"]}, {"error": "overloaded"}])
    assert send_completion_request(mock, api, stream=stream, **{MAX_TOKENS_FIELDS[api]: 2}).status == 200
    [record] = mock.requests
    assert (record.reply.text, record.reply.finish, record.usage.output) == ("abcd", "length", 2)


def test_chat_and_responses_report_truncation(mock):
    mock.use("hello")
    assert (
        send_completion_request(mock, max_tokens=99, max_completion_tokens=1).json["choices"][0][
            "finish_reason"
        ]
        == "length"
    )
    last = send_completion_request(mock, "responses", max_output_tokens=1, stream=True).events[-1]
    assert last["type"] == "response.incomplete"
    assert last["response"]["incomplete_details"] == {"reason": "max_output_tokens"}


def test_messages_reports_max_tokens_only_when_streaming_shannon_model(mock):
    mock.use("hello")

    def get_streamed_stop_reason(model):
        return send_completion_request(mock, "messages", model=model, max_tokens=1, stream=True).events[-2][
            "delta"
        ]["stop_reason"]

    assert (get_streamed_stop_reason("shannon-3"), get_streamed_stop_reason("kimi-k3-3bit-reap")) == (
        "max_tokens",
        "end_turn",
    )
    assert send_completion_request(mock, "messages", max_tokens=1).json["stop_reason"] == "end_turn"


def test_tool_call_exceeding_max_tokens_is_omitted(mock):
    choice = send_completion_request(mock, scenario="parallel-tools", max_tokens=15).json["choices"][0]
    assert (len(choice["message"]["tool_calls"]), choice["finish_reason"]) == (1, "length")


def test_earliest_stop_sequence_truncates_across_steps(mock):
    mock.reply([{"think": "END"}, "one E", "ND two STOP"])
    choice = send_completion_request(mock, stop=["STOP", "END"]).json["choices"][0]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("one ", "stop")
    message = send_completion_request(mock, "messages", stop_sequences=["two"]).json
    assert (message["content"][1]["text"], message["stop_reason"]) == ("one END ", "end_turn")


def test_finish_and_usage_steps_override_defaults_and_max_tokens(mock):
    mock.reply(["A long answer", {"finish": "content_filter"}, {"usage": {"input": 7, "output": 9}}])
    chat = send_completion_request(mock, max_tokens=1).json
    assert (chat["choices"][0]["finish_reason"], chat["usage"]["total_tokens"]) == ("content_filter", 16)
    assert chat["choices"][0]["message"]["content"] == "A long answer"
    assert send_completion_request(mock, "messages").json["stop_reason"] == "refusal"
    assert send_completion_request(mock, "responses").json["incomplete_details"] == {
        "reason": "content_filter"
    }


def test_count_tokens_is_free_and_matches_completion_usage(mock):
    content = [{"type": "text", "text": "What is this?"}, {"type": "image", "source": {"data": "A" * 9999}}]
    request = {
        "model": "shannon-3",
        "system": "Be brief.",
        "messages": [{"role": "user", "content": content}],
    }
    client = mock.anthropic(_strict_response_validation=True)
    input_tokens = client.messages.count_tokens(**request).input_tokens
    assert (mock.account().spent, mock.account().flood_used) == (0, 0)
    assert input_tokens == client.messages.create(**request, max_tokens=5).usage.input_tokens == 765 + 6


def test_both_sdks_parse_the_model_list(mock):
    model_ids = [
        [model.id for model in sdk(_strict_response_validation=True).models.list()]
        for sdk in (mock.openai, mock.anthropic)
    ]
    assert model_ids[0] == model_ids[1] and len(model_ids[0]) == 9


def test_stored_responses_are_scoped_to_account(mock):
    mock.use(
        {
            "turns": [
                {"reply": {"call": "f", "args": {}}},
                {"expect": {"result": "f"}, "reply": {"echo": "system"}},
            ]
        }
    )
    first = send_completion_request(mock, "responses", instructions="Old").json
    call = first["output"][0]
    result = {
        "type": "function_call_output",
        "call_id": call["call_id"],
        "output": [{"type": "input_text", "text": "7"}],
    }
    chained = send_completion_request(
        mock, "responses", [result], previous_response_id=first["id"], instructions="New"
    )
    input_with_reference = [
        {"role": "user", "content": "Hi"},
        {"type": "item_reference", "id": call["id"]},
        result,
    ]
    assert chained.json["output"][0]["content"][0]["text"] == "New"
    assert (
        send_completion_request(mock, "responses", input_with_reference, instructions="New").json["usage"]
        == chained.json["usage"]
    )
    for response in (
        send_completion_request(mock, "responses", input_with_reference, key="other"),
        send_completion_request(mock, "responses", previous_response_id="x"),
    ):
        assert response.error["type"] == "mock_error"


def test_call_addresses_namespaced_and_custom_tools(mock):
    mock.reply(
        [{"call": "agents.spawn", "args": {}}, {"call": "patch", "args": "*** Begin"}, {"call": "late"}]
    )
    tools = [
        {"type": "web_search"},
        {"type": "namespace", "name": "agents", "tools": [{"type": "function", "name": "spawn"}]},
        {"type": "custom", "name": "patch"},
    ]
    schema = {"type": "object", "properties": {"n": {"const": 3}}, "required": ["n"]}
    additional_tools = {
        "type": "additional_tools",
        "tools": [{"type": "function", "name": "late", "parameters": schema}],
    }
    spawn, patch, late = send_completion_request(
        mock, "responses", [additional_tools, {"role": "user", "content": "Go"}], tools=tools
    ).json["output"]
    assert (spawn["name"], spawn["namespace"]) == ("spawn", "agents")
    assert (patch["type"], patch["input"]) == ("custom_tool_call", "*** Begin")
    assert late["arguments"] == '{"n":3}'


def test_call_and_result_address_deferred_tool(mock):
    call = {"call": "goals.create", "args": {}}
    mock.use({"rules": [{"when": {"result": "goals.create"}, "reply": "Done"}], "reply": call})
    [item] = send_completion_request(mock, "responses", tools=[{"type": "tool_search"}]).json["output"]
    assert (item["namespace"], item["name"]) == ("goals", "create")
    result = {"type": "function_call_output", "call_id": item["call_id"], "output": "ok"}
    assert (
        send_completion_request(mock, "responses", [item, result]).json["output"][0]["content"][0]["text"]
        == "Done"
    )


def test_accept_header_does_not_enable_streaming(mock):
    headers = {"x-api-key": "k", "accept": "text/event-stream", "content-type": "text/plain"}
    assert (
        send_request(mock.url, "POST", "/v1/responses", build_request_body("responses"), headers).json[
            "object"
        ]
        == "response"
    )
