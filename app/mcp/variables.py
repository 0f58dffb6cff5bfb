"""`${VAR}` and `${VAR:-default}` in a server's settings."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from ..config.schema import Plugin
from ..errors import ExplainedError

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")


def expand_variables(plugin: Plugin, workspace: Path) -> Plugin:
    """Fill in command, args, env, url and headers. As in a shell, the default also replaces an empty value."""
    values = {**os.environ, **workspace_variables(workspace)}

    def value_of(match: re.Match[str]) -> str:
        name, default = match.groups()
        if default is not None:
            return values.get(name) or default
        if name not in values:
            raise ExplainedError(f"${{{name}}} is not set. Export it and start again, or write ${{{name}:-default}}.")
        return values[name]

    def expand(text: str) -> str:
        return _VARIABLE.sub(value_of, text)

    return replace(
        plugin,
        command=expand(plugin.command),
        args=tuple(map(expand, plugin.args)),
        env={name: expand(text) for name, text in plugin.env.items()},
        url=expand(plugin.url),
        headers={name: expand(text) for name, text in plugin.headers.items()},
    )


def workspace_variables(workspace: Path) -> dict[str, str]:
    return dict.fromkeys(("REASONIX_WORKSPACE_ROOT", "CLAUDE_PROJECT_DIR"), str(workspace))
