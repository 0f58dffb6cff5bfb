"""Where settings and stored work live. Nothing of ours is kept inside a workspace."""

import hashlib
import os
from pathlib import Path

APP_NAME = "reasonix-tui"


def config_dir() -> Path:
    """The person's settings, keys, trust records and global instructions."""
    return _xdg("XDG_CONFIG_HOME", ".config") / APP_NAME


def data_dir() -> Path:
    return _xdg("XDG_DATA_HOME", ".local/share") / APP_NAME


def project_dir(workspace: Path) -> Path:
    """One workspace's sessions, facts and snapshots."""
    digest = hashlib.sha256(os.fsencode(workspace)).hexdigest()[:12]
    return data_dir() / "projects" / f"{workspace.name[:40]}-{digest}"


def _xdg(variable: str, default: str) -> Path:
    folder = Path(os.environ.get(variable, ""))
    return folder if folder.is_absolute() else Path.home() / default
