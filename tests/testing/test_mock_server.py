"""The Python API."""

import asyncio
import subprocess
import sys
import threading

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

import shannon_mock
from shannon_mock import InvalidInput, MockServer, create_app
from support.http import build_request_body, read_until, send_completion_request, send_raw_request

CHAT_REQUEST = build_request_body("chat")


def test_public_names_are_exported():
    assert shannon_mock.__all__ == [
        "AccountState",
        "Conversation",
        "Hold",
        "InvalidInput",
        "JournalOverflowError",
        "MockServer",
        "Record",
        "create_app",
    ]
    assert all(getattr(shannon_mock, name).__name__ == name for name in shannon_mock.__all__)


def test_async_clients_reach_the_server(mock):
    async def send_requests():
        async with mock.async_openai() as openai, mock.async_anthropic() as anthropic:
            return await asyncio.gather(
                openai.chat.completions.create(**CHAT_REQUEST),
                anthropic.messages.create(**CHAT_REQUEST, max_tokens=9),
            )

    mock.reply("Hi")
    chat, message = asyncio.run(send_requests())
    assert chat.choices[0].message.content == message.content[0].text == "Hi"


def test_reply_function_returns_text_or_steps_and_can_call_the_server(mock):
    mock.reply(
        lambda conversation: (
            conversation.user.upper() if conversation.api == "chat" else [{"think": str(len(mock.requests))}]
        )
    )
    assert send_completion_request(mock).json["choices"][0]["message"]["content"] == "HI"
    assert send_completion_request(mock, "messages").json["content"][0]["thinking"] == "2"


@pytest.mark.parametrize(
    ("function", "expected_message"),
    [(lambda _: 1 / 0, "ZeroDivisionError"), (lambda _: {"sya": "x"}, "did you mean 'say'?")],
)
def test_failing_reply_function_returns_mock_error(mock, function, expected_message):
    mock.reply(function)
    assert (
        send_completion_request(mock).error["type"] == "mock_error" and expected_message in mock.mistakes[0]
    )
    assert mock.account().reserved == 0


@pytest.mark.parametrize("scenario", ["helo", {"repyl": "x"}, {"reply": {1, 2}}, "missing.yaml"])
def test_use_rejects_invalid_scenario(mock, scenario):
    with pytest.raises(InvalidInput):
        mock.use(scenario)


def test_unknown_option_is_rejected():
    with pytest.raises(InvalidInput, match="did you mean 'seed'"):
        MockServer(sede=1)


def test_stop_aborts_open_streams_and_joins_threads():
    initial_threads = set(threading.enumerate())
    with MockServer("stall") as mock:
        connection = send_raw_request(mock, stream=True)
        read_until(connection, b"about")
    connection.close()
    assert set(threading.enumerate()) <= initial_threads
    assert (mock.requests[0].outcome, mock.account().reserved) == ("abandoned", 0)


def test_sdk_client_trusts_tls_certificate():
    with MockServer("hello", tls=True) as mock:
        assert mock.url.startswith("https://")
        assert (
            mock.openai()
            .chat.completions.create(**CHAT_REQUEST)
            .choices[0]
            .message.content.startswith("Hello")
        )


def test_create_app_works_standalone_and_mounted():
    app = create_app("hello")
    for root_app, prefix in ((app, ""), (Starlette(routes=[Mount("/llm", app)]), "/llm")):
        with TestClient(root_app, base_url="http://localhost") as client:
            response = client.post(
                f"{prefix}/v1/chat/completions", json=CHAT_REQUEST, headers={"x-api-key": "k"}
            )
            assert (
                client.get(f"{prefix}/_mock/requests").json()["requests"][-1]["id"]
                == response.headers["x-request-id"]
            )
            assert response.json()["choices"][0]["message"]["content"].startswith("Hello")


def get_imported_modules(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(result.stdout.split())


def test_dependencies_are_imported_lazily():
    assert not {"uvicorn", "msgspec", "yaml"} & get_imported_modules(
        "import shannon_mock.pytest_plugin, shannon_mock.cli"
    )
    server_modules = get_imported_modules(
        "from shannon_mock import MockServer\nwith MockServer('hello'): pass"
    )
    assert "uvicorn" in server_modules and not {"faker", "starlette"} & server_modules
