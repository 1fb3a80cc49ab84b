"""The client commands that the tests run and docs/clients.md documents."""

from support.http import APIS

_SDK_SCRIPTS = {"chat": "openai_chat", "responses": "openai_responses", "messages": "anthropic_messages"}
_FRAMEWORK_APIS = {
    "python langchain_agent.py": APIS,
    "python pydantic_ai_agent.py": APIS,
    "python openai_agents.py": ("chat", "responses"),
    "env LITELLM_LOCAL_MODEL_COST_MAP=True python litellm_loop.py": APIS,
    "node ai-sdk.mjs": APIS,
}
#: (command, API format, virtual environment name) for each recipe.
LIBRARY_RECIPES = [
    *(
        (f"python {name}.py", api, venv_name)
        for api, name in _SDK_SCRIPTS.items()
        for venv_name in ("current", "httpx")
    ),
    *((f"node {name.replace('_', '-')}.mjs", api, "current") for api, name in _SDK_SCRIPTS.items()),
    *((f"{command} {api}", api, "current") for command, apis in _FRAMEWORK_APIS.items() for api in apis),
]

PROMPT = "'Write a note about the weather'"
HEADLESS_COMMANDS = {
    "codex": "./codex.sh exec --skip-git-repo-check",
    "claude-code": "./claude-code.sh --print",
    "opencode": "./opencode.sh run",
}
#: Which tools Codex offers depends on the model id.
CODEX_MODELS = {
    "codex-namespace.yaml": "shannon-3",
    "codex-patch.yaml": "gpt-5.5",
    "codex-code-mode.yaml": "gpt-6.2-sol",
    "codex-deferred.yaml": "gpt-5.5",
}

NODE_SUITE_ARGUMENTS = "--fast-retries -- npm test"
