"""The format-independent representation of a request."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, takewhile
from typing import Any, Literal

from msgspec import Struct

from shannon_mock.core.items import EMPTY_HISTORY, History, Item, Role, count_assistant_turns, get_texts
from shannon_mock.core.json_values import JsonObject, decode_json_or

__all__ = ["DEFAULT_MAX_OUTPUT_TOKENS", "Api", "Conversation", "Item", "Role", "Tool", "get_texts"]

# Not a `type` statement, for which `get_args()` returns nothing.
Api = Literal["chat", "responses", "messages"]

DEFAULT_MAX_OUTPUT_TOKENS = 4096


class Tool(Struct, gc=False):
    """A tool definition from the request."""

    name: str
    description: str = ""
    schema: Any = None
    #: The length of `schema` as compact JSON.
    schema_size: int = 0
    namespace: str | None = None
    #: True if the tool takes free text instead of JSON arguments.
    custom: bool = False
    #: True if the provider defines the tool, such as `web_search` or `mcp`. It is not called as a function.
    hosted: bool = False


class Conversation(Struct, dict=True):
    """A parsed request, with the same fields in every API format.

    Attributes:
        api: The request's format: "chat", "responses" or "messages".
        model: The requested model id.
        request_items: The items that the request itself carries. `items` includes the inherited ones.
        stream: True if the request asks for a streamed response.
        tools: The tool definitions that the request offers.
    """

    api: Api
    model: str
    request_items: list[Item]
    stream: bool = False
    max_output_tokens: int = DEFAULT_MAX_OUTPUT_TOKENS
    tools: list[Tool] = []
    stop: list[str] = []
    #: The name of the tool that `tool_choice` forces, or True if it requires a call to any tool.
    forced_tool: str | bool = False
    #: The JSON Schema that the reply must satisfy; empty if any JSON object is valid.
    output_schema: dict[str, Any] | None = None
    #: False if the request disables reasoning.
    thinking: bool = True
    previous_response_id: str | None = None
    #: Request fields that the format repeats in its response.
    echoed_fields: JsonObject | None = None
    #: The request body as it was sent.
    body: bytes = b""
    #: The name of the output schema, or else its title.
    output_schema_name: str | None = None
    #: The names of the tools to which `tool_choice` restricts the model, or None if it allows all.
    allowed_tools: tuple[str, ...] | None = None
    #: The exchanges that `previous_response_id` refers to, once it is resolved.
    previous: History = EMPTY_HISTORY

    @property
    def items(self) -> list[Item]:
        """The message parts, tool calls and tool results of the whole conversation, in order."""
        return self.request_items if self.previous is EMPTY_HISTORY else self._chained_items

    @cached_property
    def _chained_items(self) -> list[Item]:
        return self.previous.load_items() + self.request_items

    @cached_property
    def body_json(self) -> Any:
        """The decoded request body, or None if it is not JSON."""
        return decode_json_or(self.body, None)

    @cached_property
    def turns(self) -> list[list[Item]]:
        """The client's items before each assistant turn, followed by its items since the last one."""
        turns: list[list[Item]] = [[]]
        in_assistant_turn = False
        for item in self.items:
            if item.role in ("assistant", "call"):
                if not in_assistant_turn:
                    turns.append([])
                in_assistant_turn = True
            elif item.role in ("image", "file"):
                turns[-1].append(item)
            elif item.role not in ("system", "thinking"):
                turns[-1].append(item)
                in_assistant_turn = False
        return turns

    @property
    def turn_count(self) -> int:
        """`len(turns)`, computed without loading the inherited items."""
        new_turn_count, _ = count_assistant_turns(self.request_items, self.previous.ends_in_assistant_turn)
        return self.previous.assistant_turn_count + new_turn_count + 1

    def iter_newest_first(self) -> Iterator[Item]:
        """Yield `items` in reverse, loading only as many as are consumed."""
        return chain(reversed(self.request_items), self.previous.iter_newest_first())

    @property
    def latest_items(self) -> list[Item]:
        """The items since the last assistant turn."""
        return self.previous.get_trailing_items(self.request_items)

    def get_latest_texts(self, role: Role) -> list[str]:
        """Return the texts of the items with `role` since the last assistant turn."""
        return get_texts(self.previous.get_trailing_items(self.request_items), role)

    @property
    def user(self) -> str:
        """The user text since the last assistant turn."""
        return "\n".join(self.get_latest_texts("user"))

    @property
    def history(self) -> str:
        """The user text of all turns."""
        return "\n".join(get_texts(self.items, "user"))

    @property
    def system(self) -> str:
        """The system, developer and `instructions` text."""
        return "\n".join(get_texts(self.items, "system"))

    @property
    def output(self) -> str:
        """The text of the tool results since the last assistant turn."""
        return "\n".join(self.get_latest_texts("result"))

    @property
    def results(self) -> list[str]:
        """The names of the tools that have returned a result since the last assistant turn."""
        return [call.name for call in self._completed_calls]

    def has_result(self, name: str) -> bool:
        """Return whether the tool `name` has returned a result since the last assistant turn."""
        return any(_is_call_to(call, name) for call in self._completed_calls)

    def get_result(self, tool_name: str) -> str | None:
        """Return the text of the newest result of the tool `tool_name` in any turn, or None if it has none."""
        items = self.items
        calls_by_id: dict[str, Item] = {}
        end_index = None
        for index, item in enumerate(items):
            if item.role == "call":
                calls_by_id[item.id] = item
            elif item.role == "result" and _is_call_to(calls_by_id.get(item.id, item), tool_name):
                end_index = index
        if end_index is None:
            return None
        # A result with several content parts is several items.
        last_part = items[end_index]
        parts = takewhile(
            lambda item: (item.role, item.id, item.name) == ("result", last_part.id, last_part.name),
            (item for item in items[end_index::-1] if item.role not in ("image", "file")),
        )
        return "\n".join([part.text for part in parts][::-1])

    @cached_property
    def _completed_calls(self) -> list[Item]:
        results = [item for item in self.latest_items if item.role == "result"]
        pending_ids = {result.id for result in results}
        calls_by_id = {}
        for item in self.iter_newest_first():
            if not pending_ids:
                break
            if item.role == "call" and item.id in pending_ids:
                pending_ids.remove(item.id)
                calls_by_id[item.id] = item
        return [calls_by_id.get(result.id, result) for result in results]

    def find_tool(self, name: str) -> Tool | None:
        """Return the tool whose name or `namespace.name` is `name`, preferring one without a namespace."""
        matches = [tool for tool in self.tools if name in (tool.name, f"{tool.namespace}.{tool.name}")]
        return min(matches, key=lambda tool: tool.namespace is not None, default=None)


def _is_call_to(call: Item, tool_name: str) -> bool:
    return tool_name in (call.name, f"{call.namespace}.{call.name}")
