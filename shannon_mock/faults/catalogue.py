"""The built-in faults, which are loaded on first use, and the lookup of a fault by name."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.core.text import format_suggestion, quote_user_text
from shannon_mock.faults.model import Fault
from shannon_mock.faults.schema import FAULT_FIELDS, build_fault
from shannon_mock.parsing.documents import parse_bytes
from shannon_mock.parsing.scalars import BOOLEAN
from shannon_mock.parsing.validators import mapping_of, object_of
from shannon_mock.scenario.registry import ScenarioRegistry
from shannon_mock.scenario.steps import Reply

_CATALOGUE_PATH = Path(__file__).with_name("catalogue.yaml")
_RATE_SUM_TOLERANCE = 1e-9


def get_catalogue(custom_faults: Mapping[str, Fault]) -> dict[str, Fault]:
    """Return all faults by name. One of `custom_faults` replaces the built-in of the same name."""
    return {**_load_builtin_faults(), **custom_faults}


def get_fault(name: str, custom_faults: Mapping[str, Fault]) -> Fault:
    """Return the fault `name`, or raise `MockError` with a suggestion."""
    fault = custom_faults.get(name) or _load_builtin_faults().get(name)
    if fault is None:
        suggestion = format_suggestion(name, get_catalogue(custom_faults))
        raise MockError(f"unknown fault {quote_user_text(name)}; {suggestion}")
    return fault


def check_fault_rates(rates: Mapping[str, float], custom_faults: Mapping[str, Fault]) -> None:
    """Raise `InvalidInput` if `rates` names an unknown fault, or if its values add up to more than 1."""
    for name in rates:
        try:
            get_fault(name, custom_faults)
        except MockError as error:
            raise InvalidInput(str(error)) from None
    total_rate = sum(rates.values())
    if total_rate > 1 + _RATE_SUM_TOLERANCE:
        raise InvalidInput(
            f"the fault rates add up to {total_rate:g}; the limit is 1, a fault on every request"
        )


@cache
def _load_builtin_faults() -> dict[str, Fault]:
    node = parse_bytes(_CATALOGUE_PATH.read_bytes(), _CATALOGUE_PATH.name, is_json=False)
    entries = mapping_of(object_of({**FAULT_FIELDS, "field_report": BOOLEAN})).read(node)
    faults = {}
    for name, fields in entries.items():
        if fields.get("field_report"):
            fields = _inherit_field_report(name, fields)
        faults[name] = build_fault(name, fields)
    return faults


def _inherit_field_report(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Complete `fields` from the built-in scenario `name`, whose content steps `fields["reply"]` replaces."""
    scenario = ScenarioRegistry({}).get_scenario(name)
    assert scenario.default_selector is not None
    [reply] = scenario.default_selector.replies
    assert isinstance(reply, Reply)
    content_reply, original_steps = fields.get("reply", (reply, ()))
    # "stop" is there only to lift the output limit from the sample content, and would hide the original's finish.
    finish = None if reply.finish == "stop" else reply.finish
    reply = replace(reply, steps=content_reply.steps, finish=finish, cached_output=None)
    return {**fields, "about": scenario.about, "reply": (reply, original_steps)}
