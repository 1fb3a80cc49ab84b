"""A minimal asynchronous HTTP client that can hold thousands of connections on one core."""

import asyncio
import json
import re
import ssl
import time

from benchmarks.load import build_request
from benchmarks.servers import PATHS

LAST_CHUNK = b"\r\n0\r\n\r\n"
#: A reserved name, so that a request that escapes the proxy reaches nobody.
INTERCEPTED_HOST = "provider.test"

_BUFFER_LIMIT_BYTES = 2**24
_BANNER_TIMEOUT_SECONDS = 30


def open_connection(server):
    return asyncio.open_connection("127.0.0.1", server.port, limit=_BUFFER_LIMIT_BYTES)


class ProxyClient:
    """Opens connections through the proxy of a server that runs with `--intercept`."""

    def __init__(self, server):
        deadline = time.monotonic() + _BANNER_TIMEOUT_SECONDS
        while "ANTHROPIC_API_KEY" not in (banner := server.read_output()):
            if time.monotonic() > deadline:
                raise SystemExit(f"the server printed no variables:\n{banner}")
            time.sleep(0.01)
        variables = dict(re.findall(r"^export (\w+)=(\S+)", banner, re.MULTILINE))
        self.port = int(variables["HTTPS_PROXY"].rpartition(":")[2])
        self._ssl_context = ssl.create_default_context(cafile=variables["SSL_CERT_FILE"])

    async def open_tunnel(self, host, port):
        reader, writer = await open_connection(self)
        writer.write(f"CONNECT {host}:{port} HTTP/1.1\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        return reader, writer

    async def open_intercepted_connection(self):
        reader, writer = await self.open_tunnel(INTERCEPTED_HOST, 443)
        await writer.start_tls(self._ssl_context, server_hostname=INTERCEPTED_HOST)
        return reader, writer


def encode_http_request(method, path, body, headers):
    data = json.dumps(body).encode()
    header_lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    head = f"{method} {path} HTTP/1.1\r\nhost: localhost\r\n{header_lines}content-length: {len(data)}\r\n\r\n"
    return head.encode() + data


def encode_request(api, key, scenario=None, prompt="Hello", *, fault=None, **fields):
    prefix = f"/_s/{scenario}" if scenario else ""
    headers = {"x-api-key": key} | ({"x-mock-fault": fault} if fault else {})
    return encode_http_request("POST", prefix + PATHS[api], build_request(api, prompt, **fields), headers)


async def read_response(reader):
    """Return the status and the body. A chunked body is not decoded."""
    head = await reader.readuntil(b"\r\n\r\n")
    status = int(head[9:12])
    if b"chunked" in head:
        first_byte = await reader.readexactly(1)
        return status, first_byte + await reader.readuntil(b"\r\n\r\n" if first_byte == b"0" else LAST_CHUNK)
    content_length = int(head.partition(b"content-length: ")[2].split()[0])
    return status, await reader.readexactly(content_length)


async def call_control_api(connection, method, path, body=None):
    """Send a control request on `connection`, and return its JSON response, which must have status 200."""
    reader, writer = connection
    writer.write(encode_http_request(method, f"/_mock/{path}", body, {}))
    status, response_body = await read_response(reader)
    assert status == 200, (method, path, status, response_body)
    return json.loads(response_body)
