import pytest

from support.sandbox import Sandbox

pytestmark = pytest.mark.clients


def test_sandbox_has_only_loopback_interface(tmp_path):
    links = Sandbox(tmp_path, "clients").run_shell("ip -brief link show up").stdout

    assert [line.split()[0] for line in links.splitlines()] == ["lo"]


def test_sandbox_does_not_inherit_keys_or_home(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-developer")
    variables = Sandbox(tmp_path, "clients").run_shell("env").stdout

    assert "sk-of-the-developer" not in variables
    assert f"HOME={tmp_path / 'home'}" in variables.splitlines()


def test_missing_client_raises(tmp_path, monkeypatch):
    monkeypatch.setattr("support.sandbox.INSTALL_DIRECTORY", tmp_path / "nothing")

    with pytest.raises(AssertionError, match=r"has not installed .*codex"):
        Sandbox(tmp_path, "clients")
