"""Starting and ending the full screen. Textual is imported only once its environment is set."""

from __future__ import annotations

import asyncio
import gc
import os
import shlex
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..config.load import load_settings
from ..options import Options

if TYPE_CHECKING:
    from ..engine.engine import Engine
    from .app import ThemedApp


def run_tui(options: Options) -> int:
    gc.disable()  # until the first frame: nearly all that is made before it lives on
    sys.setswitchinterval(0.0005)  # or a thread that imports would keep each key waiting many times over
    _suit_terminal()
    if options.demo:
        return _run_demo()
    from .app import ReasonixApp

    app = ReasonixApp(load_settings(options.workspace), options)
    if _run(app) == "demo":
        return _run_demo()
    with suppress(OSError):  # after a hang-up there is no terminal to write to
        print(farewell(app.bench.engine), end="", flush=True)
    return app.return_code or 0


def run_setup(options: Options) -> int:
    _suit_terminal()
    from .app import SetupApp

    outcome = _run(SetupApp(load_settings(options.workspace)))
    if outcome == "demo":
        return _run_demo()
    print("Saved. Start with: reasonix-tui" if outcome else "Nothing was changed.")
    return 0 if outcome else 1


def farewell(engine: Engine) -> str:
    from ..engine.money.report import cost_line

    if not engine.is_stored:
        return ""
    workspace = engine.settings.workspace
    elsewhere = [] if workspace == Path.cwd() else ["--dir", str(workspace)]
    command = shlex.join(["reasonix-tui", *elsewhere, "-r", engine.session_id])
    return f"Session: {cost_line(engine.ledger.session)}\nResume:  {command}\n"


def _run_demo() -> int:
    from .app import ReasonixApp
    from .demo.provider import ScriptedProvider
    from .demo.sample import sample_project

    with sample_project() as workspace:
        app = ReasonixApp(load_settings(workspace), Options(workspace, demo=True), ScriptedProvider())
        _run(app)
    with suppress(OSError):
        print("That was a simulated session, and nothing of it is kept. For a real one, run: reasonix-tui", flush=True)
    return app.return_code or 0


def _suit_terminal() -> None:
    # With the kitty keyboard protocol on, iTerm2 never delivers text from an input method.
    if os.environ.get("TERM_PROGRAM") == "iTerm.app" or os.environ.get("LC_TERMINAL") == "iTerm2":
        os.environ.setdefault("TEXTUAL_DISABLE_KITTY_KEY", "1")


def _run(app: ThemedApp) -> str | None:
    async def until_done() -> str | None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, app.exit)
        # Ctrl+C is a signal only while $EDITOR has the terminal, and is then meant for the editor.
        loop.add_signal_handler(signal.SIGINT, lambda: None)
        return await app.run_async()

    return asyncio.run(until_done())
