"""Scenario and config files: text is preserved, and each error has a location and a cause."""

import json

import pytest
from jsonschema import Draft7Validator
from yaml import safe_load

from shannon_mock import InvalidInput, MockServer
from support.cli import ROOT, run_cli
from support.http import send_completion_request


def get_scenario_reply(tmp_path, content, name="s.yaml"):
    file = tmp_path / name
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    with MockServer(file) as mock:
        send_completion_request(mock)
        return mock.requests[0].reply


def get_load_error(tmp_path, content, name="s.yaml"):
    with pytest.raises(InvalidInput) as raised:
        get_scenario_reply(tmp_path, content, name)
    return str(raised.value).replace(str(tmp_path / name), "")


@pytest.mark.parametrize(
    "text", ["no", "12:30", "1.10", "2027-01-05", "null", "~", "0x1F", "C# 12", "1e3", "<<"]
)
def test_scalar_text_is_preserved(tmp_path, text):
    assert get_scenario_reply(tmp_path, f"reply:\n  - say: {text}  # a comment\n").text == text


def test_only_json_literals_are_converted_in_args(tmp_path):
    content = "reply: {call: f, args: {zip: 02134, a: no, b: true, c: null, d: 1.10, e: '5', f: [1e3, True], 7: -0}}"
    assert get_scenario_reply(tmp_path, content).calls[0].arguments == (
        '{"zip":"02134","a":"no","b":true,"c":null,"d":1.10,"e":"5","f":[1e3,"True"],"7":-0}'
    )


@pytest.mark.parametrize(
    "data",
    [
        "\ufeffreply: |-\r\n  é\r\n  b\r\n".encode(),
        "reply: |-\r\n  é\r\n  b".encode("utf-16"),
        '---\nreply: "é\\nb"\n...\n---\n'.encode(),
        'rules:\n- &r {when: {user: x}, reply: "é\\nb"}\n- {<<: *r, when: {user: hi}}'.encode(),
    ],
)
def test_encodings_line_endings_and_yaml_syntax_variants_load(tmp_path, data):
    assert get_scenario_reply(tmp_path, data).text == "é\nb"


def test_json_suffix_selects_json_parser(tmp_path):
    assert (
        get_scenario_reply(tmp_path, '{\n\t"reply": ["\\ud83d\\ude00", {"say": 1.10}]}', "s.JSON").text
        == "😀1.10"
    )


@pytest.mark.parametrize("content", ["about: Only a name", "reply:\n- fake:", "account: {credit: Unlimited}"])
def test_missing_or_empty_reply_defaults_to_fake(tmp_path, content):
    assert (
        get_scenario_reply(tmp_path, content).text == get_scenario_reply(tmp_path, "reply: {fake: {}}").text
    )


def test_quoted_step_syntax_is_text(tmp_path):
    assert get_scenario_reply(tmp_path, "reply: 'error:404'").text == "error:404"


def test_merge_precedence_is_explicit_keys_then_earlier_sources(tmp_path):
    reply = get_scenario_reply(
        tmp_path, "reply: {json: {<<: [{a: 1, b: 1}, {b: 2, c: 2}], <<: {c: 3, d: 3}, a: 0}}"
    )
    assert json.loads(reply.text) == {"a": 0, "b": 1, "c": 2, "d": 3}


def test_config_paths_expand_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine.yaml").write_text("reply: Mine")
    (tmp_path / "c.yaml").write_text("scenarios: ~/\nscenario: mine")
    with MockServer(config=tmp_path / "c.yaml") as mock:
        assert send_completion_request(mock).headers["x-mock-scenario"] == "mine"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("about: x\nrepyl: Hi", ":2: unknown key 'repyl'; did you mean 'reply'?"),
        ("reply:\n  error: overlaoded", ":2: unknown error 'overlaoded'; did you mean 'overloaded'?"),
        ("reply: {omit: [message_stp]}", "did you mean 'message_stop'?"),
        ("reply: {fake: {locale: es_EZ}}", "unknown locale 'es_EZ'"),
        ("reply: a\nreply: b", ":2: duplicate key 'reply', first defined at :1"),
        ("\ufeffabout: é\nreply: é Order #42 shipped", ":2: YAML parses '#42'"),
        ("reply: #1 fan", ":1: YAML parses '#1'"),
        ("reply: {call: f, args: {}}\nrules:\n- when:\n    user: bug #7\n  reply: x", ":4: YAML parses '#7'"),
        ("reply: !important news", ":1: YAML parses '!important' as a tag"),
        ("reply: &co is hiring", ":1: YAML parses '&co' as an anchor"),
        ("reply: *bold", ":1: YAML parses '*bold' as an alias"),
        ("reply: !!python/object/apply:os.getcwd []", "as a tag"),
        ("reply: {say: Hello, world}", ":1: 'world' has no value; inside braces, quote text"),
        ("about: x\nreply: Note: this", ":2: not valid YAML"),
        ("reply:\n\t- a", ":2: not valid YAML"),
        ('about: "open\nreply: a\n', ":1: not valid YAML"),
        ("about: é\nreply: \x1b", ":2: a control character"),
        ("reply: a\n---\nreply: b", ":3: a second YAML document"),
        ("about: x\nreply: café".encode("cp1252"), ":2: not UTF-8"),
        ("# nothing\n", ":1: the scenario is empty"),
        ("reply:", ":1: expected text, found nothing"),
        ("- a", ":1: expected a mapping"),
        ("```yaml\nreply: a\n```", "remove the Markdown fence"),
        ("about:\xa0x\nreply: a", "line 1 has a no-break space"),
        ('reply: "C:\\Users"', "use single quotes"),
        ("reply:\n- a\n- wait:2s", ":3: put an ordinary space after the colon"),
        ("reply:\n- error:\xa0overloaded", ":2: put an ordinary space after the colon"),
        ("say: Hello", ":1: unknown key 'say'; steps go under reply"),
        ("turns:\n- {when: {user: a}, reply: b}", "a turn has expect"),
        ("reply: {say: a, pace: 5}", "it belongs at the top level"),
        ("scenarios: [.]", "name it with --config"),
        ("reply: {http: {headers: {X-A: b, x-a: c}}}", "duplicate key 'x-a'"),
        ("reply: {say: a, think: b}", "say and think are two steps"),
        ("reply:\n- call: f\n- args: {}", ":3: args belongs in the same step as call"),
        ("reply:\n- drop: abort\n- more", ":3: this step can never play"),
        ("reply: a\nsequence: [b]", "reply and sequence are two answers"),
        ("reply: a\nthen: last", "then belongs beside attempts or sequence"),
        ("attempts: []", "needs at least one entry"),
        ("rules:\n- when: {user: a}", ":2: this entry needs an answer"),
        ("rules: [{when: {user: {regex: '('}}, reply: a}]", "not a valid regular expression"),
        ("reply: {wait: soon}", "expected a duration such as 300ms"),
        (
            "account:\n  credit: 1,5",
            ":2: expected a number from 0 to 1,000,000,000,000, or unlimited, found '1,5'",
        ),
        ("account: {parallel: 0}", "expected an integer from 1"),
        ('reply: {http: {headers: {a: "b\\r\\nc: d"}}}', "a header cannot hold a line break"),
        ("reply: {http: {headers: {content-length: 5}}}", "use drop"),
        ("reply: {patch: {event: text, delete: 'choices[0]'}}", "not a dotted path"),
        ("reply: {raw: {base64: '!'}}", "not valid base64"),
        ("reply: {say: abc, repeat: 9000000}", "a reply may hold up to 16,777,216 characters"),
        ("reply: {json: " + "[" * 100_000, "nested more than 100 levels"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "500,000 values",
        ),
        (
            "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)),
            "nested more than 100",
        ),
        (b"#" * (16 * 1024 * 1024 + 1), "larger than 16 MiB"),
    ],
    ids=lambda value: str(value[:24]),
)
def test_invalid_yaml_scenario_reports_error(tmp_path, content, expected):
    assert expected in get_load_error(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"about": "x",\n\n "repyl": 1}', ":3: unknown key 'repyl'"),
        ('{"reply": "a",\n "reply": "b"}', ":2: duplicate key 'reply'"),
        ('{"reply":\n"a",}', ":2: not valid JSON"),
        ('{"reply": "\\ud83d"}', "half of a surrogate pair"),
        ("[" * 100_000, "nested more than 100"),
        ('{"reply": ["a",\n]}', "trailing comma"),
        ('// Mine\n{"reply": "a"}', ":1: not valid JSON: JSON has no comments"),
        ("\n", "the file is empty"),
    ],
    ids=lambda value: value[:24],
)
def test_invalid_json_scenario_reports_error(tmp_path, content, expected):
    assert expected in get_load_error(tmp_path, content, "s.json")


def test_all_errors_are_reported(tmp_path):
    error_lines = get_load_error(
        tmp_path, "abuot: x\nturns:\n- reply: {sya: a}\n- reply: {wait: x}\n"
    ).splitlines()
    assert [line.split(":")[1] for line in error_lines] == ["1", "3", "4"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("seed: 1\nscenario: helo", ":2: unknown scenario 'helo'; did you mean 'hello'?"),
        ("accounts:\n  a:\n    keys: [k]\n    scenario: nope", ":4: unknown scenario 'nope'"),
        ("accounts: {a: {keys: [sk-secret]}, b: {keys: sk-secret}}", "the accounts 'a' and 'b' share a key"),
        ("accounts: {a: {credit: 1}}", "'keys' is missing"),
        ("accounts: {a: sk-secret}", "expected a mapping"),
        ("accounts: {a: {keys: sk-one, sk-secret}}", "has no value"),
        ("accounts: {sk-secret-0123456789abcdef: {credit: 1}}", "'keys' is missing"),
        ("models: {new: {input: 1}}", "needs an input and an output price"),
        ("models:\n  shannon-4:", "there is no model 'shannon-4' to remove"),
        ("models: {shannon-3: {ignores: [stpo]}}", "did you mean 'stop'?"),
        ("models:\n  Shannon-3: {input: 1}\n  shannon-3: {input: 2}", ":3: duplicate key 'shannon-3'"),
        ("accounts:\n  a:\n    keys: sk-secret, sk-other", ":3: a key cannot be empty, or contain a space"),
        ("control_token: ${TOKEN}", ":1: variables are not expanded"),
        ("scenario: bug.yaml", ":1: scenario takes a name"),
        ("errors: {quota: {status: 402}}", "unknown key 'quota'"),
        ("no-limits: true", "did you mean 'no_limits'?"),
        ("scenarios: [nowhere]", "nowhere: no such file or directory"),
    ],
)
def test_invalid_config_reports_errors(tmp_path, content, expected):
    (tmp_path / "c.yaml").write_text(content)
    with pytest.raises(InvalidInput) as raised:
        MockServer(config=tmp_path / "c.yaml")
    assert expected in str(raised.value) and "sk-secret" not in str(raised.value)


def test_duplicate_scenario_name_is_an_error_only_for_distinct_files(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a.yaml").write_text("reply: x")
    MockServer(scenarios=[tmp_path / "sub" / ".." / "a.yaml", tmp_path])
    (tmp_path / "sub" / "A.json").write_text("{}")
    with pytest.raises(InvalidInput, match="is also named 'A'"):
        MockServer(scenarios=tmp_path)


def test_schemas_accept_builtins_and_reject_unknown_key():
    scenario, config = (json.loads(run_cli("schema", kind).stdout) for kind in ("scenario", "config"))
    for schema in (scenario, config):
        Draft7Validator.check_schema(schema)
    for file in (ROOT / "scenarios").rglob("*.yaml"):
        Draft7Validator(scenario).validate(safe_load(file.read_text(encoding="utf-8")))
    assert not Draft7Validator(scenario).is_valid({"reply": [{"sya": "Hi"}]})
    assert Draft7Validator(config).is_valid({"account": {"credit": "unlimited"}})
