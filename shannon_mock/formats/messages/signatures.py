"""Signatures of thinking blocks. Each holds a checksum of its text, so that verifying one needs no state."""

import re
from zlib import crc32

_NONCE_LENGTH = 16
_SIGNATURE_PATTERN = re.compile(r"mock([0-9a-f]{16})[0-9a-f]{8}")


def sign_thinking(text: str, id_suffix: str) -> str:
    nonce = id_suffix[:_NONCE_LENGTH]
    return f"mock{nonce}{crc32((nonce + text).encode(errors='replace')):08x}"


def describe_signature_problem(text: str, signature: str) -> str | None:
    """Return why `signature` is not the mock's signature of `text`, or None if it is."""
    match = _SIGNATURE_PATTERN.fullmatch(signature)
    if match is None:
        return "was never issued: " + ("its signature is unknown" if signature else "it has no signature")
    if sign_thinking(text, match[1]) != signature:
        return "was edited: its text does not match its signature"
    return None
