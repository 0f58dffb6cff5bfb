"""Taking work out of the session: copying, exporting, and looking at calls and changes."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ....widgets.cells import counted
from ...errors import ExplainedError
from .. import clipboard
from ..figures import short_path

if TYPE_CHECKING:
    from ....widgets.calls import Call
    from ..workbench import Workbench


async def copy_text(bench: Workbench, text: str) -> None:
    bench.toast(await clipboard.copy(bench.app, text))


async def copy(bench: Workbench, what: str) -> None:
    if what == "code":
        await copy_code(bench, "")
    elif what:
        raise ExplainedError("Use /copy for the last answer, or /copy code for a code block.")
    elif answer := bench.screen.conversation.last_answer():
        await copy_text(bench, answer)
    else:
        bench.toast("There is no answer to copy yet.")


async def copy_code(bench: Workbench, _: str) -> None:
    from ..screens.picker import Item

    blocks = bench.screen.conversation.code_blocks()
    items = [Item(code, code, note=counted(len(code.splitlines()), "line")) for code in blocks]
    if not blocks:
        bench.toast("No answer has a code block yet.")
    elif code := blocks[0] if len(blocks) == 1 else await bench.pick("Copy a code block", items):
        await copy_text(bench, code)


def export(bench: Workbench, name: str) -> None:
    engine = bench.engine
    # Unlike Path, this takes a `~name` that is nobody's as a plain name.
    path = engine.settings.workspace / os.path.expanduser(name or f"reasonix-{engine.session_id}.md")  # noqa: PTH111
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(bench.screen.conversation.as_markdown())
    except OSError as error:
        raise ExplainedError(f"{short_path(path)}: {error.strerror}. Name another file after /export.") from None
    bench.say(f"Wrote {short_path(path)}.")


async def diff(bench: Workbench, _: str) -> None:
    from ....widgets.diff import diff_lines

    changes = await bench.engine.rewinder.diff()
    if not changes:
        bench.say("No finished turn of this session has changed a file.")
    elif await bench.show("What this session changed", diff_lines(changes), {"c": "copy"}, wide=True):
        await copy_text(bench, f"{changes}\n")


async def open_call(bench: Workbench, call: Call) -> None:
    from ..screens.call import CallSheet

    if await bench.app.ask(CallSheet(call)):
        await copy_text(bench, call.diff or call.output)
