"""The manual: its examples run, its links resolve, and its tables agree with the code.

A block whose first line is `# name.ext` is that file. A `text` block right after a `sh` or `python` one is
its output, in which `...` matches any text.
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from decimal import Decimal
from pathlib import Path

import pytest

from shannon_mock import AccountState, MockServer, Record
from shannon_mock.accounts import clock
from shannon_mock.accounts.registry import MAX_ACCOUNTS
from shannon_mock.cli import main
from shannon_mock.config.schema import build_config_schema, read_options
from shannon_mock.config.settings import DEFAULT_PORT, JournalLimits
from shannon_mock.control.operations import OPERATIONS
from shannon_mock.control.parameters import MAX_TIMEOUT_SECONDS
from shannon_mock.core.json_values import MAX_JSON_DEPTH, MAX_JSON_VALUES
from shannon_mock.core.tokens import TOKENS_PER_IMAGE
from shannon_mock.engine.forwarding import MAX_UPSTREAM_IDLE_SECONDS
from shannon_mock.faults.injection import MAX_SCHEDULED_FAULTS
from shannon_mock.formats import ENCODERS
from shannon_mock.formats.responses.store import MAX_STORED_BYTES, MAX_TOTAL_STORED_BYTES
from shannon_mock.journal import store as journal_store
from shannon_mock.parsing import documents, nodes
from shannon_mock.parsing.provider_fields import ACCOUNT_LIMIT_FIELDS
from shannon_mock.parsing.validators import MAX_ERRORS
from shannon_mock.provider.errors import CHECKS, ERRORS
from shannon_mock.provider.limits import DEFAULT_LIMITS
from shannon_mock.provider.models import MODELS, convert_price_to_units
from shannon_mock.provider.routes import MAX_BODY_BYTES, ROUTES
from shannon_mock.scenario import reply_limits
from shannon_mock.scenario.progress import MAX_COUNTERS
from shannon_mock.scenario.regex_matcher import MAX_MATCH_SECONDS
from shannon_mock.scenario.registry import MAX_UPLOADS
from shannon_mock.scenario.schema.document import build_scenario_schema, parse_scenario
from shannon_mock.scenario.truncation import MAX_STOP_SEQUENCES
from shannon_mock.server.half_close import HALF_CLOSE_TIMEOUT_SECONDS
from shannon_mock.server.protocol import MAX_HEAD_BYTES
from shannon_mock.transport.compression import MAX_CONTENT_CODINGS
from support.cli import ROOT, build_environment, start_server_process

PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
# The examples of the other pages need real clients or a second server, and run with the tests of those.
RUNNABLE_PAGES = (
    "README",
    "scenarios",
    "faults",
    "configuration",
    "testing",
    "control-api",
    "interception",
    "chaos",
)
# test_installed.py installs the package, and this suite cannot run itself.
SKIPPED_COMMAND = "pip install ."
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)


def read_page(page):
    return PAGES[page].read_text(encoding="utf-8")


def parse_yaml_block(code, name="block"):
    node = documents.parse_bytes(code.encode(), name, is_json=False)
    is_config = code.startswith("# shannon-mock.yaml\n")
    return read_options(node, Path()) if is_config else parse_scenario(node, name, name)


@pytest.mark.parametrize(
    ("page", "code"),
    [
        (page, code)
        for page in PAGES
        for language, code, _ in CODE_BLOCK.findall(read_page(page))
        if language == "yaml"
    ],
    ids=lambda value: value.partition("\n")[0][:30],
)
def test_yaml_loads(page, code):
    assert parse_yaml_block(code, page)


def run_shell(code, directory):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = build_environment(PATH=path, no_proxy="127.0.0.1")
    process = subprocess.run(
        ["sh", "-c", code], cwd=directory, env=variables, capture_output=True, encoding="utf-8", timeout=120
    )
    assert process.returncode == 0, f"{code}\n{process.stdout}{process.stderr}"
    return process.stdout


@pytest.mark.parametrize("page", RUNNABLE_PAGES)
def test_examples_run_in_order_and_print_the_documented_output(page, tmp_path, capsys):
    server, checked_count = None, 0
    with ExitStack() as stack:
        for language, code, expected_output in CODE_BLOCK.findall(read_page(page)):
            if file := re.match(r"# ([\w-]+\.\w+)\n", code):
                (tmp_path / file[1]).write_text(code, encoding="utf-8")
                continue
            if language not in ("sh", "python") or code.startswith(SKIPPED_COMMAND):
                continue
            if serve := re.fullmatch(r"(?:scripts/|shannon-mock )serve(.*)\n", code):
                server = stack.enter_context(start_server_process(*shlex.split(serve[1]), cwd=tmp_path))
                continue
            if language == "sh":
                default_url = f"http://127.0.0.1:{DEFAULT_PORT}"
                actual_output = run_shell(
                    code.replace(default_url, server.url) if default_url in code else code, tmp_path
                )
            else:
                exec(code, {})
                actual_output = capsys.readouterr().out
            assert actual_output, code
            if expected_output:
                pattern = ".*".join(map(re.escape, expected_output.strip().split("...")))
                assert re.fullmatch(pattern, actual_output.strip(), re.S), (
                    f"{code}\nprinted:\n{actual_output}"
                )
                checked_count += 1
    assert checked_count == read_page(page).count("```text\n")


def test_the_pytest_examples_pass(tmp_path):
    test_names = set()
    for page in RUNNABLE_PAGES:
        for _, code, _ in CODE_BLOCK.findall(read_page(page)):
            if code.startswith("# test_"):
                (tmp_path / f"test_{page}.py").write_text(code, encoding="utf-8")
                test_names.update(re.findall(r"^def (test_\w+)", code, re.M))
    assert (
        set(re.findall(r"::(test_\w+)\S* PASSED", run_shell("python -m pytest -v", tmp_path))) == test_names
    )


def list_anchors(file):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", file.read_text(encoding="utf-8")), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_resolve():
    broken = []
    for name, page in PAGES.items():
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", CODE_BLOCK.sub("", read_page(name))):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken, "\n".join(broken)


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/([\w-]+)\.md\)", read_page("README"), re.M)
    assert PAGES.keys() - {"README"} <= set(listed)


def get_section(page, heading):
    return re.split(r"^#+ ", CODE_BLOCK.sub("", read_page(page)).split(f"# {heading}\n")[1], flags=re.M)[0]


def get_table_rows(page, heading):
    """Return the cells of the first table under a heading."""
    table = re.search(r"^\|---.*\n((?:\|.*\n)+)", get_section(page, heading), re.M)[1]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]


def find_code_names(text):
    return [name.partition("(")[0] for name in re.findall("`(.+?)`", text)]


def get_column_names(page, heading, index=0):
    return {name for row in get_table_rows(page, heading) for name in find_code_names(row[index])}


SCENARIO_SCHEMA = build_scenario_schema()
STEP_KEYS = SCENARIO_SCHEMA["definitions"]["step"]["anyOf"][1]["properties"]
FLAGS = {name for option in main.commands["serve"].params for name in option.opts if name.startswith("--")}
FLAGS.remove("--watch-stdin")  # Not shared with `run`, so the text below the table describes it.


@pytest.mark.parametrize(
    ("page", "heading", "expected"),
    [
        ("scenarios", "Files", SCENARIO_SCHEMA["properties"]),
        ("scenarios", "Matchers", SCENARIO_SCHEMA["definitions"]["matcher"]["properties"]),
        ("scenarios", "Built-ins", [file.stem for file in ROOT.glob("scenarios/*.yaml")]),
        ("faults", "Field reports", [file.stem for file in ROOT.glob("scenarios/field-reports/*.yaml")]),
        ("faults", "Framing", STEP_KEYS["wire"]["properties"]),
        ("configuration", "Commands", main.commands),
        ("configuration", "Flags", FLAGS),
        ("configuration", "Accounts", ACCOUNT_LIMIT_FIELDS),
        ("testing", "MockServer", [name for name in dir(MockServer()) if not name.startswith("_")]),
        ("control-api", "The journal", Record.__struct_fields__),
        ("compatibility", "Routes", [f"{route.method} {path}" for path, route in ROUTES.items()]),
        ("architecture", "Scripts", [f"scripts/{file.name}" for file in ROOT.glob("scripts/*")]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_table_matches_code(page, heading, expected):
    assert get_column_names(page, heading) == set(expected)


def test_steps_and_their_options():
    tables = [("scenarios", "Steps"), ("faults", "Faults at one point")]
    steps = {name for table in tables for index in (0, 1) for name in get_column_names(*table, index)}
    assert steps | get_column_names("faults", "Modifiers of the whole reply") == set(STEP_KEYS)


def test_config_keys_and_their_defaults():
    repeatable_keys = {"--allow-origin": "allow_origins", "--fault": "fault_rates"}
    flags = {repeatable_keys.get(flag, flag[2:].replace("-", "_")) for flag in FLAGS - {"--config"}}
    assert flags | get_column_names("configuration", "The config file") == set(
        build_config_schema()["properties"]
    )
    defaults = re.findall(r"^(.*)# the defaults$", read_page("configuration"), re.M)
    options = parse_yaml_block("\n".join(["# shannon-mock.yaml", *defaults]))
    assert options == {
        "account": DEFAULT_LIMITS,
        "journal": JournalLimits(journal_store.DEFAULT_MAX_ENTRIES, journal_store.DEFAULT_MAX_MEBIBYTES),
    }


def test_variables(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "set")
    with MockServer(tls=True, control_token="token") as mock:
        documented = get_column_names("testing", "Variables") | get_column_names("interception", "Variables")
        assert documented == set(mock.env)


def test_control_routes_and_account_fields():
    documented = {
        row[0].strip("`"): tuple(find_code_names(row[1])) for row in get_table_rows("control-api", "Routes")
    }
    assert documented == {f"{operation.method} {operation.path}": operation.query for operation in OPERATIONS}
    assert set(AccountState.__struct_fields__) <= {
        *find_code_names(get_section("control-api", "Accounts")),
        *ACCOUNT_LIMIT_FIELDS,
    }


def test_errors():
    checks = {name: f"{n} {check}" for n, (check, names) in enumerate(CHECKS.items(), 1) for name in names}
    documented = [
        (check, *find_code_names(name), int(status[:3]), *find_code_names(type))
        for check, name, status, type, _ in get_table_rows("compatibility", "Checks and errors")
    ]
    assert documented == [
        (checks.get(e.name, "Scripted only"), e.name, e.status, e.type) for e in ERRORS.values()
    ]
    codes = re.findall(r"`(\w+)` as\s+`(\w+)`", get_section("compatibility", "Checks and errors"))
    assert codes == [(error.name, error.code) for error in ERRORS.values() if error.code]


def test_known_fields():
    known = {
        format.lower(): find_code_names(fields)
        for format, fields in get_table_rows("compatibility", "Request fields")
    }
    for api, encoder in ENCODERS.items():
        assert {*known["all"], *known[api]} == set(encoder.request_type.__struct_fields__)


def test_models_and_tokens():
    documented = [
        (
            id.strip("`"),
            convert_price_to_units(Decimal(input)),
            convert_price_to_units(Decimal(output)),
            mark == "A",
            "yes" in reasons,
            family,
        )
        for id, input, output, mark, reasons, family in get_table_rows("compatibility", "Models")
    ]
    assert documented == [
        (m.id, m.input, m.output, m.placeholder_price, m.reasoning, m.family) for m in MODELS.values()
    ]
    assert f"{TOKENS_PER_IMAGE} tokens an image" in read_page("compatibility")


def test_limits():
    documented = {
        row[0]: int(number[1].replace(",", "")) << (20 if number[2] else 0)
        for heading in ("Requests", "Files", "Memory")
        for row in get_table_rows("limits", heading)
        if (number := re.match(r"(?:The first )?([\d,]+)( MiB)?", row[1]))
    }
    assert documented == {
        "Body": MAX_BODY_BYTES,
        "Request line and headers": MAX_HEAD_BYTES,
        "Nesting of a body": MAX_JSON_DEPTH,
        "Values in a body": MAX_JSON_VALUES,
        "Content codings": MAX_CONTENT_CODINGS,
        "Silence of an upstream": MAX_UPSTREAM_IDLE_SECONDS,
        "Silence toward a half-closed client": HALF_CLOSE_TIMEOUT_SECONDS,
        "`timeout` in the control API": MAX_TIMEOUT_SECONDS,
        "Stored responses of all accounts": MAX_TOTAL_STORED_BYTES,
        "Scheduled faults": MAX_SCHEDULED_FAULTS,
        "Reported mock errors": journal_store.MAX_MOCK_ERRORS,
        "Stop sequences": MAX_STOP_SEQUENCES,
        "One match of a `regex`": MAX_MATCH_SECONDS,
        "File size": documents.MAX_FILE_BYTES,
        "Nesting of a file": nodes.MAX_DEPTH,
        "Keys and values": nodes.MAX_NODES,
        "Steps in a reply": reply_limits.MAX_STEPS,
        "Characters in a reply": reply_limits.MAX_REPLY_CHARS,
        "Chunks in a reply": reply_limits.MAX_CHUNKS,
        "Faked words": reply_limits.MAX_FAKED_WORDS,
        "Errors reported": MAX_ERRORS,
        "Journal entries": journal_store.DEFAULT_MAX_ENTRIES,
        "Journal size": journal_store.DEFAULT_MAX_MEBIBYTES << 20,
        "Accounts": MAX_ACCOUNTS,
        "Counters": MAX_COUNTERS,
        "Stored responses": MAX_STORED_BYTES,
        "Uploaded scenarios": MAX_UPLOADS,
        "Clock": clock._MAX_OFFSET_SECONDS // (365 * 86400),
    }


def test_architecture_lists_every_package():
    package, named = ROOT / "shannon_mock", get_column_names("architecture", "Modules")
    assert [name for name in named if not (package / name).exists()] == []
    assert {f"{file.parent.name}/" for file in package.glob("*/__init__.py")} <= named
