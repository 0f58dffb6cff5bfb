import pytest

from reasonix_tui.app.tui import keyboard
from reasonix_tui.app.tui.screens import interruption


@pytest.fixture(autouse=True)
def quiet_desktop(monkeypatch):
    """No test may touch the real clipboard, and none waits half a second for a dialog."""
    for name in ("TMUX", "DISPLAY", "WAYLAND_DISPLAY", "VISUAL", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSH_CONNECTION", "test")
    monkeypatch.setattr(interruption, "IDLE_SECONDS", 0.01)
    # However busy the machine is, a key waits for the effect of the one before it.
    monkeypatch.setattr(keyboard, "LONGEST_WAIT_SECONDS", 20)
    monkeypatch.setattr(keyboard, "STEP_SECONDS", 20)


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """An $EDITOR that appends one line. The pilot has no terminal to give up, so suspending does nothing."""
    from contextlib import nullcontext

    from textual.app import App

    script = tmp_path / "my editor"
    script.write_text('#!/bin/sh\necho "from the editor" >> "$1"\n')
    script.chmod(0o755)
    monkeypatch.setenv("EDITOR", f"'{script}'")
    monkeypatch.setattr(App, "suspend", lambda app: nullcontext())
