"""Hashing and masking of API keys and other secrets, which are never stored or shown in full."""

import re
from hashlib import blake2s
from typing import Self

from msgspec import Struct

INVALID_KEY = b"sk-invalid"
#: Replaces a secret whose length need not be preserved.
MASKED_VALUE = "..."
#: Replaces each character of a secret whose length must be preserved.
MASK_CHAR = "*"

# A shorter key could be an ordinary word of the prompt.
MIN_REDACTED_KEY_LENGTH = 12
_SECRET_HEADER_WORDS = ("auth", "key", "token", "secret", "cookie", "password", "signature")


def hash_key(key: bytes) -> str:
    """Return the hash of `key`, which is also its account's name unless the config file declares one."""
    return "key-" + blake2s(key, digest_size=6).hexdigest()


def is_key_hash(name: str) -> bool:
    return re.fullmatch("key-[0-9a-f]{12}", name) is not None


def mask_key(key: bytes) -> bytes:
    """Return an ellipsis, followed by the last 4 bytes of `key` if it has at least 16."""
    return b"..." + key[-4:] if len(key) >= 16 else b"..."


def mask_same_length(secret: str) -> str:
    """Return a mask as long as `secret`, so that sizes and token counts do not change."""
    return MASK_CHAR * len(secret)


def redact_key(data: bytes, key: bytes) -> bytes:
    """Return `data` with each occurrence of `key` masked."""
    if len(key) >= MIN_REDACTED_KEY_LENGTH and key in data:
        return data.replace(key, mask_key(key))
    return data


def redact_key_in_text(text: str, key: bytes) -> str:
    """Return `text` with each occurrence of `key` masked, and lone surrogates replaced."""
    return redact_key(text.encode(errors="replace"), key).decode(errors="replace")


class KeyFingerprint(Struct, frozen=True, gc=False):
    """Enough of a key to recognize it in text, without retaining the key."""

    length: int
    suffix: bytes
    key_hash: str

    @classmethod
    def from_key(cls, key: bytes) -> Self:
        return cls(len(key), key[len(key) - min(4, len(key) // 2) :], hash_key(key))

    @property
    def hint(self) -> str:
        """An ellipsis and the last 4 characters of the key, but no more than half of it."""
        return MASKED_VALUE + self.suffix.decode(errors="replace")

    def redact_text(self, text: str) -> str:
        """Return `text` with each occurrence of the key masked."""
        if self.length < MIN_REDACTED_KEY_LENGTH:
            return text
        data = text.encode(errors="replace")
        offset = data.find(self.suffix, self.length - len(self.suffix))
        while offset >= 0:
            end = offset + len(self.suffix)
            candidate = data[end - self.length : end]
            if hash_key(candidate) == self.key_hash:
                return redact_key_in_text(text, candidate)
            offset = data.find(self.suffix, offset + 1)
        return text


def is_secret_header(name: str) -> bool:
    """Return whether the lowercase header `name` is likely to carry a credential."""
    return any(word in name for word in _SECRET_HEADER_WORDS)


def mask_header_value(name: str, value: str) -> str:
    """Return `value`, masked if the header `name` is secret and `mask_key` has not masked it already."""
    if is_secret_header(name) and not value.startswith(MASKED_VALUE):
        return MASKED_VALUE
    return value
