"""Parsing of the terminal output around a response: the curl command, its verbose lines and its error."""

import re
import shlex
from contextlib import suppress
from itertools import pairwise

from shannon_mock.capture.redaction import find_labelled_secrets
from shannon_mock.capture.traffic import Capture, HeaderPairs, Termination, decode_headers, get_api_for_path

_SHELL_PROMPT = rb"(?:(?:\([\w.-]{1,40}\) )?[\w.-]{1,40}@[^\r\n]{1,200}?)?[$%#]"
_COMMAND_PATTERN = re.compile(rb"(?:^|(?<=\}))(?:%b )?curl(?:\.exe)? " % _SHELL_PROMPT, re.MULTILINE)
_TRAILING_PROMPT_PATTERN = re.compile(rb"(?:^|(?<=\}))%b\s*\Z" % _SHELL_PROMPT, re.MULTILINE)
_ERROR_PATTERN = re.compile(rb"curl: \((\d+)\) [^\r\n]{0,300}\s*\Z")
_TERMINATION_BY_EXIT_CODE: dict[bytes, Termination] = {b"28": "client_timeout", b"56": "reset"}
_VERBOSE_LINE_PATTERN = re.compile(
    rb"^(?:\* |[{}] \[\d+ bytes data\]|>).*\n?|\* Connection #\d.*\n?", re.MULTILINE
)
_REQUEST_HEADER_PATTERN = re.compile(rb"^> ([\w-]+):([^\r\n]*)", re.MULTILINE)
_HEADER_OPTION_PATTERN = re.compile(
    rb"\s(-H|-b|-u|--header|--cookie|--user|--oauth2-bearer) *\$?(?:'([^'\n]*)'|\"([^\"\n]*)\"|(\S+))"
)
_URL_PATTERN = re.compile(rb"(?:https?://|^> POST )[^\s'\"]+", re.MULTILINE)
_DATA_OPTIONS = ("-d", "--data", "--data-raw", "--data-binary", "--json")
_MAX_COMMAND_BYTES = 100_000
_MAX_TRAILER_BYTES = 1000


def split_curl_runs(text: bytes) -> list[bytes]:
    """Split `text` before each curl command, so that a command is not parsed as part of a response body."""
    offsets = [match.start() for match in _COMMAND_PATTERN.finditer(text)]
    return [text[start:end] for start, end in pairwise([0, *offsets[1:], len(text)])]


def strip_curl_trailer(text: bytes) -> tuple[bytes, Termination]:
    """Remove a trailing shell prompt and curl error. Return the text and the termination the error implies."""
    prompt = _TRAILING_PROMPT_PATTERN.search(text, max(0, len(text) - _MAX_TRAILER_BYTES))
    if prompt:
        text = text[: prompt.start()]
    error = _ERROR_PATTERN.search(text, max(0, len(text) - _MAX_TRAILER_BYTES))
    if error:
        return text[: error.start()], _TERMINATION_BY_EXIT_CODE.get(error[1], "abort")
    return text, "close"


def strip_verbose_lines(body: bytes) -> bytes:
    return _VERBOSE_LINE_PATTERN.sub(b"", body)


def parse_curl_request(text: bytes) -> Capture:
    """Return a capture with the request fields found in `text`, the output that precedes a response."""
    capture = Capture(api="chat", request_body=_parse_body(text), request_headers=_parse_headers(text))
    for match in _URL_PATTERN.finditer(text):
        url = match[0].decode(errors="replace")
        api = get_api_for_path(url.partition("?")[0])
        if api is not None:
            capture.api, capture.url = api, url
            break
    return capture


def _parse_headers(text: bytes) -> HeaderPairs:
    """Return the request headers, with any other credential under the pseudo-header `secret`."""
    headers = _REQUEST_HEADER_PATTERN.findall(text)
    for option, *alternatives in _HEADER_OPTION_PATTERN.findall(text):
        argument = b"".join(alternatives)
        name, _, value = argument.partition(b":")
        if option in (b"-H", b"--header"):
            headers.append((name, value))
        elif option in (b"-b", b"--cookie"):
            headers.append((b"cookie", argument))
        else:
            headers.append((b"secret", value or argument))
    return decode_headers(headers) + [("secret", secret) for secret in find_labelled_secrets(text)]


def _parse_body(text: bytes) -> bytes:
    command = _COMMAND_PATTERN.search(text)
    if command is None:
        return b""
    command_line = text[command.end() : command.end() + _MAX_COMMAND_BYTES].decode(errors="replace")
    lexer = shlex.shlex(command_line, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    with suppress(ValueError):  # Raised for an unclosed quote.
        for option, argument in pairwise(lexer):
            if option in _DATA_OPTIONS and argument.lstrip().startswith("{"):
                return argument.encode()
    return b""
