"""The base URLs and the SDK clients of a `MockServer`."""

# The SDKs are optional, so inspect.signature() must not evaluate the annotations that name them.
from __future__ import annotations

import ssl
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from shannon_mock.server.factory import ApiServer

if TYPE_CHECKING:
    from anthropic import Anthropic, AsyncAnthropic
    from openai import AsyncOpenAI, OpenAI


class SdkClientFactory(ABC):
    api_key: str
    #: Closes the synchronous clients.
    _sdk_clients: ExitStack

    @property
    def url(self) -> str:
        """The base URL for Anthropic SDKs."""
        return self._get_running_server().url

    @property
    def openai_url(self) -> str:
        """The base URL for OpenAI SDKs: `url` with `/v1`."""
        return f"{self.url}/v1"

    def openai(self, **options: Any) -> OpenAI:
        """Return `openai.OpenAI(**options)` configured for this server. `stop` closes it."""
        from openai import DefaultHttpxClient, OpenAI

        client = OpenAI(**self._build_client_options(self.openai_url, DefaultHttpxClient, options))
        return self._sdk_clients.enter_context(client)

    def async_openai(self, **options: Any) -> AsyncOpenAI:
        """Return `openai.AsyncOpenAI(**options)` configured for this server. The caller closes it."""
        from openai import AsyncOpenAI, DefaultAsyncHttpxClient

        return AsyncOpenAI(**self._build_client_options(self.openai_url, DefaultAsyncHttpxClient, options))

    def anthropic(self, **options: Any) -> Anthropic:
        """Return `anthropic.Anthropic(**options)` configured for this server. `stop` closes it."""
        from anthropic import Anthropic, DefaultHttpxClient

        client = Anthropic(**self._build_client_options(self.url, DefaultHttpxClient, options))
        return self._sdk_clients.enter_context(client)

    def async_anthropic(self, **options: Any) -> AsyncAnthropic:
        """Return `anthropic.AsyncAnthropic(**options)` configured for this server. The caller closes it."""
        from anthropic import AsyncAnthropic, DefaultAsyncHttpxClient

        return AsyncAnthropic(**self._build_client_options(self.url, DefaultAsyncHttpxClient, options))

    def _build_client_options(
        self, base_url: str, http_client_class: Callable[..., Any], options: dict[str, Any]
    ) -> dict[str, Any]:
        client_options = {"base_url": base_url, "api_key": self.api_key, **options}
        if "http_client" not in options:
            # Ignores the proxy variables, and saves the time of loading the system's certificates.
            ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            server = self._get_running_server()
            if server.is_tls:
                ssl_context.load_verify_locations(server.certificate_authority.certificate_path)
            client_options["http_client"] = http_client_class(verify=ssl_context, trust_env=False)
        return client_options

    @abstractmethod
    def _get_running_server(self) -> ApiServer: ...
