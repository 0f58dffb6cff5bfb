import pytest
from textual.app import App

from reasonix_tui.app.tui import clipboard


@pytest.mark.parametrize(
    ("program", "variable", "status", "claim"),
    [
        ("wl-copy", "WAYLAND_DISPLAY", 0, "Copied to the clipboard."),
        ("tmux", "TMUX", 0, "Copied to tmux's buffer"),
        ("wl-copy", "WAYLAND_DISPLAY", 1, "Offered to the terminal"),
    ],
)
async def test_copy_says_only_what_is_known(tmp_path, monkeypatch, program, variable, status, claim):
    script = tmp_path / program
    script.write_text(f"#!/bin/sh\n/bin/cat > {tmp_path}/received\nexit {status}\n")
    script.chmod(0o755)
    monkeypatch.setattr(clipboard.sys, "platform", "linux")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv(variable, "set")
    monkeypatch.delenv("SSH_CONNECTION")
    assert (await clipboard.copy(App(), "你好")).startswith(claim)
    assert (tmp_path / "received").read_text() == "你好"
