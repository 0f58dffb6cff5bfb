"""Dropping old sessions' records, and the copies that nothing refers to any more."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .scan import load_scan
from .store import State, Store, blob_of
from .turn import load_record, read_journal

KEPT_DAYS = 30
_DAY = 86_400


def prune(store: Store) -> None:
    """Do so at most once a day. A copy newer than that stays, since another session may be about to refer to it."""
    stamp, now = store.folder / "HEAD", time.time()
    if now - stamp.stat().st_mtime < _DAY:
        return
    stamp.touch()
    for session in store.folder.glob("turns/*"):
        if now - session.stat().st_mtime > KEPT_DAYS * _DAY:
            shutil.rmtree(session, ignore_errors=True)
    # Journals are read before records, so that a turn which closes meanwhile is met as one or the other.
    files = (file for kind in ("journal", "scan", "json") for file in store.folder.glob(f"turns/*/*.{kind}"))
    needed = {blob_of(state) for file in files for state in _states(file)}
    needed.update(map(blob_of, _states(store.folder / "scan")))
    for copy in store.objects.glob("*/*"):
        with suppress(FileNotFoundError):
            if copy.parent.name + copy.name not in needed and now - copy.stat().st_mtime > _DAY:
                copy.unlink()


def _states(file: Path) -> Iterator[State]:
    if file.suffix == ".journal":
        with suppress(FileNotFoundError):
            yield from read_journal(file).values()
    elif file.suffix == ".json":
        if record := load_record(file):
            yield from (state for change in record.changes for state in (change.before, change.after))
    elif scan := load_scan(file):
        yield from (entry.state for entry in scan.entries.values())
