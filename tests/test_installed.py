"""The package, installed outside the checkout from a wheel or a git URL."""

import shutil
import subprocess
import sys

import pytest

from support.cli import ROOT, build_environment, start_server_process
from support.http import call_control_api, send_completion_request

CLIENT_SOURCE = """
import json, urllib.request

def get_answer():
    body = json.dumps({"model": "shannon-3", "messages": [{"role": "user", "content": "Hi"}]}).encode()
    request = urllib.request.Request("https://provider.test/v1/chat/completions", body, {"x-api-key": "k"})
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]

def test_fixture(shannon):
    shannon.use("hello")
    assert get_answer() == "From the installed copy"

if __name__ == "__main__":
    print(get_answer())
"""


def run_command(*command, cwd=None, **variables):
    return subprocess.run(
        command, cwd=cwd, env=build_environment(**variables), check=True, capture_output=True
    ).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_runs_serve_chaos_init_and_the_fixture(tmp_path, source):
    project, target = tmp_path / "project", tmp_path / "installed"
    for directory in ("shannon_mock", "scenarios"):
        shutil.copytree(ROOT / directory, project / directory, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, project)
    pip = [sys.executable, "-m", "pip"]
    if source == "wheel":
        run_command(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, project)
        [requirement] = tmp_path.glob("*.whl")
    else:
        run_command("git", "init", cwd=project)
        run_command("git", "add", ".", cwd=project)
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        run_command("git", *identity, "commit", "-m", "Test", cwd=project)
        requirement = f"git+{project.as_uri()}"
    run_command(*pip, "install", "--no-deps", "--no-build-isolation", "--target", target, requirement)
    shutil.rmtree(project)
    (target / "shannon_mock" / "builtin" / "hello.yaml").write_text("reply: From the installed copy")
    assert (target / "shannon_mock" / "py.typed").exists()
    with start_server_process(
        command=[target / "bin" / "shannon-mock"], cwd=tmp_path, PYTHONPATH=str(target)
    ) as server:
        assert b"installed copy" in send_completion_request(server, scenario="hello").body
        assert [
            send_completion_request(server, scenario=name).status for name in ("auto", "html-error-page")
        ] == [200, 522]
        assert call_control_api(server, "GET", "").status == 200

    (tmp_path / "shannon-mock.yaml").write_text("intercept: [provider.test]")
    (tmp_path / "test_client.py").write_text(CLIENT_SOURCE)
    executable, options = target / "bin" / "shannon-mock", {"cwd": tmp_path, "PYTHONPATH": str(target)}
    chaos_output = run_command(
        executable, "chaos", "--only", "invalid-key", "--", sys.executable, "test_client.py", **options
    )
    assert b"1 run, 0 errors" in chaos_output
    assert b"1 passed" in run_command(sys.executable, "-m", "pytest", "test_client.py", **options)
    run_command(executable, "init", "--node", **options)
    assert "startShannon" in (tmp_path / "shannon-mock.mjs").read_text(encoding="utf-8")
    assert (target / "shannon_mock" / "server" / "preload" / "redirect.cjs").exists()
