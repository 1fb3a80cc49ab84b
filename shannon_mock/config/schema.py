"""The validator and JSON Schema of the config file."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from shannon_mock.config.settings import DEFAULT_INTERCEPTED_HOSTS, DeclaredAccount, JournalLimits
from shannon_mock.core.text import format_suggestion, quote_user_text
from shannon_mock.faults.schema import FAULT_RATES, FAULTS
from shannon_mock.parsing.nodes import Node
from shannon_mock.parsing.provider_fields import (
    ACCOUNT_LIMIT_FIELDS,
    ACCOUNT_LIMITS,
    ERROR_FIELDS,
    build_account_limits,
)
from shannon_mock.parsing.scalars import BOOLEAN, NAME, choice_of, integer_in_range, number_in_range
from shannon_mock.parsing.validators import Schema, Validator, mapping_of, nullable, object_of, one_or_list_of
from shannon_mock.provider.errors import ERRORS
from shannon_mock.provider.models import MODELS, Model, convert_price_to_units
from shannon_mock.scenario.schema.delivery import PACE
lazy from shannon_mock.formats import ENCODERS


def _build_models(entries: dict[str, dict[str, Any] | None]) -> dict[str, Model]:
    """Return the provider's models with `entries` applied. An entry updates or adds a model; None removes it."""
    models = dict(MODELS)
    for model_id, fields in entries.items():
        if fields is None:
            if models.pop(model_id, None) is None:
                raise ValueError(
                    f"there is no model {quote_user_text(model_id)} to remove; set its prices, or omit it"
                )
            continue
        if "input" in fields and "output" in fields:
            fields = {**fields, "placeholder_price": False}
        elif model_id not in models:
            raise ValueError(f"the new model {quote_user_text(model_id)} needs an input and an output price")
        models[model_id] = replace(models.get(model_id, Model(model_id, input=0, output=0)), **fields)
    if not models:
        raise ValueError("at least one model must remain")
    return models


def _build_accounts(entries: dict[str, dict[str, Any]]) -> dict[str, DeclaredAccount]:
    if not entries:
        raise ValueError("declare at least one account, or omit accounts to accept any key")
    accounts = {}
    names_by_key: dict[str, str] = {}
    for name, fields in entries.items():
        if not fields["keys"]:
            raise ValueError(f"the account {quote_user_text(name)} needs at least one key")
        for key in fields["keys"]:
            owner_name = names_by_key.setdefault(key, name)
            if owner_name != name:
                raise ValueError(
                    f"the accounts {quote_user_text(owner_name)} and {quote_user_text(name)} share a key"
                )
        accounts[name] = DeclaredAccount(fields["keys"], build_account_limits(fields), fields.get("scenario"))
    return accounts


def _reject_variables(text: str) -> str:
    if "${" in text:
        raise ValueError("variables are not expanded here; write the value itself")
    return text


def _validate_api_key(key: str) -> str:
    if not key or re.search(r"[\s,]", key):
        # The message omits `key`, which is secret.
        raise ValueError("a key cannot be empty, or contain a space or a comma; write several as [one, two]")
    return key


def _validate_request_field(name: str) -> str:
    field_names = {field for encoder in ENCODERS.values() for field in encoder.request_type.__struct_fields__}
    if name not in field_names:
        hint = format_suggestion(name, sorted(field_names))
        raise ValueError(f"unknown request field {quote_user_text(name)}, which every model ignores; {hint}")
    return name


def parse_host_name(text: str) -> str:
    """Return the lowercase host name `text`, or raise ValueError."""
    host = text.lower().removesuffix(".")
    if len(host) > 253 or not re.fullmatch(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*", host):
        raise ValueError(
            "expected a host name such as api.example.com, with no scheme, port, path or wildcard; "
            f"found {quote_user_text(text)}"
        )
    return host


def parse_origin(text: str) -> str:
    """Return `text` in the form of a browser's Origin header, or raise ValueError."""
    origin = text.lower().removesuffix("/")
    if origin not in ("*", "null") and not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^\s/?#@]+", origin):
        raise ValueError(
            f"expected an origin such as https://app.example.com, with no path, or *; found {quote_user_text(text)}"
        )
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


def _validate_upstream_url(url: str) -> str:
    # The messages omit `url`, which may contain a secret.
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected a URL that starts with http:// or https://")
    if "@" in parts.netloc:
        raise ValueError("the URL cannot contain credentials; set SHANNON_MOCK_UPSTREAM_KEY")
    return url


_PRICE = number_in_range(0, 10**6).map(convert_price_to_units).with_description("USD per million tokens.")
_IGNORED_FIELDS = one_or_list_of(NAME.map(_validate_request_field)).map(tuple)
_MODEL = object_of(
    {
        "input": _PRICE,
        "output": _PRICE,
        "reasoning": BOOLEAN,
        "context_window": integer_in_range(1).with_description("Tokens of input plus the output budget."),
        "family": choice_of("family", ("shannon", "hosted")),
        "ignores": _IGNORED_FIELDS.with_description("Request fields with no effect on this model."),
    }
)
_API_KEYS = one_or_list_of(NAME.map(_reject_variables).map(_validate_api_key))
_ACCOUNT = object_of({"keys": _API_KEYS, **ACCOUNT_LIMIT_FIELDS, "scenario": NAME}, required=["keys"])
_ACCOUNTS = mapping_of(_ACCOUNT).map(_build_accounts)
_PATHS = one_or_list_of(NAME.map(Path))
_JOURNAL_FIELDS = object_of({"entries": integer_in_range(1), "mebibytes": integer_in_range(1)})
_HOSTS = one_or_list_of(NAME.map(parse_host_name))
_INTERCEPT = Validator({**_HOSTS.schema, "default": list(DEFAULT_INTERCEPTED_HOSTS)}, _HOSTS.read)
_ORIGINS = one_or_list_of(NAME.map(parse_origin))
_UPSTREAM_URL = NAME.map(_reject_variables).map(_validate_upstream_url)

OPTIONS = object_of(
    {
        "scenarios": _PATHS.with_description("Files and directories, relative to this file."),
        "scenario": NAME.with_description("The default scenario."),
        "account": ACCOUNT_LIMITS.with_description("What every account starts with."),
        "accounts": _ACCOUNTS.with_description("If present, only these keys are valid."),
        "models": mapping_of(nullable(_MODEL), parse_key=str.lower).map(_build_models),
        "errors": object_of(dict.fromkeys(ERRORS, object_of(ERROR_FIELDS))),
        "seed": integer_in_range(-(2**63), 2**64),
        "pace": PACE.with_description("For scenarios that set none."),
        "journal": _JOURNAL_FIELDS.map(lambda fields: JournalLimits(**fields)),
        "host": NAME,
        "port": integer_in_range(0, 65535),
        **dict.fromkeys(("tls", "quiet", "no_limits", "any_model", "fast_retries"), BOOLEAN),
        "control_token": NAME.map(_reject_variables),
        "intercept": _INTERCEPT.with_description(
            "Hosts that the mock answers for. [] disables interception."
        ),
        "allow_origins": _ORIGINS.with_description(
            "Origins of web pages that may call the API, besides loopback."
        ),
        "strict": BOOLEAN.with_description("Make each note on a history or a scripted call a mock_error."),
        "upstream": _UPSTREAM_URL.with_description(
            "The server that answers requests that no script answers."
        ),
        "upstream_model": NAME.with_description("The model to request from the upstream."),
        "record": NAME.map(Path).with_description("The scenario file for forwarded and typed replies."),
        "faults": FAULTS.with_description("Additions to the fault catalogue, by name."),
        "fault_rates": FAULT_RATES.with_description("The probability of each named fault, for each request."),
        "$schema": NAME,
    }
)


def read_options(node: Node, base_directory: Path) -> dict[str, Any]:
    """Return the config in `node` as keyword arguments of Settings, with paths relative to `base_directory`."""
    options = {} if node.is_null else OPTIONS.read(node)
    options.pop("$schema", None)
    if "scenarios" in options:
        options["scenarios"] = [_resolve_path(path, base_directory) for path in options["scenarios"]]
    if "record" in options:
        options["record"] = _resolve_path(options["record"], base_directory)
    return options


def _resolve_path(path: Path, base_directory: Path) -> Path:
    # `Path.expanduser` would raise RuntimeError for an unknown user.
    return base_directory / os.path.expanduser(path)  # noqa: PTH111


def build_config_schema() -> Schema:
    return {"title": "shannon-mock config", **OPTIONS.schema}
