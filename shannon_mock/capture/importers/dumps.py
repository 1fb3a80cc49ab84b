"""Parsing of pasted terminal output: `curl -i` or `curl -v` output, an SSE stream or a JSON body."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from msgspec.structs import replace

from shannon_mock.capture.conversion.steps import build_error_step
from shannon_mock.capture.importers.curl import (
    parse_curl_request,
    split_curl_runs,
    strip_curl_trailer,
    strip_verbose_lines,
)
from shannon_mock.capture.importers.detection import (
    decode_payloads,
    detect_response_api,
    has_request_keys,
    make_unrecognized_error,
)
from shannon_mock.capture.importers.surrounding_text import (
    REQUEST_DATA_CAUSE,
    check_no_request_data,
    contains_request_json,
    extract_stream,
    split_next_request,
    strip_trailing_text,
)
from shannon_mock.capture.traffic import Capture, HeaderPairs, decode_headers, decompress_chunks, join_chunks
from shannon_mock.core.conversation import Api
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import JsonObject, coerce_dict, decode_json_or
from shannon_mock.formats.sse_parser import DONE, looks_like_stream
from shannon_mock.provider.errors import ERRORS

_STATUS_LINE_PATTERN = re.compile(
    rb"(?:^(?:< )?|(?<=\}))HTTP/[123](?:\.\d)? (\d{3})(?: [^\r\n]{0,200})?(?:\r?\n|\Z)", re.MULTILINE
)
_HEADER_PATTERN = re.compile(rb"(?:< )?([\w!#$%&'*+.^`|~-]+):([^\r\n]*)(?:\r?\n|\Z)")
_END_OF_HEADERS_PATTERN = re.compile(rb"<? *\r?\n")
_SSE_FIELD_PATTERN = re.compile(rb"^(?:data|event|id):|^: ", re.MULTILINE)
_JSON_OBJECT_START_PATTERN = re.compile(rb'^\{\s*"', re.MULTILINE)
_BARE_LF_PATTERN = re.compile(rb"(?<!\r)\n")


def parse_dump(
    text: bytes, api: Api | None, on_warning: Callable[[str], None]
) -> Iterator[tuple[str, Capture]]:
    """Yield the location and the capture of each response in `text`."""
    captures = (capture for run in split_curl_runs(text) for capture in _parse_run(run, api, on_warning))
    for number, capture in enumerate(captures, 1):
        if b"\r" in capture.body and looks_like_stream(capture.body):
            on_warning(
                "the stream has CR or CRLF line endings, which are preserved; "
                "if an editor converted them, save the file with LF"
            )
        yield f"response {number}", capture


def _parse_run(text: bytes, api: Api | None, on_warning: Callable[[str], None]) -> Iterator[Capture]:
    text, termination = strip_curl_trailer(text)
    status_lines = list(_STATUS_LINE_PATTERN.finditer(text))
    if not status_lines:
        yield replace(_parse_headerless_response(text, api, on_warning), termination=termination)
        return
    request = parse_curl_request(text[: status_lines[0].start()])
    end_offsets = [line.start() for line in status_lines[1:]] + [len(text)]
    for status_line, end_offset in zip(status_lines, end_offsets, strict=True):
        status = int(status_line[1])
        is_last = end_offset == len(text)
        is_verbose = status_line[0].startswith(b"<")
        response_text, next_request_text = split_next_request(text[status_line.end() : end_offset])
        headers, body = _split_headers_and_body(response_text)
        if is_verbose:
            body = strip_verbose_lines(body)
        if not is_last and _is_intermediate_response(status, body):
            continue
        if not 200 <= status <= 599:
            raise InvalidInput(f"the output ends after status {status}, with no final response")
        capture = replace(request, status=status, headers=headers or None, chunks=[(0, body)])
        if next_request_text:
            request = parse_curl_request(next_request_text)
        body = join_chunks(decompress_chunks(capture))
        # An editor or a browser would have normalized the line endings of the headers and the body.
        is_unedited = status_line[0].endswith(b"\r\n") and not is_verbose and _BARE_LF_PATTERN.search(body)
        if not is_unedited:
            body = _repair_pasted_body(strip_trailing_text(body, on_warning), on_warning)
        check_no_request_data(body, text)
        yield replace(
            capture,
            api=api or detect_response_api(decode_payloads(body), capture.api) or capture.api,
            chunks=[(0, body)],
            termination=termination if is_last else "close",
        )


def _is_intermediate_response(status: int, body: bytes) -> bool:
    """Return whether this is 100 Continue, a redirect or a proxy's response to CONNECT."""
    return status < 200 or 300 <= status < 400 or (status < 300 and not body.strip())


def _split_headers_and_body(text: bytes) -> tuple[HeaderPairs, bytes]:
    headers = []
    offset = 0
    while True:
        header = _HEADER_PATTERN.match(text, offset)
        if header is None or header[1] in (b"data", b"event"):
            break
        headers.append((header[1], header[2].strip()))
        offset = header.end()
    blank_line = _END_OF_HEADERS_PATTERN.match(text, offset)
    if blank_line:
        offset = blank_line.end()
    return decode_headers(headers), text[offset:]


def _parse_headerless_response(text: bytes, api: Api | None, on_warning: Callable[[str], None]) -> Capture:
    """Parse a body that has no status line, and can be preceded by the curl command."""
    offset, is_stream = _find_body_offset(text)
    request = parse_curl_request(text[:offset])
    if is_stream:
        body = _repair_pasted_body(extract_stream(text, offset, on_warning), on_warning)
    else:
        body = text[offset:].strip()
    check_no_request_data(body, text)
    payloads = decode_payloads(body)
    if any(map(has_request_keys, payloads)):
        raise make_unrecognized_error(text, REQUEST_DATA_CAUSE)
    detected_api = detect_response_api(payloads, request.api)
    if detected_api is None and contains_request_json(body):
        raise make_unrecognized_error(text, REQUEST_DATA_CAUSE)
    api = api or detected_api
    if api is not None:
        status = 200 if is_stream else _infer_status(payloads[0], on_warning)
        return replace(request, api=api, status=status, chunks=[(0, body)])
    if not is_stream and not _is_json(body):
        raise InvalidInput(
            "not valid JSON, possibly due to NaN or an invalid character; to replay it, pass --api"
        )
    raise make_unrecognized_error(
        text, "not recognized as a Chat Completions, Responses or Messages reply; if it is one, pass --api"
    )


def _find_body_offset(text: bytes) -> tuple[int, bool]:
    """Return the offset of the response body in `text`, and whether the body is an SSE stream."""
    if text.lstrip().startswith(b"{"):
        return 0, False
    first_field = _SSE_FIELD_PATTERN.search(text)
    if first_field and re.search(rb"(?<![^\r\n])data:", text):
        return first_field.start(), True
    object_offsets = [match.start() for match in _JSON_OBJECT_START_PATTERN.finditer(text)]
    if any(
        detect_response_api(decode_payloads(text[start:end]), None) for start, end in pairwise(object_offsets)
    ):
        raise make_unrecognized_error(text, "other text precedes the JSON events; remove it")
    if object_offsets and _is_json(text[object_offsets[-1] :]):
        return object_offsets[-1], False
    raise make_unrecognized_error(text)


def _infer_status(document: JsonObject, on_warning: Callable[[str], None]) -> int:
    """Return 200, or for an error body the status of the most similar error in `ERRORS`."""
    if not document.get("error") or "id" in document:
        return 200
    error_step = build_error_step(coerce_dict(document["error"]), status=None, has_codes=True)
    status = ERRORS[error_step["error"]].status
    on_warning(f"the error has no HTTP status, so {status} is assumed; to use another, set status")
    return status


def _repair_pasted_body(body: bytes, on_warning: Callable[[str], None]) -> bytes:
    """Undo the effects of copy and paste: lost or added blank lines, and trailing spaces."""
    if not looks_like_stream(body):
        return body.strip() if _is_json(body) else body
    first_newline = re.search(rb"\r\n|\r|\n", body)
    newline = first_newline[0] if first_newline else b"\n"
    lines = [line.rstrip(b" \t") for line in body.strip().split(newline)]
    if b"" not in lines and sum(line.startswith(b"data:") for line in lines) > 1:
        on_warning("the stream has no blank lines, so one is assumed after each data line")
        lines = [line + newline if line.startswith((b"data:", b":")) else line for line in lines]
    repaired = newline.join(lines).rstrip()
    if _is_complete_sse_line(lines[-1].strip()) or body.endswith(newline * 2):
        return repaired + newline * 2
    return repaired


def _is_complete_sse_line(line: bytes) -> bool:
    data = line.removeprefix(b"data:").strip()
    return data == DONE or line.startswith(b":") or (line.startswith(b"data:") and _is_json(data))


def _is_json(data: bytes) -> bool:
    return decode_json_or(data, None) is not None
