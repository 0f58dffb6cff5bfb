"""The installed program on a real pseudo-terminal."""

import os
import pty
import select
import signal
import subprocess
from contextlib import contextmanager

import pytest

from reasonix_tui.app.engine.store.sessions import list_sessions
from support.endpoint import call
from support.harness import PROGRAM

KITTY_KEYS_ON = b"\x1b[>25u"


@contextmanager
def on_terminal(workspace, *arguments, **variables):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm-256color", "TERM_PROGRAM": "", "LC_TERMINAL": "", **variables}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen([PROGRAM, *arguments], cwd=workspace, env=environment, start_new_session=True, **streams)
    seen = bytearray()

    def read_until(text):
        while text not in seen:
            assert select.select([ours], [], [], 30)[0], bytes(seen[-2000:])
            seen.extend(os.read(ours, 65536))
        return seen

    try:
        yield process, read_until
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_turn_and_prints_the_cost_and_how_to_resume(endpoint, workspace, ending):
    endpoint.script(call("bash", command="echo $((6 * 7))-so-far; sleep 60"))
    with on_terminal(workspace, "--permission-mode", "allow", "Go", COLUMNS="130", LINES="40") as (process, read_until):
        assert KITTY_KEYS_ON in read_until(b"42-so-far")
        process.send_signal(ending)
        (session,) = list_sessions(workspace)
        assert b"Session: 1 step" in read_until(f"reasonix-tui -r {session.id}".encode())
        assert process.wait(30) == 0
    assert b"interrupted" in session.path.read_bytes()


def test_iterm2_gets_no_kitty_keyboard_and_an_approval_rings_the_bell(endpoint, workspace):
    endpoint.script(call("write_file", path="a.txt", content="x"))
    with on_terminal(workspace, "Go", TERM_PROGRAM="iTerm.app") as (_, read_until):
        output = read_until(b"Allow write_file?")
        assert KITTY_KEYS_ON not in output
        assert b"\a" in output
