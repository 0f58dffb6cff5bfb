"""Deciding what undoing some turns would do, and doing it."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ..files.atomic import write_atomically
from ..files.diff import unified_diff
from ..files.document import Document, NotTextError
from ..files.listing import path_label
from .store import ABSENT, FOLDER, UNSAVED, State, Store, is_saved, mode_of
from .turn import Change, Record, Turn

Action = Literal["restore", "delete", "recreate"]


class Step(Struct, frozen=True):
    path: Path
    label: str
    present: State
    wanted: State

    @property
    def action(self) -> Action | None:
        """None where neither state is a file or a link."""
        if is_saved(self.wanted):
            return "restore" if is_saved(self.present) else "recreate"
        return "delete" if is_saved(self.present) else None


class RestorePlan(Struct, frozen=True):
    steps: list[Step] = []
    left_alone: list[str] = []  # paths that someone else has changed since
    left_out: list[str] = []  # what has no snapshot, each with the reason

    @property
    def changes(self) -> list[tuple[str, Action]]:
        """What will happen to files. Folders follow their files, and are not listed."""
        return [(step.label, step.action) for step in self.steps if step.action]


def make_plan(workspace: Path, store: Store, records: list[Record]) -> RestorePlan:
    plan = RestorePlan(left_out=list(dict.fromkeys(gap for record in records for gap in record.gaps)))
    for path, changes in _by_path(workspace, records):
        label, wanted = path_label(path, workspace), changes[0].before
        present = ABSENT if _behind_link(path) else store.capture(path, keep=False)
        if UNSAVED in (wanted, changes[-1].after):
            plan.left_out.append(f"{label}: ignored, or past the limits of a snapshot")
        elif present == wanted:
            continue
        elif not _all_ours(changes, present):
            plan.left_alone.append(label)
        elif is_saved(wanted) and not store.has(wanted):
            plan.left_out.append(f"{label}: its snapshot is gone")
        else:
            plan.steps.append(Step(path, label, present, wanted))
    return plan


def _all_ours(changes: list[Change], present: State) -> bool:
    """Whether the file has only ever been in states that these turns found it in first or left it in."""
    ours = {changes[0].before, *(change.after for change in changes)} - {UNSAVED}
    return ours.issuperset([present, *(change.before for change in changes)])


def carry_out(plan: RestorePlan, store: Store, turn: Turn) -> list[str]:
    """Restore each path that is still as the plan found it. Return a line for each that was not restored."""
    # Deletions go deepest first and before the rest, so that a file and a folder can change places.
    deletions = [step for step in reversed(plan.steps) if step.wanted == ABSENT]
    skipped: list[str] = []
    for step in deletions + [step for step in plan.steps if step.wanted != ABSENT]:
        try:
            if reason := _take(step, store, turn):
                skipped.append(f"{step.label}: {reason}")
        except OSError as error:
            skipped.append(f"{step.label}: {error.strerror}")
    return skipped


def _take(step: Step, store: Store, turn: Turn) -> str:
    """Take the step, or return why it cannot be taken."""
    path = step.path
    if _behind_link(path):
        return "its folder is now a link"
    if store.capture(path, keep=False) != step.present:
        return "changed after the list was made"
    data = store.read(step.wanted) if is_saved(step.wanted) else b""
    if data is None:
        return "its snapshot is damaged"
    if step.present == FOLDER and step.wanted == ABSENT and any(path.iterdir()):
        return ""  # the folder stays for the files that were left alone
    turn.note_now(path)
    _put(step, data)
    return ""


def _put(step: Step, data: bytes) -> None:
    path = step.path
    if step.present == FOLDER:
        path.rmdir()
    elif not (_is_file(step.present) and _is_file(step.wanted)):
        path.unlink(missing_ok=True)
    if step.wanted == FOLDER:
        path.mkdir(parents=True)
    elif _is_file(step.wanted):
        mode = stat.S_IMODE(mode_of(step.wanted))
        write_atomically(path, data, new_mode=mode)
        path.chmod(mode)
    elif step.wanted != ABSENT:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(os.fsdecode(data))


def _behind_link(path: Path) -> bool:
    return os.path.realpath(path.parent) != str(path.parent)


def _is_file(state: State) -> bool:
    return is_saved(state) and stat.S_ISREG(mode_of(state))


def describe(workspace: Path, store: Store, records: list[Record]) -> str:
    """Return a unified diff from each file's first state to its last."""
    diffs: list[str] = []
    for path, changes in _by_path(workspace, records):
        label, states = path_label(path, workspace), (changes[0].before, changes[-1].after)
        if states[0] != states[1] and any(map(is_saved, states)):
            old, new = (_text(store, state) for state in states)
            diff = "" if old is None or new is None else unified_diff(old, new, label)
            diffs.append(diff or f"--- a/{label}\n+++ b/{label}\n\\ Changed, with no lines to show.")
    return "\n".join(diffs)


def _text(store: Store, state: State) -> str | None:
    if state in (ABSENT, FOLDER):
        return ""
    if is_saved(state) and (data := store.read(state)) is not None:
        with suppress(NotTextError):
            return Document(data, "").plain
    return None


def _by_path(workspace: Path, records: Iterable[Record]) -> Iterator[tuple[Path, list[Change]]]:
    chains: defaultdict[bytes, list[Change]] = defaultdict(list)
    for record in records:
        for change in record.changes:
            chains[change.path].append(change)
    return ((workspace / os.fsdecode(name), chains[name]) for name in sorted(chains))
