"""Builds the mock's HTTP server for `serve`, `run` and `MockServer`."""

import os
import socket
import threading
from typing import override
lazy from secrets import token_urlsafe

from shannon_mock.engine.state import ServerState
from shannon_mock.server.app import MockApp
from shannon_mock.server.http_server import HttpServer, Listener
from shannon_mock.server.parent_proxy import ParentProxies
from shannon_mock.server.proxy import InterceptingProxy
lazy from shannon_mock.server.tls import CertificateAuthority

_CONTROL_TOKEN_BYTES = 18


class ApiServer(HttpServer):
    """An `HttpServer` for the mock API, with its proxy and the credentials that its clients need."""

    def __init__(self, state: ServerState, listener: Listener, intercepted_hosts: frozenset[str]) -> None:
        settings = state.settings
        self._state = state
        #: True if the user configured no `control_token`, and so has to be shown this one.
        self.is_token_generated = not listener.is_loopback and not settings.control_token
        self.control_token = settings.control_token
        if self.is_token_generated:
            self.control_token = token_urlsafe(_CONTROL_TOKEN_BYTES)
        self.intercepted_hosts = intercepted_hosts
        self.is_tls = settings.tls
        self._tls_hosts = _list_own_hosts(listener) if settings.tls else []
        self._authority: CertificateAuthority | None = None
        self._authority_lock = threading.Lock()
        self._mock_app = MockApp(state, self.control_token)
        ssl_context = self.certificate_authority.server_context if settings.tls else None
        super().__init__(self._mock_app, listener, ssl_context)
        self.proxy: InterceptingProxy | None = None
        if intercepted_hosts:
            self.proxy = InterceptingProxy(
                intercepted_hosts, ParentProxies(os.environ), self._serve_intercepted, self.report_error
            )

    @property
    def certificate_authority(self) -> CertificateAuthority:
        """The CA for `--tls` and the intercepted hosts. It is created on first use, from any thread."""
        with self._authority_lock:
            if self._authority is None:
                hosts = sorted(self.intercepted_hosts)
                self._authority = CertificateAuthority(
                    [*hosts, *self._tls_hosts] or ["localhost"], dotted_hosts=hosts
                )
            return self._authority

    @override
    async def start(self) -> None:
        await super().start()
        if self.proxy:
            self.proxy.start()

    @override
    async def shutdown(self) -> None:
        if self.proxy:
            await self.proxy.shutdown()
        await super().shutdown()
        await self._state.aclose()
        if self._authority:
            self._authority.close()

    async def _serve_intercepted(
        self, client: socket.socket, *, tls_host: str | None, initial_data: bytes
    ) -> None:
        ssl_context = None
        if tls_host is not None:
            authority = self.certificate_authority
            ssl_context = authority.dotted_context if tls_host.endswith(".") else authority.server_context
        await self.serve_connection(client, self._mock_app.handle_intercepted, ssl_context, initial_data)


def create_server(state: ServerState, host: str, port: int, *, intercept: bool = False) -> ApiServer:
    """Bind `host` and `port`, and return a server for `state` that has not started yet.

    With `intercept`, it also has a proxy for the hosts in the `intercept` setting, which reaches other hosts
    through the proxy that `os.environ` names now. A control token is generated if `host` is not a loopback
    address and the settings have none.
    """
    intercepted_hosts = frozenset(state.settings.intercept if intercept else ())
    return ApiServer(state, Listener(host, port), intercepted_hosts)


def _list_own_hosts(listener: Listener) -> list[str]:
    hosts = [listener.host, "localhost", "127.0.0.1", "::1"]
    machine_name = socket.gethostname()
    if machine_name.replace("-", "").replace(".", "").isalnum():
        hosts.append(machine_name)
    return hosts
