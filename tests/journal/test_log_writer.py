"""Console output with a reader that stops or leaves."""

import os
import re

from shannon_mock.journal import log_writer
from shannon_mock.journal.log_writer import LogWriter
from support.cli import start_server_process
from support.http import send_request


def test_unread_lines_are_dropped_and_counted(monkeypatch):
    monkeypatch.setattr(log_writer, "MAX_BUFFERED_CHARS", 100_000)
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor) as reader, os.fdopen(write_descriptor, "w") as stream:
        writer = LogWriter(stream)
        for _ in range(5000):
            writer.write("x" * 999 + "\n")
        writer.write("last\n")
        accounted_count = dropped_count = 0
        while accounted_count < 5001:
            match = re.match(r"([\d,]+) log lines were dropped", reader.readline())
            line_count = int(match[1].replace(",", "")) if match else 1
            dropped_count += line_count if match else 0
            accounted_count += line_count
        writer.flush()
    assert accounted_count == 5001 and dropped_count > 4000


def test_server_answers_and_stops_when_its_output_is_unread_or_closed():
    for is_closed in (False, True):
        with start_server_process() as server:
            if is_closed:
                server.process.stdout.close()
            for _ in range(100):
                assert send_request(server.url, "GET", "/" + "x" * 4000).status == 404
            server.process.terminate()
            assert server.process.wait(30) == 0
