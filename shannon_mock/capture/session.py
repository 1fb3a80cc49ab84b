"""`--record`: adds each forwarded or typed reply to a scenario file, which answers that request from then on."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from secrets import token_hex

from shannon_mock.capture.conversion.live_rule import LiveRule
from shannon_mock.capture.redaction import SecretRedactor
from shannon_mock.capture.saving import ensure_writable_directory, iter_batches
from shannon_mock.capture.session_file import SessionFile
from shannon_mock.capture.traffic import decode_headers
from shannon_mock.core.conversation import Conversation
from shannon_mock.core.events import Output
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.engine.forwarding import UPSTREAM_KEY_VARIABLE
from shannon_mock.engine.state import ServerState
from shannon_mock.parsing.nodes import convert_to_node
from shannon_mock.provider.models import MODELS
from shannon_mock.scenario.files import SUFFIXES
from shannon_mock.scenario.model import Rule, Scenario, ScriptRule
from shannon_mock.scenario.schema.document import parse_scenario

#: How often the file is checked for changes by another writer.
_POLL_SECONDS = 0.5


class SessionRecorder:
    """Keeps `state.recording` and the file at `path` current. All file access is on a worker thread.

    Raises `InvalidInput` if the file is not a valid scenario, or cannot be written.
    """

    def __init__(self, state: ServerState, path: Path, on_warning: Callable[[str], None]) -> None:
        if path.suffix.lower() not in SUFFIXES:
            raise InvalidInput(f"{path}: the name of a recording must end in one of {', '.join(SUFFIXES)}")
        self._state = state
        self._on_warning = on_warning
        self._file = SessionFile(path)
        #: The value of `state.recording` when the recorder was last closed.
        self._closed_recording: Scenario | None = None
        #: Guards `_unsaved_rules` and `state.recording`, which both threads modify.
        self._lock = threading.Lock()
        self._unsaved_rules: dict[LiveRule, Rule | ScriptRule] = {}
        #: The hashes of this process's replies to requests that another process recorded first.
        self._superseded_hashes: set[int] = set()
        self._last_error = ""
        #: Wakes the worker. None stops it.
        self._save_requests: SimpleQueue[LiveRule | None] = SimpleQueue()
        self.start()

    def start(self) -> None:
        """Start recording. After `close`, the file is parsed again only if another writer has changed it."""
        path = self._file.path
        ensure_writable_directory(path.parent)
        try:
            self._state.recording = self._file.reload_if_changed() or self._closed_recording
        except OSError as error:
            raise InvalidInput(f"{path}: {error.strerror}") from None
        self._worker = threading.Thread(target=self._run_worker, name="shannon-mock recorder", daemon=True)
        self._worker.start()
        self._state.live_reply_listeners.append(self._record_reply)

    def close(self) -> None:
        """Stop recording, and block until the file is saved."""
        if self._record_reply in self._state.live_reply_listeners:
            self._state.live_reply_listeners.remove(self._record_reply)
            self._save_requests.put(None)
            self._worker.join()
            self._closed_recording, self._state.recording = self._state.recording, None
            self._rescue_unsaved_rules()
            self._unsaved_rules.clear()

    def _record_reply(self, conversation: Conversation, output: Output, headers: dict[bytes, bytes]) -> None:
        upstream_key_header = ("x-api-key", os.environ.get(UPSTREAM_KEY_VARIABLE, ""))
        redactor = SecretRedactor(headers=[upstream_key_header, *decode_headers(list(headers.items()))])
        live_rule = LiveRule.from_output(conversation, output, redactor)
        document = {"rules": [{key: live_rule.fields[key] for key in ("when", "reply")}]}
        try:
            [rule] = parse_scenario(convert_to_node(document, str(self._file.path)), "", "").rules
        except InvalidInput as error:
            self._on_warning(f"a reply is not recorded: {error}")
            return
        with self._lock:
            self._unsaved_rules[live_rule] = rule
            if self._state.recording is not None:
                self._state.recording.add_rule(rule)
        self._save_requests.put(live_rule)

    def _run_worker(self) -> None:
        for batch in iter_batches(self._save_requests, _POLL_SECONDS):
            for live_rule in batch:
                for note in live_rule.notes:
                    self._on_warning(f"{self._file.path}: {note}")
            try:
                self._synchronize_file()
            except (InvalidInput, OSError) as error:
                # The rules stay in memory, and the next batch tries again.
                if str(error) != self._last_error:
                    self._on_warning(f"cannot update the recording: {error}")
                self._last_error = str(error)
            else:
                self._last_error = ""

    def _synchronize_file(self) -> None:
        with self._lock:
            live_rules = list(self._unsaved_rules)
        if not live_rules:
            self._apply_external_changes()
            return
        with self._file.lock:
            self._apply_external_changes()
            for live_rule in live_rules:
                self._add_to_file(self._file, live_rule)
            self._file.save()
        with self._lock:
            for live_rule in live_rules:
                del self._unsaved_rules[live_rule]

    def _apply_external_changes(self) -> None:
        scenario = self._file.reload_if_changed()
        if scenario is not None:
            with self._lock:
                for rule in self._unsaved_rules.values():
                    scenario.add_rule(rule)
                self._state.recording = scenario

    def _add_to_file(self, file: SessionFile, live_rule: LiveRule) -> None:
        fields = live_rule.fields
        if not self._superseded_hashes.isdisjoint(live_rule.history_hashes):
            # In a replay, this request's history has the other process's reply instead.
            fields["when"]["digest"].pop("replies", None)
        if file.has_conflict(fields):
            self._superseded_hashes |= live_rule.reply_hashes
        file.add_rule(fields, needs_any_model=live_rule.model.lower() not in MODELS)

    def _rescue_unsaved_rules(self) -> None:
        """Write the rules that the file could not take to a new file beside it."""
        if not self._unsaved_rules:
            return
        path = self._file.path
        # A hidden file is not loaded with the other scenarios in its directory.
        rescue_file = SessionFile(path.with_name(f".{path.stem}-unsaved-{token_hex(4)}.yaml"))
        try:
            for live_rule in self._unsaved_rules:
                self._add_to_file(rescue_file, live_rule)
            rescue_file.save()
        except (InvalidInput, OSError) as error:
            self._on_warning(f"{len(self._unsaved_rules):,} replies are not recorded: {error}")
        else:
            self._on_warning(f"{path} could not be updated, so its new rules are in {rescue_file.path}")
