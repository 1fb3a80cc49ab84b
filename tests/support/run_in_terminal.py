"""Usage: run_in_terminal COMMAND...

Run a coding tool in a pseudo-terminal until it has requested a title and completed a turn.
"""

import json
import os
import pty
import re
import select
import signal
import sys
import time
from pathlib import Path

from support.save_journal import fetch_requests, is_side_request

ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[ -?]*[@-~])?")


def skip_onboarding_prompts():
    home, project_directory = Path.home(), str(Path.cwd())
    claude_config = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [os.environ["ANTHROPIC_API_KEY"]]},
        "projects": {project_directory: {"hasTrustDialogAccepted": True}},
    }
    (home / ".claude.json").write_text(json.dumps(claude_config))
    (home / ".codex").mkdir()
    (home / ".codex" / "config.toml").write_text(
        f'projects.{json.dumps(project_directory)}.trust_level = "trusted"\n'
    )


def has_title_and_final_reply():
    finished_entries = [entry for entry in fetch_requests() if entry["outcome"] != "open"]
    final_entries = [entry for entry in finished_entries if not (entry["reply"] and entry["reply"]["calls"])]
    return {is_side_request(entry) for entry in final_entries} == {True, False}


def read_terminal(terminal):
    """Return the output since the last call, or None once the tool has exited."""
    try:
        return os.read(terminal, 65536) if select.select([terminal], [], [], 0)[0] else b""
    except OSError:
        return None


skip_onboarding_prompts()
pid, terminal = pty.fork()
if pid == 0:
    os.execvpe(sys.argv[1], sys.argv[1:], {**os.environ, "TERM": "xterm", "COLUMNS": "120", "LINES": "40"})
try:
    while not has_title_and_final_reply() and (output := read_terminal(terminal)) is not None:
        # If the tool blocks on a prompt, the failed test's output shows it.
        print(ESCAPE_SEQUENCE.sub(" ", output.decode(errors="replace")), end="", flush=True)
        time.sleep(0.05)
finally:
    os.killpg(pid, signal.SIGKILL)
