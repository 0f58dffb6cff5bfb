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
        name = _name(data)
        if keep:
            self._put(name, data)
        return f"{status.st_mode:o} {name}"

    def has(self, state: State) -> bool:
        return self._place(blob_of(state)).exists()

    def read(self, state: State) -> bytes | None:
        """Return a saved state's bytes, or None if the copy is gone or damaged."""
        with suppress(OSError, zlib.error):
            data = zlib.decompress(self._place(blob_of(state)).read_bytes()).partition(b"\0")[2]
            if _name(data) == blob_of(state):
                return data
        return None

    def _put(self, name: str, data: bytes) -> None:
        place = self._place(name)
        with suppress(FileNotFoundError):
            if place.stat().st_size:  # a power cut can leave it empty
                os.utime(place)  # which keeps it from another session's pruning
                return
        place.parent.mkdir(exist_ok=True)
        staged = place.with_name(f"tmp_{os.urandom(6).hex()}")
        packer = zlib.compressobj(1)
        with staged.open("wb") as file:
            file.writelines((packer.compress(_header(data)), packer.compress(data), packer.flush()))
        staged.replace(place)

    def _place(self, name: str) -> Path:
        return self.objects / f"{name[:2]}/{name[2:]}"


def _header(data: bytes) -> bytes:
    return b"blob %d\0" % len(data)


def _name(data: bytes) -> str:
    digest = hashlib.sha1(_header(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()
