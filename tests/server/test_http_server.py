"""`HttpServer`, with an app other than the mock's."""

import asyncio

import pytest
from starlette.responses import PlainTextResponse

from shannon_mock.server.http_server import HttpServer, Listener, run_event_loop
from shannon_mock.server.thread import ServerThread
from support.http import send_request


def test_any_asgi_app_is_served():
    server = HttpServer(PlainTextResponse("Hello"), Listener("127.0.0.1", 0))
    thread = ServerThread(server)
    try:
        assert send_request(server.url, "GET", "/").body == b"Hello"
    finally:
        thread.stop()


def test_background_task_exception_propagates_and_closes_the_socket():
    server = HttpServer(PlainTextResponse("Hello"), Listener("127.0.0.1", 0))

    async def raise_error():
        raise RuntimeError("injected")

    async def serve():
        await server.start()
        await server.serve_until(asyncio.Event(), raise_error)

    with pytest.RaisesGroup(RuntimeError):
        run_event_loop(serve())
    assert server.listener.socket.fileno() == -1
