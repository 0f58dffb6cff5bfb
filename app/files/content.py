"""The bytes of a file that the model names, which may be anything."""

import asyncio
import errno
import stat
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ..errors import ExplainedError

MAX_FILE_BYTES = 100_000_000
_QUICK_BYTES = 200_000
_PIECE = 1 << 18

T = TypeVar("T")


async def sized(size: int, work: Callable[[], T]) -> T:
    """Do work on `size` bytes: at once if a thread would cost more than it, otherwise off the event loop."""
    return work() if size <= _QUICK_BYTES else await asyncio.to_thread(work)


async def load(path: Path, label: str) -> bytes | None:
    """Return a regular file's bytes, or None if nothing is there. Anything else is refused unopened."""
    try:
        status = path.stat()
    except OSError as error:
        if error.errno == errno.ENOENT:
            return None
        raise ExplainedError(f"{label}: {error.strerror}.") from None
    if stat.S_ISDIR(status.st_mode):
        raise ExplainedError(f"{label} is a folder. Use ls.")
    if not stat.S_ISREG(status.st_mode):
        raise ExplainedError(f"{label} is a pipe, socket or device, not a file.")
    if status.st_size > MAX_FILE_BYTES:
        raise ExplainedError(
            f"{label} is {status.st_size // 10**6:,} MB; the limit is {MAX_FILE_BYTES // 10**6} MB. Use grep or bash."
        )
    return await sized(status.st_size, path.read_bytes)


def holds(path: Path, data: bytes) -> bool:
    """Whether `path` is a regular file with these bytes. It is read in pieces, so as not to hold a second copy."""
    if not path.is_file() or path.stat().st_size != len(data):
        return False
    with path.open("rb") as file:
        return all(file.read(_PIECE) == data[start : start + _PIECE] for start in range(0, len(data), _PIECE))
