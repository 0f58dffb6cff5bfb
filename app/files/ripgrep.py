"""Running the ripgrep that was installed with us."""

import asyncio
import os
import signal
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE

from ..errors import ExplainedError

TIME_LIMIT_SECONDS = 60


async def ripgrep(folder: Path, arguments: Sequence[str], *, limit: int, separator: bytes) -> bytes:
    """Return what ripgrep prints in `folder`, stopping it once `limit` separators have come or on cancellation."""
    if any("\0" in argument for argument in arguments):
        raise ExplainedError("A pattern cannot hold a NUL character.")
    process = await asyncio.create_subprocess_exec(
        _program(), "--no-config", "--no-messages", *arguments, cwd=folder, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
    )
    assert process.stdout
    chunks: list[bytes] = []
    try:
        async with asyncio.timeout(TIME_LIMIT_SECONDS):
            while limit > 0 and (chunk := await process.stdout.read(1 << 18)):
                chunks.append(chunk)
                limit -= chunk.count(separator)
    except TimeoutError:
        raise ExplainedError(f"The search took over {TIME_LIMIT_SECONDS} s. Give a narrower `path`.") from None
    finally:
        if process.returncode is None and not process.stdout.at_eof():
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)  # `process.kill` can reap it behind asyncio's back, which warns
        _, complaint = await process.communicate()
    if process.returncode == 2 and complaint and not chunks:
        raise ExplainedError(complaint.decode(errors="replace").removeprefix("rg: ").strip())
    return b"".join(chunks)


@cache
def _program() -> Path:
    # PATH is not consulted: it may hold another version, or something that the project put there.
    for scheme in (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")):
        if (program := Path(sysconfig.get_path("scripts", scheme), "rg")).is_file():
            return program
    raise ExplainedError("ripgrep is missing from this installation. Install reasonix-tui again.")
