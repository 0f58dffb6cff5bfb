"""One stylesheet for each pane or screen, and the themes."""

from pathlib import Path, PurePath


def sheets(*names: str) -> list[str | PurePath]:
    return [Path(__file__).with_name(f"{name}.tcss") for name in names]
