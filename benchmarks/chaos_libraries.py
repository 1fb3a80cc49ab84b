"""Run `chaos` on the recipes in examples/clients."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.chaos import list_faults, run_chaos

_ROOT = Path(__file__).parents[1]
_INSTALL_DIRECTORY = _ROOT / ".cache" / "clients"
_PYTHON = str(_INSTALL_DIRECTORY / "current" / "bin" / "python")
_RECIPES = {
    "openai-node-chat": ["node", "openai-chat.mjs"],
    "openai-node-responses": ["node", "openai-responses.mjs"],
    "anthropic-node": ["node", "anthropic-messages.mjs"],
    "openai-python-chat": [_PYTHON, "openai_chat.py"],
    "openai-python-responses": [_PYTHON, "openai_responses.py"],
    "anthropic-python": [_PYTHON, "anthropic_messages.py"],
    "ai-sdk": ["node", "ai-sdk.mjs", "chat"],
    "openai-agents": [_PYTHON, "openai_agents.py", "chat"],
    "pydantic-ai": [_PYTHON, "pydantic_ai_agent.py", "chat"],
    "langchain": [_PYTHON, "langchain_agent.py", "chat"],
    "litellm": [_PYTHON, "litellm_loop.py", "chat"],
}


@click.command("libraries")
@click.argument("names", nargs=-1, type=click.Choice(list(_RECIPES)))
@click.option("--jobs", "job_count", default=2, show_default=True)
def benchmark_libraries(names, job_count):
    """Run chaos on the SDKs and frameworks that scripts/test-clients has installed."""
    if not Path(_PYTHON).exists():
        raise click.ClickException("run scripts/test-clients first, which installs the libraries")
    with TemporaryDirectory() as directory_name:
        directory = shutil.copytree(_ROOT / "examples" / "clients", Path(directory_name) / "clients")
        (directory.parent / "node_modules").symlink_to(_INSTALL_DIRECTORY / "npm" / "node_modules")
        for name in names or _RECIPES:
            arguments = ["weather.yaml", "--jobs", job_count]
            report = run_chaos(
                name, arguments, _RECIPES[name], directory, {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
            )
            click.echo(f"{name}: {len(report['runs'])} runs")
            for status in ("error", "warning"):
                click.echo(f"  {status}s: {', '.join(list_faults(report, status)) or 'none'}")
