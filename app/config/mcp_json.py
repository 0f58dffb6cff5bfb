"""A project's `.mcp.json`, in Claude Code's shape."""

import json
import os
from pathlib import Path
from typing import Any, cast

import msgspec

from ..errors import ExplainedError
from ..files.text import read_text
from .layers import Layer, with_transport
from .schema import Plugin
from .unused import unused_keys


def read_servers(path: Path) -> tuple[Layer, list[str]]:
    """Return the servers that are sound, and a notice for each that is not. Other programs share this file."""
    try:
        entries = _entries(path) if os.path.lexists(path) else {}
    except ExplainedError as error:
        return Layer(path), [f"{error} Its MCP servers are left out."]
    servers: list[tuple[dict[str, Any], Plugin]] = []
    notices: list[str] = []
    for name, entry in entries.items():
        try:
            written = with_transport(msgspec.convert(entry, dict[str, Any]) | {"name": name})
            if written.pop("disabled", False) is True:
                written["auto_start"] = False
            servers.append((written, msgspec.convert(written, Plugin)))
        except msgspec.ValidationError as error:
            from .bad_values import explain

            notices.append(f"{path}: server {name!r} is left out: {explain(error, Plugin)}")
    unused = [key for written, server in servers for key in unused_keys(written, server, f"mcpServers.{server.name}")]
    return Layer(path, {"plugins": tuple(server for _, server in servers)}, tuple(unused)), notices


def _entries(path: Path) -> dict[str, Any]:
    try:
        # The round trip refuses a lone surrogate, which no later step could encode.
        document = msgspec.json.decode(json.dumps(json.loads(read_text(path).strip() or "{}")))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        rule = "JSON takes straight double quotes, and no comments or trailing commas"
        raise ExplainedError(f"{path}, {place}: {error.msg}. {rule}.") from None
    except (ValueError, RecursionError) as error:
        raise ExplainedError(f"{path}: this is not valid JSON: {error}.") from None
    servers = cast("dict[str, Any]", document).get("mcpServers") if isinstance(document, dict) else None
    if document != {} and not isinstance(servers, dict):
        raise ExplainedError(f'{path}: it must look like {{"mcpServers": {{"NAME": {{"command": "..."}}}}}}.')
    return cast("dict[str, Any]", servers or {})
