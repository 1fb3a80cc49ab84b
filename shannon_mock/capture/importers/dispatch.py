"""The `import` command: detects a capture file's format and converts the file to a scenario."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from shannon_mock.capture.conversion.converter import REJECTED_REQUEST_WARNING, convert_capture
from shannon_mock.capture.conversion.scenario_builder import Layout, ScenarioBuilder
from shannon_mock.capture.importers.aimock import convert_fixtures
from shannon_mock.capture.importers.cassettes import (
    list_interactions,
    looks_like_yaml_cassette,
    parse_cassette,
)
from shannon_mock.capture.importers.detection import make_unrecognized_error
from shannon_mock.capture.importers.dumps import parse_dump
from shannon_mock.capture.importers.file_input import (
    check_utf8,
    decode_json_values,
    normalize_file,
    remove_indentation,
)
from shannon_mock.capture.importers.har import parse_har
from shannon_mock.capture.importers.json_events import is_event_log, parse_json_events
from shannon_mock.capture.importers.surrounding_text import contains_request_json, looks_like_reply
from shannon_mock.capture.importers.transcripts import (
    find_transcripts,
    parse_transcripts,
    remove_unstated_conditions,
)
from shannon_mock.capture.importers.yaml_values import load_yaml_value
from shannon_mock.capture.traffic import Capture, decompress_capture
from shannon_mock.core.conversation import Api
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import coerce_dict, coerce_dict_list

MAX_CAPTURE_BYTES = 128 * 1024 * 1024
MAX_RESPONSES = 5000

#: Excludes a log line such as `[2027-01-05 10:00] ...`.
_JSON_START_PATTERN = re.compile(rb'\s*(?:\{|\[\s*[\[{\]"])')
_JSON_LINES_PATTERN = re.compile(rb"\s*\{[^\r\n]*\}\s+\{")
_HAR_PREFIX_PATTERN = re.compile(rb'\s*\{\s*"log"')
_HTTP_STATUS_LINE_PATTERN = re.compile(rb"^(?:< )?HTTP/", re.MULTILINE)


def import_scenario(
    data: bytes,
    on_warning: Callable[[str], None],
    *,
    api: Api | None = None,
    neutral: bool = False,
    on_progress: Callable[[str], None] = lambda _: None,
) -> str:
    """Return the YAML of one scenario that replays every response in `data`.

    `on_warning` is called for each skipped response and each assumption, and `on_progress` with a description
    of the current work. `api` overrides format detection, or filters the requests of a HAR file or a cassette.
    `neutral` is passed to `convert_capture`.
    """
    data, values = _decode_file(data, api)
    document = coerce_dict(values[0]) if len(values) == 1 else {}
    interactions = list_interactions(document)
    layout: Layout = "auto"
    if "log" in document:
        captures = parse_har(document, api, on_warning)
    elif interactions is not None:
        check_utf8(data)
        captures = parse_cassette(interactions, api, on_warning)
    elif type(document.get("fixtures")) is list:
        check_utf8(data)
        return convert_fixtures(coerce_dict_list(document["fixtures"]), on_warning)
    elif transcripts := find_transcripts(values):
        check_utf8(data)
        captures = parse_transcripts(transcripts, on_warning)
        layout = "turns" if len(transcripts) == 1 else "rules"
    elif is_event_log(values):
        check_utf8(data)
        captures = parse_json_events(values, api, on_warning)
    elif values and not document:
        raise make_unrecognized_error(data)
    else:
        captures = parse_dump(remove_indentation(data), api, on_warning)
    return _convert_captures(
        _collect_captures(captures, on_warning),
        on_warning,
        on_progress,
        neutral=neutral,
        layout=layout,
    )


def _decode_file(data: bytes, api: Api | None) -> tuple[bytes, list[Any]]:
    """Return the normalized file, and its top-level JSON or YAML values: none for terminal output."""
    data = normalize_file(data, MAX_CAPTURE_BYTES)
    if _JSON_START_PATTERN.match(data):
        is_har = _HAR_PREFIX_PATTERN.match(data) is not None
        try:
            # Only the fixed levels of a HAR file are read, so it needs no scan for the depth.
            return data, decode_json_values(data, check_depth=not is_har)
        except ValueError as error:
            if is_har:
                raise InvalidInput(f"not valid JSON: {error}; export the HAR file again") from None
            if _JSON_LINES_PATTERN.match(data):
                raise make_unrecognized_error(data, f"not valid JSON Lines: {error}") from None
            if contains_request_json(data) and not (api and looks_like_reply(data)):
                raise make_unrecognized_error(data, f"not valid JSON: {error}") from None
            if api is None:
                raise InvalidInput(f"not valid JSON: {error}; to replay it verbatim, pass --api") from None
    elif looks_like_yaml_cassette(data) and not _HTTP_STATUS_LINE_PATTERN.search(data):
        check_utf8(data)
        document = coerce_dict(load_yaml_value(data))
        if list_interactions(document) is None:
            raise make_unrecognized_error(data)
        return data, [document]
    return data, []


def _collect_captures(
    captures: Iterator[tuple[str, Capture]], on_warning: Callable[[str], None]
) -> list[tuple[str, Capture]]:
    """Return `captures`, decompressed. Enforce the limits on their count and their total size."""
    collected = []
    total_bytes = 0
    for count, (location, capture) in enumerate(captures, 1):
        if count > MAX_RESPONSES:
            raise InvalidInput(f"the file contains more than {MAX_RESPONSES:,} replies; export fewer")
        try:
            capture = decompress_capture(capture)
        except InvalidInput as error:
            on_warning(f"{location} is skipped: {error}")
            continue
        total_bytes += len(capture.request_body) + sum(len(data) for _, data in capture.chunks)
        if total_bytes > MAX_CAPTURE_BYTES:
            raise InvalidInput(
                f"the requests and replies expand to more than {MAX_CAPTURE_BYTES >> 20} MiB; export fewer"
            )
        collected.append((location, capture))
    return collected


def _convert_captures(
    captures: list[tuple[str, Capture]],
    on_warning: Callable[[str], None],
    on_progress: Callable[[str], None],
    *,
    neutral: bool,
    layout: Layout,
) -> str:
    builder = ScenarioBuilder()
    for number, (location, capture) in enumerate(captures, 1):
        on_progress(f"converting reply {number:,} of {len(captures):,}")
        try:
            converted = convert_capture(capture, neutral=neutral or capture.is_reconstructed)
        except InvalidInput as error:
            on_warning(f"{location} is skipped: {error}")
            continue
        if converted.is_rejected:
            on_warning(f"{location}: {REJECTED_REQUEST_WARNING}")
        for note in converted.notes:
            on_warning(f"{location}: {note}")
        builder.add_capture(converted)
        if layout == "rules":  # Only several transcripts have this layout.
            remove_unstated_conditions(builder.exchanges[-1].matcher)
    if not builder.exchanges:
        raise InvalidInput("the file contains no usable reply")
    on_progress("building the scenario")
    return builder.build_yaml(layout)
