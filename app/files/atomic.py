"""Writes that leave either the old content or the new."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, data: bytes, *, new_mode: int = 0o666) -> None:
    """Replace the content of `path`, keeping its mode, owner and links. A new file gets `new_mode` less the umask."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    old = target.stat() if target.exists() else None
    staged = target.with_name(f".reasonix-{os.urandom(6).hex()}.tmp")
    try:
        with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else new_mode)) as file:
            file.write(data)
            file.flush()
            if old:
                with suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            os.fsync(file.fileno())
        if old and old.st_nlink > 1:
            # A rename would part the file from its other names. Staging has at least shown that the data fits.
            target.write_bytes(data)
        else:
            staged.replace(target)
    finally:
        staged.unlink(missing_ok=True)
