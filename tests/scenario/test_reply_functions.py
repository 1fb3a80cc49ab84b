"""Reply functions that block or are `async`."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from support.http import send_completion_request, send_raw_request

TIMEOUT_SECONDS = 20


def test_blocking_functions_run_concurrently_and_can_call_server(mock):
    # More than the 32 threads of a default executor.
    request_count = 40
    barrier = threading.Barrier(request_count, timeout=TIMEOUT_SECONDS)

    def count_requests(conversation):
        barrier.wait()
        return f"{conversation.user} of {len(mock.log())}"

    def send_request(index):
        return send_completion_request(mock, prompt=str(index), key=f"sk-{index}").json

    mock.reply(count_requests)
    with ThreadPoolExecutor(request_count) as executor:
        responses = list(executor.map(send_request, range(request_count)))
    texts = [response["choices"][0]["message"]["content"] for response in responses]
    assert texts == [f"{index} of {request_count}" for index in range(request_count)]


def test_async_function_shares_event_loop_with_test(mock):
    async def run_test():
        prompts = asyncio.Queue()
        replies = asyncio.Queue()

        async def get_reply(conversation):
            await prompts.put(conversation.user)
            return await replies.get()

        mock.reply(get_reply)
        response = asyncio.create_task(asyncio.to_thread(send_completion_request, mock))
        await replies.put(await prompts.get() + " there")
        await response

    asyncio.run(asyncio.wait_for(run_test(), TIMEOUT_SECONDS), debug=True)
    assert mock.requests[0].reply.text == "Hi there"


def test_async_function_runs_while_synchronous_client_blocks_test_loop(mock):
    async def get_reply(conversation):
        await asyncio.sleep(0)
        return conversation.user

    async def run_test():
        mock.reply(get_reply)
        send_completion_request(mock)

    asyncio.run(run_test())
    assert mock.requests[0].reply.text == "Hi"


def test_disconnect_cancels_async_function(mock):
    has_started = threading.Event()
    is_cancelled = threading.Event()

    async def wait_forever(conversation):
        has_started.set()
        try:
            await asyncio.Event().wait()
        finally:
            is_cancelled.set()

    mock.reply(wait_forever)
    with send_raw_request(mock, stream=True):
        assert has_started.wait(TIMEOUT_SECONDS)
    assert is_cancelled.wait(TIMEOUT_SECONDS)


def test_exception_in_async_function_is_mock_error(mock):
    async def raise_error(conversation):
        raise KeyError("order")

    mock.reply(raise_error)
    assert "KeyError: 'order'" in send_completion_request(mock).error["message"]
