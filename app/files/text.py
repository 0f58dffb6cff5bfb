"""Text from files that people write: settings, instructions, commands."""

from pathlib import Path

import webencodings  # pyright: ignore[reportMissingTypeStubs]

from ..errors import ExplainedError


def read_text(path: Path) -> str:
    """Return the file's text with `\\n` line ends. It is UTF-8 unless a BOM says otherwise."""
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", "strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ExplainedError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except OSError as error:
        raise ExplainedError(f"{path}: {error.strerror}.") from None
    if "\0" in text:
        raise ExplainedError(f"{path}: it holds NUL bytes, as UTF-16 with no BOM does. Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
