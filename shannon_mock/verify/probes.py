"""The requests that `verify` sends.

Each should be rejected or free of charge. In case it is not, its output limit is 1 token.
"""

from typing import Any, Literal

from msgspec import Struct, json

from shannon_mock.provider.routes import MAX_BODY_BYTES, REPLY_PATHS

_UNKNOWN_MODEL = "no-such-model"
_UNKNOWN_ROUTE = "/v1/no-such-route"


class Probe(Struct, frozen=True):
    #: Names the defect in the request, or the route under test.
    description: str
    path: str = REPLY_PATHS["chat"]
    #: None makes the probe a GET request.
    body: bytes | None = None
    auth: Literal["valid", "invalid", "none"] = "valid"
    #: The first probe of each error is its primary probe, from which config suggestions are derived.
    expected_error: str | None = None
    #: For a request with two defects: their errors, in the order in which the mock checks them.
    error_order: tuple[str, str] | None = None


MODEL_LIST_PROBE = Probe("the model list", "/v1/models")
#: How many probes at the start of `build_probes` together show whether the API key is valid.
KEY_CHECK_PROBE_COUNT = 3


def build_probes(model_id: str, *, include_size_probes: bool) -> list[Probe]:
    def encode_body(**overrides: Any) -> bytes:
        """Encode a valid Chat request updated with `overrides`. A value of None removes the field."""
        messages = [{"role": "user", "content": "Hi"}]
        fields = {"model": model_id, "max_tokens": 1, "messages": messages, **overrides}
        return json.encode({name: value for name, value in fields.items() if value is not None})

    valid_body = encode_body()
    malformed_body = valid_body[:-1]
    unknown_model_body = encode_body(model=_UNKNOWN_MODEL)
    wrong_type_body = encode_body(temperature="warm")
    responses_body = encode_body(
        model=_UNKNOWN_MODEL, messages=None, max_tokens=None, input="Hi", max_output_tokens=1
    )
    probes = [
        Probe("an invalid key", body=valid_body, auth="invalid", expected_error="invalid_key"),
        Probe("an unknown model", body=unknown_model_body, expected_error="unknown_model"),
        Probe("an empty list of messages", body=encode_body(messages=[]), expected_error="invalid_request"),
        Probe("no key", body=valid_body, auth="none", expected_error="missing_key"),
        Probe("an unknown route", _UNKNOWN_ROUTE, expected_error="not_found"),
        Probe("GET on a POST route", expected_error="method_not_allowed"),
        Probe("broken JSON", body=malformed_body, expected_error="invalid_json"),
        Probe("a field of the wrong type", body=wrong_type_body, expected_error="invalid_field"),
        Probe("a missing field", body=encode_body(messages=None), expected_error="invalid_field"),
        Probe(
            "an unknown model on /v1/messages",
            REPLY_PATHS["messages"],
            unknown_model_body,
            expected_error="unknown_model",
        ),
        Probe(
            "an unknown model on /v1/responses",
            REPLY_PATHS["responses"],
            responses_body,
            expected_error="unknown_model",
        ),
        Probe("/v1/embeddings", "/v1/embeddings", responses_body, expected_error="not_found"),
        Probe("/v1/messages/count_tokens", "/v1/messages/count_tokens", valid_body),
        Probe("the route and the key", _UNKNOWN_ROUTE, auth="none", error_order=("not_found", "missing_key")),
        Probe(
            "the key and the JSON",
            body=malformed_body,
            auth="invalid",
            error_order=("invalid_key", "invalid_json"),
        ),
        Probe(
            "the JSON and the fields",
            body=wrong_type_body[:-1],
            error_order=("invalid_json", "invalid_field"),
        ),
        Probe(
            "the fields and the model",
            body=encode_body(model=_UNKNOWN_MODEL, temperature="warm"),
            error_order=("invalid_field", "unknown_model"),
        ),
        Probe(
            "the model and the values",
            body=encode_body(model=_UNKNOWN_MODEL, messages=[]),
            error_order=("unknown_model", "invalid_request"),
        ),
    ]
    if include_size_probes:
        probes += _build_size_probes(valid_body)
    return probes


def _build_size_probes(valid_body: bytes) -> list[Probe]:
    # The padding is JSON whitespace, which adds no input tokens.
    oversized_body = valid_body.ljust(MAX_BODY_BYTES + 1)
    malformed_body = valid_body[:-1].ljust(MAX_BODY_BYTES + 1)
    return [
        Probe("a body above 32 MiB", body=oversized_body, expected_error="too_large"),
        Probe(
            "the key and the size",
            body=oversized_body,
            auth="invalid",
            error_order=("invalid_key", "too_large"),
        ),
        Probe("the size and the JSON", body=malformed_body, error_order=("too_large", "invalid_json")),
    ]
