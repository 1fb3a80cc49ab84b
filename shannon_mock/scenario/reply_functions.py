"""Calls to reply functions. A Python function never runs on the server's event loop, which it could block."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from inspect import isawaitable
from typing import Any
lazy from traceback import format_exc

from msgspec.structs import replace

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.parsing.nodes import convert_to_node
from shannon_mock.scenario.regex_matcher import SlowRegexError
from shannon_mock.scenario.schema.reply import REPLY
from shannon_mock.scenario.steps import Reply, ReplyFunction, ReplyTemplate
from shannon_mock.scenario.threads import find_running_loop, run_in_thread

_LOOP_RESPONSE_TIMEOUT_SECONDS = 0.5


async def call_reply_function(reply: ReplyFunction, conversation: Conversation) -> Reply:
    """Return the reply that `reply` computes for `conversation`. Any failure is raised as `MockError`."""
    result: Reply | ReplyFunction = reply
    while isinstance(result, ReplyFunction):
        if isinstance(result, ReplyTemplate):
            result = await _render_template(result, conversation)
        else:
            result = await _call_python_function(result, conversation)
    return replace(result, entry_id=reply.entry_id)


async def _render_template(template: ReplyTemplate, conversation: Conversation) -> Reply:
    render: Callable[[Conversation], Reply] = template.function
    try:
        return render(conversation)
    except SlowRegexError:
        return await run_in_thread(render, conversation)


async def _call_python_function(reply: ReplyFunction, conversation: Conversation) -> Reply | ReplyFunction:
    cancellation: Future[None] = Future()
    if find_running_loop() is None:
        return _compute_reply(reply, conversation, cancellation)
    try:
        return await run_in_thread(_compute_reply, reply, conversation, cancellation)
    finally:
        cancellation.set_result(None)


def _compute_reply(
    reply: ReplyFunction, conversation: Conversation, cancellation: Future[None]
) -> Reply | ReplyFunction:
    name = getattr(reply.function, "__name__", "function")
    try:
        value = reply.function(conversation)
        if isawaitable(value):
            value = _run_coroutine(_await_unless_cancelled(value, cancellation), reply.event_loop)
        return REPLY.read(convert_to_node(value, f"{name}()"))
    except InvalidInput as error:
        raise MockError(str(error)) from None
    except BaseException:  # pytest.fail() raises a BaseException, which must be reported too.
        raise MockError(f"{reply.location}: {name}() raised:\n{format_exc()}") from None


def _run_coroutine(coroutine: Coroutine[Any, Any, Any], loop: asyncio.AbstractEventLoop | None) -> Any:
    """Run `coroutine` on `loop`, whose asyncio objects it may share, or else on a new loop."""
    if loop is not None and _is_loop_responsive(loop):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()
    return asyncio.run(coroutine)


def _is_loop_responsive(loop: asyncio.AbstractEventLoop) -> bool:
    # A synchronous client in an async test blocks the loop until it has this very reply.
    if not loop.is_running():
        return False
    has_responded = threading.Event()
    loop.call_soon_threadsafe(has_responded.set)
    return has_responded.wait(_LOOP_RESPONSE_TIMEOUT_SECONDS)


async def _await_unless_cancelled(awaitable: Awaitable[Any], cancellation: Future[None]) -> Any:
    """Await `awaitable`, and cancel it when another thread resolves `cancellation`."""
    task = asyncio.ensure_future(awaitable)

    def cancel_task(_: Future[None]) -> None:
        with suppress(RuntimeError):  # The loop is closed if the task has finished.
            task.get_loop().call_soon_threadsafe(task.cancel)

    cancellation.add_done_callback(cancel_task)
    return await task
