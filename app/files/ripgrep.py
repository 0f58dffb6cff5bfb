"""Running the ripgrep that was installed with us."""

import asyncio
import sysconfig
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ..errors import ExplainedError
from .child import child_process

TIME_LIMIT_SECONDS = 60


async def ripgrep(folder: Path, arguments: Sequence[str], *, limit: int, separator: bytes) -> bytes:
    """Return what ripgrep prints in `folder`, stopping it once `limit` separators have come or on cancellation."""
    if any("\0" in argument for argument in arguments):
        raise ExplainedError("A pattern cannot hold a NUL character.")
    chunks: list[bytes] = []
    try:
        async with (
            child_process(_program(), "--no-config", "--no-messages", *arguments, cwd=folder) as process,
            asyncio.timeout(TIME_LIMIT_SECONDS),
        ):
            assert process.stdout
            while limit > 0 and (chunk := await process.stdout.read(1 << 18)):
                chunks.append(chunk)
                limit -= chunk.count(separator)
            if not chunks and process.stdout.at_eof():
                _, complaint = await process.communicate()
                if process.returncode == 2 and complaint:
                    raise ExplainedError(complaint.decode(errors="replace").removeprefix("rg: ").strip())
    except TimeoutError:
        raise ExplainedError(f"The search took over {TIME_LIMIT_SECONDS} s. Give a narrower `path`.") from None
    return b"".join(chunks)


@cache
def _program() -> Path:
    # PATH is not consulted: it may hold another version, or something that the project put there.
    for scheme in (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")):
        if (program := Path(sysconfig.get_path("scripts", scheme), "rg")).is_file():
            return program
    raise ExplainedError("ripgrep is missing from this installation. Install reasonix-tui again.")
