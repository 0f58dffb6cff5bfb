"""A server's tools in as few tokens as let a model call them. Equal offers give equal text."""

import json
import textwrap
from itertools import islice
from typing import Any, cast

from .offer import Offer, RemoteTool

MAX_CATALOGUE_CHARS = 6_000
_INSTRUCTION_CHARS = 800
_SUMMARY_CHARS = 120
_TYPE_CHARS = 100
_TYPE_DEPTH = 3


def catalogue(prefix: str, offer: Offer) -> str:
    """The fullest listing that fits: signatures with summaries, signatures alone, names alone, or the first names."""
    if not offer.tools:
        return ""
    instructions = _shorten(offer.instructions, _INSTRUCTION_CHARS)
    head = f"The server says: {instructions}\n" if instructions else ""
    room = MAX_CATALOGUE_CHARS - len(head)
    for line in (summary, _signature):
        # So many lines cannot fit, however short, so the rest need not be made.
        tools = islice(offer.tools.items(), room // len(prefix) + 1)
        if len(listing := "\n".join(line(name, tool) for name, tool in tools)) <= room:
            return head + listing
    names = " ".join(name.removeprefix(f"{prefix}__") for name in offer.tools)
    listing = f'{len(offer.tools)} tools, each {prefix}__NAME. To search all: describe, tool="{prefix} WORDS". {names}'
    return head + textwrap.shorten(listing, room, placeholder=" …", break_on_hyphens=False)


def summary(name: str, tool: RemoteTool) -> str:
    """One line: the signature, and the start of the description."""
    return f"{_signature(name, tool)} {_shorten(tool.description, _SUMMARY_CHARS)}".rstrip()


def details(name: str, tool: RemoteTool) -> str:
    """The whole description and schema."""
    return f"{name}: {tool.description}\nSchema: {schema_text(tool)}"


def schema_text(tool: RemoteTool) -> str:
    schema = {key: value for key, value in tool.schema.items() if key != "$schema"}
    return json.dumps(schema, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def _signature(name: str, tool: RemoteTool) -> str:
    return f"{name}({_fields(tool.schema, tool.schema, _TYPE_DEPTH)})"


def _fields(schema: dict[str, Any], root: dict[str, Any], depth: int) -> str:
    """Required fields first, then the optional ones, marked `?`."""
    properties, required = _mapping(schema.get("properties")), _items(schema.get("required"))
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_shorten(_type(properties[name], root, depth), _TYPE_CHARS)}"
        for name in sorted(properties, key=lambda name: (name not in required, name))
    )


def _type(value: object, root: dict[str, Any], depth: int) -> str:
    """A schema in TypeScript's notation. Whatever is malformed or too deep is `any`."""
    schema = _mapping(value)
    if choices := [schema["const"]] if "const" in schema else _items(schema.get("enum")):
        return "|".join(sorted(json.dumps(choice, ensure_ascii=False, sort_keys=True) for choice in choices))
    if depth > 0:
        if isinstance(reference := schema.get("$ref"), str):
            definitions = _mapping(root.get("$defs") or root.get("definitions"))
            return _type(definitions.get(reference.rpartition("/")[2]), root, depth - 1)
        if options := _items(schema.get("anyOf") or schema.get("oneOf")):
            return "|".join(sorted({_type(option, root, depth - 1) for option in options}))
        if "items" in schema:
            item = _type(schema["items"], root, depth - 1)
            return f"({item})[]" if "|" in item else f"{item}[]"
        if _mapping(schema.get("properties")):
            return f"{{{_fields(schema, root, depth - 1)}}}"
    kinds = _items(schema.get("type")) or [schema.get("type")]
    return "|".join(sorted(kind for kind in kinds if isinstance(kind, str))) or "any"


def _mapping(value: object) -> dict[str, Any]:
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {}


def _items(value: object) -> list[Any]:
    return cast("list[Any]", value) if isinstance(value, list) else []


def _shorten(text: str, limit: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[: limit - 1] + "…"
