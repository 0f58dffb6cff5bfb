"""Instructions and facts: reading them, adding to them, and taking back an edit."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ....widgets.document import join_sections, text_lines
from ....widgets.editor import edit_file
from ...errors import ExplainedError
from ...memory.instructions import append_note
from ...memory.pending import PendingEdit, revert
from ..figures import short_path

if TYPE_CHECKING:
    from ..workbench import Workbench

INIT = (
    "Explore this project, then use write_doc to write its standing instructions. Improve the instruction file that is "
    "there, keeping what still holds; if there is none, write AGENTS.md. Give the commands that build, test and lint "
    "it, its layout, and conventions that the code does not make obvious. It is sent with every request, so keep it "
    "under 60 lines and state only what you checked."
)


def init(bench: Workbench, wishes: str) -> None:
    bench.send(f"{INIT}\n{wishes}".strip(), f"/init {wishes}".strip())


def remember(bench: Workbench, note: str) -> None:
    path = append_note(bench.engine.settings.workspace, note)
    bench.presenter.show_pending()
    bench.say(f"Added to {path.name}. The model is told with your next message, and a restart seals it.")


async def browse(bench: Workbench, _: str) -> None:
    from ....widgets.diff import diff_lines
    from ..screens.picker import Item

    sealed = {Path(file.path): file for file in bench.engine.sealed_memory.files}
    pending = {edit.path: edit for edit in bench.engine.pending}
    labels = {path: file.label for path, file in (*sealed.items(), *pending.items())}
    if not labels:
        raise ExplainedError("There are no instructions or facts yet. /init writes AGENTS.md; /remember adds a note.")
    items = [Item(path, label, note="pending" if path in pending else "sealed") for path, label in labels.items()]
    if not (path := await bench.pick("Memory", items)):
        return
    edit = pending.get(path)
    lines = join_sections(
        ("Pending", diff_lines(edit.diff, titled=False) if edit else []),
        ("Sealed", text_lines(sealed[path].text) if path in sealed else []),
    )
    choice = await bench.show(labels[path], lines, {"e": "edit"} | ({"r": "revert"} if edit else {}))
    if choice == "e":
        await edit_file(bench.app, path)
    elif choice == "r" and edit:
        await _revert(bench, edit)


async def edit_selected(bench: Workbench, _: str) -> None:
    await edit_file(bench.app, _selected(bench).path)


async def revert_selected(bench: Workbench, _: str) -> None:
    await _revert(bench, _selected(bench))


def _selected(bench: Workbench) -> PendingEdit:
    pane = bench.screen.pending
    for edit in bench.engine.pending:
        if pane.files and edit.label == pane.files[pane.selected].label:
            return edit
    raise ExplainedError("No memory edit is pending.")


async def _revert(bench: Workbench, edit: PendingEdit) -> None:
    from ....widgets.diff import diff_lines

    engine = bench.engine
    lines = join_sections(
        ("", text_lines("This edit is dropped from the file. A copy of the file as it is now is kept.")),
        ("", diff_lines(edit.diff, titled=False)),
    )
    if await bench.show(f"Revert {edit.label}?", lines, {"y": "revert"}):
        saved = revert(engine.sealed_memory, edit, engine.settings.workspace)
        bench.presenter.show_pending()
        bench.say(f"Reverted {edit.label}. The dropped version is in {short_path(saved)}")
