"""The file of `--record`, which a user and other processes can change while rules are appended to it."""

import json
from hashlib import blake2b
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from filelock import FileLock
from msgspec.json import encode as encode_json

from shannon_mock.capture.conversion.scenario_builder import ensure_loadable
from shannon_mock.capture.document_editor import DocumentEditor
from shannon_mock.capture.saving import write_atomically
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import replace_surrogates
from shannon_mock.parsing.documents import parse_bytes, read_file
from shannon_mock.parsing.nodes import Node
from shannon_mock.parsing.scalars import JSON_VALUE
from shannon_mock.scenario.files import get_scenario_name
from shannon_mock.scenario.model import Scenario
from shannon_mock.scenario.schema.document import parse_scenario

LOCK_TIMEOUT_SECONDS = 30

_SELECTOR_KEYS = ("reply", "attempts", "sequence", "random")


class SessionFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._source_name = replace_surrogates(str(path))
        self._is_json = path.suffix.lower() == ".json"
        # The lock file is elsewhere, so that it is not committed along with the recording.
        path_hash = blake2b(bytes(path.resolve()), digest_size=12).hexdigest()
        self.lock = FileLock(Path(gettempdir(), f"shannon-mock-{path_hash}.lock"), LOCK_TIMEOUT_SECONDS)
        #: The file's identity when it was last read or written; None if `_editor` does not reflect it.
        self._signature: tuple[int, ...] | None = None
        self._editor = DocumentEditor("", self._source_name, is_json=self._is_json)
        self._encoding = "utf-8"
        self._replies_by_matcher: dict[bytes, bytes] = {}

    def reload_if_changed(self) -> Scenario | None:
        """Return the file's scenario if it was changed by another writer. Raise `InvalidInput` if it is invalid."""
        signature = self._read_signature()
        if signature == self._signature:
            return None
        data = read_file(self.path) if signature else b""
        root = parse_bytes(data, self._source_name, is_json=self._is_json and bool(data.strip()))
        scenario = self._parse_scenario(root)
        self._encoding = json.detect_encoding(data)
        self._editor = DocumentEditor(data.decode(self._encoding), self._source_name, is_json=self._is_json)
        self._replies_by_matcher = _index_replies(root)
        self._signature = signature
        return scenario

    def has_conflict(self, rule: dict[str, Any]) -> bool:
        """Return whether the file has a rule with the matcher of `rule` and a different reply."""
        reply = encode_json(rule["reply"])
        return self._replies_by_matcher.get(encode_json(rule["when"]), reply) != reply

    def add_rule(self, rule: dict[str, Any], *, needs_any_model: bool) -> None:
        """Append `rule` at the next `save`, unless a rule with its matcher exists."""
        matcher_key = encode_json(rule["when"])
        if matcher_key not in self._replies_by_matcher:
            self._replies_by_matcher[matcher_key] = encode_json(rule["reply"])
            self._editor.add_rule(rule)
        if needs_any_model:
            self._editor.enable_option("any_model")

    def save(self) -> None:
        """Write the file. The caller must have held `lock` since `reload_if_changed`."""
        self._signature = None  # If this fails, the added rules are discarded by the next reload.
        text = self._editor.text
        ensure_loadable(text, self._source_name)
        write_atomically(self.path, text.encode(self._encoding))
        self._signature = self._read_signature()

    def _parse_scenario(self, root: Node) -> Scenario:
        name = get_scenario_name(str(self.path))
        if root.is_null:
            return Scenario(name, self._source_name)
        scenario = parse_scenario(root, name, self._source_name)
        if isinstance(root.value, dict) and root.value.keys().isdisjoint(_SELECTOR_KEYS):
            # The loader gives a file without rules a generated reply, which would prevent all forwarding.
            scenario.default_selector = None
        return scenario

    def _read_signature(self) -> tuple[int, ...]:
        """Return values that change when the file does, or () if it does not exist."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        if not self.path.is_file():
            raise InvalidInput(f"{self._source_name}: not a regular file; name a scenario file to record to")
        return status.st_ino, status.st_size, status.st_mtime_ns


def _index_replies(root: Node) -> dict[bytes, bytes]:
    """Return the encoded reply of each rule, by its encoded matcher."""
    rules = root.value.get("rules") if isinstance(root.value, dict) else None
    replies: dict[bytes, bytes] = {}
    for rule in JSON_VALUE.read(rules) if rules else ():
        replies.setdefault(encode_json(rule.get("when")), encode_json(rule.get("reply")))
    return replies
