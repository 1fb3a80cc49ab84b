"""Usage: save_journal FILE COMMAND...

Run COMMAND, then save the journal to FILE, since it is lost when `shannon-mock run` exits.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen


def fetch_requests():
    with urlopen(f"{os.environ['SHANNON_MOCK_URL']}/_mock/requests") as response:
        return [entry for entry in json.load(response)["requests"] if entry["api"]]


def is_side_request(entry):
    return not entry["request"].get("tools")


if __name__ == "__main__":
    exit_code = subprocess.call(sys.argv[2:])
    Path(sys.argv[1]).write_text(json.dumps(fetch_requests()))
    sys.exit(exit_code)
