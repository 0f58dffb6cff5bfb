"""What a server offers and what it answers, as plain values that need no `mcp` import."""

import re
from typing import Any, TypeVar

from msgspec import Struct

Item = TypeVar("Item")


class RemoteTool(Struct, frozen=True):
    name: str  # as the server knows it
    description: str
    schema: dict[str, Any]
    read_only: bool = False  # the server's own claim


class RemotePrompt(Struct, frozen=True):
    name: str
    description: str
    arguments: tuple[str, ...]
    required: tuple[str, ...]


class Offer(Struct, frozen=True):
    """Tools and prompts are keyed by `mcp__server__name`. Everything is sorted, whatever order the server used."""

    instructions: str = ""
    tools: dict[str, RemoteTool] = {}
    prompts: dict[str, RemotePrompt] = {}
    resources: tuple[str, ...] = ()


class Reply(Struct, frozen=True):
    text: str
    failed: bool = False
    images: tuple[bytes, ...] = ()


def qualify(*names: str) -> str:
    """The name by which rules, the model and slash commands know a server, or one of its tools or prompts."""
    return "__".join(["mcp", *(re.sub(r"[^\w-]", "_", name) for name in names)])


def by_qualified_name(server: str, items: dict[str, Item]) -> dict[str, Item]:
    """Key `items` by qualified name. Names that differ only in punctuation stay apart."""
    named: dict[str, Item] = {}
    for name in sorted(items):
        key = qualify(server, name)
        while key in named:
            key += "_"
        named[key] = items[name]
    return named
