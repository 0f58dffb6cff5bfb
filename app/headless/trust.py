"""`reasonix-tui trust`."""

from pathlib import Path

from ..config import trust
from ..config.load import load_settings
from .terminal import say


def trust_project(workspace: Path, *, revoke: bool) -> int:
    if revoke:
        trust.revoke(workspace)
        say(f"{workspace} is no longer trusted.")
    elif withheld := load_settings(workspace).withheld:
        trust.trust(workspace, shown=withheld)
        say(f"Trusted {workspace}. These apply until they change, or you run `reasonix-tui trust --revoke`:")
        for line in withheld:
            say(f"  {line}")
    else:
        say("Nothing in this project waits for trust.")
    return 0
