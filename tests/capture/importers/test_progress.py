"""The progress lines of a long import."""

from threading import Event

from shannon_mock.capture.importers import dispatch
from shannon_mock.cli import import_command, progress
from support.capture import import_capture
from support.other_provider import build_chat_completion


def test_long_import_prints_its_status(monkeypatch):
    is_printed = Event()
    convert_capture = dispatch.convert_capture

    def record_line(line):
        if line == "<stdin>: converting reply 1 of 1...":
            is_printed.set()

    def convert_after_status_line(capture, **options):
        assert is_printed.wait(30)
        return convert_capture(capture, **options)

    monkeypatch.setattr(progress, "PROGRESS_INTERVAL_SECONDS", 0.001)
    monkeypatch.setattr(import_command, "print_error", record_line)
    monkeypatch.setattr(dispatch, "convert_capture", convert_after_status_line)
    assert "converting" not in import_capture(build_chat_completion("Pear").body)
