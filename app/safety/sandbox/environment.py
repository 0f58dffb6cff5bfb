"""The environment of a command, which holds no provider key."""

import os
import re

_UNATTENDED = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0", "TERM": "dumb"}
_SECRET_NAME = re.compile(r"(?<!CONFIG_)KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
_SHORTEST_KEY = 8  # a local server's placeholder, such as "x", would be found in every variable


def command_environment(keys: dict[str, str], *, read_only: bool) -> dict[str, str]:
    """A read-only line runs unasked, so it also goes without whatever else looks like a secret."""
    holders = _holders(keys)
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in holders and not (read_only and _SECRET_NAME.search(name))
    }
    return kept | _UNATTENDED | {"PYTHONUNBUFFERED": "1"}


def conceal(keys: dict[str, str]) -> None:
    """Wipe keys from the environment that this process started with, which `ps` and /proc show to others."""
    import ctypes

    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    for name in _holders(keys):
        if address := getenv(os.fsencode(name)):
            ctypes.memset(address, 0, len(ctypes.string_at(address)))
            os.putenv(name, os.environ[name])  # a copy elsewhere in memory, for a restart to inherit


def _holders(keys: dict[str, str]) -> set[str]:
    """The variables that are named as a key's, or hold one under another name."""
    values = [value for value in keys.values() if len(value) >= _SHORTEST_KEY]
    return {name for name, text in os.environ.items() if name in keys or any(value in text for value in values)}
