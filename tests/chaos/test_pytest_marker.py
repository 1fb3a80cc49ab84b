"""`@pytest.mark.shannon_chaos`, in pytest subprocesses."""

CLIENT_SOURCE = """
import json, os, urllib.error, urllib.request
import pytest

pytestmark = pytest.mark.shannon({"reply": "Hello there"})

def send_request():
    body = json.dumps({"model": "shannon-3", "messages": [{"role": "user", "content": "Hi"}]}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(urllib.request.Request(url, body, {"x-api-key": "k"})) as response:
        return json.load(response)["choices"][0]["message"]["content"]

def send_request_or_default():
    try:
        return send_request()
    except urllib.error.HTTPError:
        return ""
"""


def test_findings_are_reported_by_fault_under_xdist(pytester):
    pytester.makepyfile(
        CLIENT_SOURCE
        + """
FAULTS = ["split-utf8", "server-error", "refusal", "unknown-tool"]

@pytest.mark.shannon_chaos(only=FAULTS)
def test_raises():
    assert send_request() == "Hello there"

@pytest.mark.shannon_chaos(only="bad-request", requests=[2])
def test_swallows():
    assert [send_request_or_default(), send_request_or_default()] == ["Hello there"] * 2
"""
    )
    result = pytester.runpytest_subprocess("-n", "2")
    result.assert_outcomes(passed=5, skipped=1, failed=1)
    result.stdout.fnmatch_lines(
        [
            "*= shannon-mock chaos =*",
            "error    bad-request-2  *test_swallows*  no exception, but a wrong result: *",
            "warning  server-error   *test_raises*  failed without a retry, *HTTP Error 500*",
            "4 runs, 1 error, 1 warning.",
        ]
    )


def test_hangs_and_loops_are_interrupted(pytester):
    pytester.makepyfile(
        CLIENT_SOURCE
        + """
import threading

@pytest.mark.shannon_chaos(only="stall-before-headers", timeout=1)
def test_stalls():
    send_request()

@pytest.mark.shannon_chaos(only="bad-request", timeout=1)
def test_deadlocks():
    if not send_request_or_default():
        threading.Event().wait()

@pytest.mark.shannon_chaos(only="overloaded")
def test_loops():
    while not send_request_or_default():
        pass
"""
    )
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=4, failed=3)
    result.stdout.fnmatch_lines(
        [
            "error *test_deadlocks*  hangs: *",
            "error    overloaded-always *test_loops*  retries without end: *",
            "error *test_stalls*  hangs: *",
        ]
    )


def test_unknown_fault_is_a_collection_error(pytester):
    pytester.makepyfile("import pytest\n@pytest.mark.shannon_chaos(only='overlaoded')\ndef test_app(): pass")
    pytester.runpytest_subprocess().stdout.fnmatch_lines(["*did you mean 'overloaded'*", "*1 error*"])
