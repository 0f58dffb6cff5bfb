"""Permission modes, under our names and Reasonix's."""

from ..errors import ExplainedError
from .schema import PermissionMode

# No name lifts the sandbox: only `[sandbox] bash = "off"` does.
MODES: dict[str, PermissionMode] = {
    "ask": "ask",
    "allow": "allow",
    "deny": "deny",
    "plan": "plan",
    "manual": "ask",
    "default": "ask",
    "acceptEdits": "ask",  # `allow` would also run commands unasked, which this name does not grant
    "auto": "allow",
    "workspace-write": "allow",
    "yolo": "allow",
    "bypassPermissions": "allow",
    "danger-full-access": "allow",
    "dontAsk": "deny",
    "read-only": "deny",
}


def permission_mode(name: str) -> PermissionMode:
    if name not in MODES:
        raise ExplainedError(f"There is no permission mode {name!r}. Use ask, allow, deny or plan.")
    return MODES[name]
