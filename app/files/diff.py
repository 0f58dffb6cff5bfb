"""Unified diffs, for the screen and for the model."""

import difflib


def unified_diff(old: str, new: str, label: str) -> str:
    """Return the diff with its two header lines, or "" when no line differs."""
    lines = difflib.unified_diff(_lines(old), _lines(new), f"a/{label}", f"b/{label}", lineterm="")
    return "\n".join(lines)


def count_changes(diff: str) -> tuple[int, int]:
    """Return how many lines one file's diff adds and removes."""
    signs = [line[:1] for line in diff.split("\n")[2:]]
    return signs.count("+"), signs.count("-")


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
