"""Saved states of files, as blobs in a private git directory.

The objects are written here rather than by git: a file tool's change then starts no process, no filter or hook can run,
a nested repository is a folder like any other, and git need not be installed.
"""

import hashlib
import os
import stat
import zlib
from contextlib import suppress
from pathlib import Path

from ..files.content import MAX_FILE_BYTES

State = str  # "<mode in octal> <blob id>" for a file or a link, or one of these:
ABSENT = "absent"
FOLDER = "folder"
UNSAVED = "unsaved"  # something that we have no copy of


def is_saved(state: State) -> bool:
    return " " in state


def mode_of(state: State) -> int:
    return int(state.partition(" ")[0], 8)


def blob_of(state: State) -> str:
    return state.partition(" ")[2]


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.objects = folder / "objects"

    def create(self) -> None:
        if not (self.folder / "HEAD").exists():
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in (self.folder, self.objects, self.folder / "refs"):
                folder.mkdir(mode=0o700, exist_ok=True)
            (self.folder / "HEAD").write_text("ref: refs/heads/unused\n")

    def capture(self, path: Path | bytes, *, keep: bool = True) -> State:
        """Return what is at `path` now, never following a link there. With `keep`, also save a copy."""
        try:
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                return FOLDER
            if stat.S_ISLNK(status.st_mode):
                data = os.readlink(bytes(path))  # noqa: PTH115 (Path would tidy the target)
            elif stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
                with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                    data = file.read()
            else:
                return UNSAVED
        except (FileNotFoundError, NotADirectoryError):
            return ABSENT
        except OSError:
            return UNSAVED
        blob = _blob(data)
        name = _name(blob)
        if keep:
            self._put(name, blob)
        return f"{status.st_mode:o} {name}"

    def has(self, state: State) -> bool:
        return self._place(blob_of(state)).exists()

    def read(self, state: State) -> bytes | None:
        """Return a saved state's bytes, or None if the copy is gone or damaged."""
        with suppress(OSError, zlib.error):
            blob = zlib.decompress(self._place(blob_of(state)).read_bytes())
            if _name(blob) == blob_of(state):
                return blob.partition(b"\0")[2]
        return None

    def _put(self, name: str, blob: bytes) -> None:
        place = self._place(name)
        with suppress(FileNotFoundError):
            if place.stat().st_size:  # a power cut can leave it empty
                os.utime(place)  # which keeps it from another session's pruning
                return
        place.parent.mkdir(exist_ok=True)
        staged = place.with_name(f"tmp_{os.urandom(6).hex()}")
        staged.write_bytes(zlib.compress(blob, 1))
        staged.replace(place)

    def _place(self, name: str) -> Path:
        return self.objects / f"{name[:2]}/{name[2:]}"


def _blob(data: bytes) -> bytes:
    return b"blob %d\0%b" % (len(data), data)


def _name(blob: bytes) -> str:
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest()
