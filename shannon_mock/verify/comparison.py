"""Sends the same probes to an upstream server and to the mock, and compares the responses."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

import httpx2
from msgspec import Struct

from shannon_mock.capture.yaml_dumper import dump_yaml
from shannon_mock.config.loader import LoadedConfig
from shannon_mock.config.settings import Settings
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import quote_user_text
from shannon_mock.provider.models import DEFAULT_MODEL, MODELS, UNITS_PER_USD
from shannon_mock.testing.mock_server import MockServer
from shannon_mock.transport.upstream import Upstream
from shannon_mock.verify.prober import PROBE_TIMEOUT_SECONDS, Prober, ProbeResponse
from shannon_mock.verify.probes import KEY_CHECK_PROBE_COUNT, MODEL_LIST_PROBE, Probe, build_probes

_CONFIGURABLE_FIELDS = ("status", "type", "message", "code")
_MAX_COMPARED_CHARS = 200


class Difference(Struct):
    description: str
    #: The config keys of the setting that removes this difference; empty if no setting does.
    setting_path: tuple[str, ...] = ()
    setting_value: Any = None
    #: Shown to the user when `setting_path` is empty.
    advice: str = "no setting changes this"


class ProbeResult(Struct):
    probe: Probe
    upstream: ProbeResponse
    mock: ProbeResponse


def verify_upstream(
    upstream: Upstream, api_key: str, settings: Settings, *, include_size_probes: bool
) -> list[Difference]:
    """Return the differences between `upstream` and a mock with the models and errors of `settings`."""
    if not (api_key and api_key.isascii() and api_key.isprintable() and " " not in api_key):
        raise InvalidInput("the API key must be non-empty printable ASCII with no spaces")
    mock_settings = Settings(models=settings.models, errors=settings.errors, any_model=settings.any_model)
    with (
        MockServer(config=LoadedConfig(mock_settings, {})) as server,
        httpx2.Client(timeout=PROBE_TIMEOUT_SECONDS) as upstream_client,
        httpx2.Client(timeout=PROBE_TIMEOUT_SECONDS, trust_env=False) as mock_client,
    ):
        upstream_prober = Prober(upstream_client, upstream, api_key)
        mock_prober = Prober(mock_client, Upstream(server.url), server.api_key)
        results = _run_probes(upstream_prober, mock_prober, include_size_probes=include_size_probes)
    differences = [
        *_compare_model_lists(results[0]),
        *_compare_responses(results),
        *_compare_check_order(results),
    ]
    if not all(result.upstream.has_request_id for result in results):
        differences.append(Difference("x-request-id: the mock always sends it, and the server does not"))
    return differences


def format_config_yaml(differences: list[Difference]) -> str:
    """Return the config file settings that remove `differences`, or "" if there are none."""
    config: dict[str, Any] = {}
    for difference in differences:
        if difference.setting_path:
            *parent_keys, setting_key = difference.setting_path
            section = config
            for key in parent_keys:
                section = section.setdefault(key, {})
            section[setting_key] = difference.setting_value
    return dump_yaml(config) if config else ""


def _run_probes(upstream: Prober, mock: Prober, *, include_size_probes: bool) -> list[ProbeResult]:
    """Return the result of the model list probe, followed by the results of all other probes."""
    model_list = ProbeResult(
        MODEL_LIST_PROBE, upstream.send_probe(MODEL_LIST_PROBE), mock.send_probe(MODEL_LIST_PROBE)
    )
    status = model_list.upstream.status
    if status is None:
        raise InvalidInput(f"{upstream.origin} closed the connection or sent an invalid HTTP response")
    if 300 <= status < 400:
        raise InvalidInput(
            f"{upstream.origin} returned a redirect ({status}), which is not followed because it could leak"
            " the API key; pass the final URL"
        )
    upstream_model_id, mock_model_id = _select_model_ids(model_list)
    upstream_probes = build_probes(upstream_model_id, include_size_probes=include_size_probes)
    mock_probes = build_probes(mock_model_id, include_size_probes=include_size_probes)
    results = []
    for upstream_probe, mock_probe in zip(upstream_probes, mock_probes, strict=True):
        response = upstream.send_probe(upstream_probe)
        results.append(ProbeResult(upstream_probe, response, mock.send_probe(mock_probe)))
        # With a rejected key, every later response would be reported as a difference.
        if len(results) == KEY_CHECK_PROBE_COUNT and _is_key_rejected(results):
            raise InvalidInput(f"{upstream.origin} rejected the API key with status {response.status}")
    return [model_list, *results]


def _select_model_ids(model_list: ProbeResult) -> tuple[str, str]:
    """Return a model id for the upstream and one for the mock, identical if possible.

    Each server must list its model, or every probe would also trigger `unknown_model`.
    """
    upstream_ids = [model_id for model_id in model_list.upstream.model_ids if model_id]
    mock_ids = model_list.mock.model_ids
    for model_id in upstream_ids:
        if model_id.lower() in mock_ids:
            return model_id, model_id
    return (upstream_ids or mock_ids)[0], mock_ids[0]


def _is_key_rejected(key_check_results: list[ProbeResult]) -> bool:
    invalid_key_response, *user_key_responses = (result.upstream for result in key_check_results)
    return all(
        response.is_error and (response.status == 401 or response == invalid_key_response)
        for response in user_key_responses
    )


def _compare_model_lists(model_list: ProbeResult) -> Iterator[Difference]:
    if model_list.upstream.status != 200:
        return
    upstream_ids = dict.fromkeys(model_id.lower() for model_id in model_list.upstream.model_ids if model_id)
    mock_ids = model_list.mock.model_ids
    if not upstream_ids:
        yield Difference("the model list: the server's has no model ids under data")
        return
    # A model list has no prices, so the default model's price is the placeholder.
    price = MODELS[DEFAULT_MODEL].input * 10**6 / UNITS_PER_USD
    for model_id in upstream_ids:
        if model_id not in mock_ids:
            description = (
                f"the model {quote_user_text(model_id)}: only the server lists it; set its real prices"
            )
            yield Difference(description, ("models", model_id), {"input": price, "output": price})
    for model_id in mock_ids:
        if model_id not in upstream_ids:
            description = f"the model {quote_user_text(model_id)}: only the mock lists it"
            if model_id in MODELS:
                yield Difference(description, ("models", model_id), None)
            else:
                yield Difference(description, advice="remove it from models in the config file")


def _compare_responses(results: list[ProbeResult]) -> Iterator[Difference]:
    """Yield each difference once, even if several probes show it."""
    reported: set[tuple[str, str, Any]] = set()
    primary_results = _get_primary_results(results)
    for result in results:
        probe = result.probe
        if probe.error_order:
            continue
        is_primary = probe.expected_error is not None and primary_results[probe.expected_error] is result
        for field in _get_differing_fields(result, is_primary=is_primary):
            signature = probe.expected_error or probe.description, field, getattr(result.upstream, field)
            if signature not in reported:
                reported.add(signature)
                yield _build_field_difference(result, field, is_primary=is_primary)


def _get_primary_results(results: list[ProbeResult]) -> dict[str, ProbeResult]:
    """Map each error name to the result of the first probe that expects it."""
    return {
        result.probe.expected_error: result for result in reversed(results) if result.probe.expected_error
    }


def _get_differing_fields(result: ProbeResult, *, is_primary: bool) -> list[str]:
    upstream, mock = result.upstream, result.mock
    fields: tuple[str, ...]
    if not (upstream.is_error and mock.is_error):
        fields = ("status",)
    elif upstream.envelope != mock.envelope:
        fields = ("status", "envelope")
    elif is_primary:
        fields = _CONFIGURABLE_FIELDS
    else:
        # The message varies with the request, and the config holds only one for each error.
        fields = ("status", "type")
    return [field for field in fields if getattr(upstream, field) != getattr(mock, field)]


def _build_field_difference(result: ProbeResult, field: str, *, is_primary: bool) -> Difference:
    upstream_value = getattr(result.upstream, field)
    mock_value = getattr(result.mock, field)
    description = (
        f"{result.probe.description}: the server's {field} is {_format_value(upstream_value, field)},"
        f" and the mock's is {_format_value(mock_value, field)}"
    )
    error_name = result.probe.expected_error
    upstream_status = result.upstream.status
    if not (is_primary and error_name and upstream_status):
        return Difference(description)
    if error_name == "unknown_model" and 200 in (upstream_status, result.mock.status):
        return Difference(description, ("any_model",), upstream_status == 200)
    is_configurable = field in _CONFIGURABLE_FIELDS and (upstream_value is not None or field == "code")
    if is_configurable and 400 <= upstream_status < 600:
        return Difference(description, ("errors", error_name, field), upstream_value)
    return Difference(description)


def _format_value(value: Any, field: str) -> str:
    if value is None:
        return "missing"
    return str(value) if field in ("status", "envelope") else quote_user_text(value)


def _compare_check_order(results: list[ProbeResult]) -> Iterator[Difference]:
    """Compare the upstream's response to each two-defect probe with its responses to each defect alone."""
    primary_results = _get_primary_results(results)
    for result in results:
        if result.probe.error_order is None:
            continue
        first_error, second_error = result.probe.error_order
        first_response = primary_results[first_error].upstream
        second_response = primary_results[second_error].upstream
        if not (first_response.is_error and second_response.is_error):
            continue
        if _score_similarity(result.upstream, second_response) > _score_similarity(
            result.upstream, first_response
        ):
            yield Difference(
                f"the order of {result.probe.description}:"
                f" the server answers {second_error} first, and the mock {first_error}"
            )


def _score_similarity(response: ProbeResponse, reference: ProbeResponse) -> tuple[bool, bool, float]:
    """Return a sort key: equal status, then equal type, then the similarity ratio of the messages."""
    message = (response.message or "")[:_MAX_COMPARED_CHARS]
    reference_message = (reference.message or "")[:_MAX_COMPARED_CHARS]
    message_ratio = SequenceMatcher(None, message, reference_message).ratio()
    return response.status == reference.status, response.type == reference.type, message_ratio
