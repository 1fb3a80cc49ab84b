"""Sends a probe and extracts the comparable fields of its response."""

import time

import httpx2
from msgspec import Struct

from shannon_mock.capture.redaction import SecretRedactor
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import coerce_dict, coerce_dict_list, coerce_str, decode_json_or
from shannon_mock.core.secrets import INVALID_KEY, mask_same_length
from shannon_mock.transport.upstream import Upstream
from shannon_mock.verify.probes import Probe

PROBE_TIMEOUT_SECONDS = 60
_MAX_RESPONSE_BYTES = 4 * 1024 * 1024


class ProbeResponse(Struct):
    #: None if the connection failed before the response was read.
    status: int | None = None
    #: A description of the body's structure.
    envelope: str = "no response"
    type: str | None = None
    message: str | None = None
    code: str | None = None
    has_request_id: bool = True
    model_ids: list[str] = []

    @property
    def is_error(self) -> bool:
        return self.status is not None and self.status >= 400


class Prober:
    """Sends probes to one server."""

    def __init__(self, http_client: httpx2.Client, upstream: Upstream, api_key: str) -> None:
        self.origin = upstream.origin
        self._http_client = http_client
        self._upstream = upstream
        self._api_key = api_key
        self._redactor = SecretRedactor(str(upstream.build_url(b"/")), [("authorization", api_key)])

    def send_probe(self, probe: Probe) -> ProbeResponse:
        """Send `probe`. Raise InvalidInput if the server is unreachable or returns 429."""
        try:
            http_response, body = self._send_request(probe)
        except (httpx2.ConnectError, httpx2.TimeoutException, httpx2.ProxyError) as error:
            raise InvalidInput(self._upstream.format_connection_error(error)) from None
        except httpx2.HTTPError:
            return ProbeResponse()
        if http_response.status_code == 429:
            raise InvalidInput(f"{self.origin} returned 429, so probing stopped; try again later")
        response = self._parse_body(body)
        response.status = http_response.status_code
        response.has_request_id = "x-request-id" in http_response.headers
        return response

    def _send_request(self, probe: Probe) -> tuple[httpx2.Response, bytes]:
        headers = {"content-type": "application/json", "accept-encoding": "identity"}
        if probe.auth != "none":
            api_key = self._api_key if probe.auth == "valid" else INVALID_KEY.decode()
            headers["authorization"] = f"Bearer {api_key}"
        method = "GET" if probe.body is None else "POST"
        url = self._upstream.build_url(probe.path.encode())
        deadline = time.monotonic() + PROBE_TIMEOUT_SECONDS
        body = bytearray()
        with self._http_client.stream(
            method, url, headers=headers, content=probe.body, follow_redirects=False
        ) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > _MAX_RESPONSE_BYTES or time.monotonic() > deadline:
                    break
        return response, bytes(body)

    def _parse_body(self, body: bytes) -> ProbeResponse:
        payload = coerce_dict(decode_json_or(body, None))
        error = coerce_dict(payload.get("error"))
        if not error:
            models = coerce_dict_list(payload.get("data"))
            return ProbeResponse(
                envelope="JSON with no error object" if payload else "no JSON object",
                model_ids=[self._redact_value(model.get("id")) for model in models],
            )
        return ProbeResponse(
            envelope="the Anthropic envelope" if payload.get("type") == "error" else "the OpenAI envelope",
            type=self._redact_value(error.get("type")) or None,
            message=self._redact_value(error.get("message")) or None,
            code=self._redact_value(error.get("code")) or None,
        )

    def _redact_value(self, value: object) -> str:
        """Return `value` as a string with secrets masked, including a key too short for the redactor."""
        text = self._redactor.redact_text(coerce_str(value))
        return text.replace(self._api_key, mask_same_length(self._api_key))
