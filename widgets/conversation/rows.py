"""Rows of styled text. Styles are named by role, so a layout holds for any theme."""

from collections.abc import Iterable
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from ..plain import visible

_CONSOLE = Console(color_system=None)
_TAB_SIZE = 4

Mark = tuple[str, int, int]  # a role, and the part of a row's body that has it


class Row(NamedTuple):
    """One row on the screen. The bodies and endings of a block's rows, joined, are the text that it shows."""

    body: Text
    ending: str = "\n"  # for a wrapped row, the spaces that the wrap dropped
    margin: Text = Text()  # decoration before the body, which is neither searched nor copied
    fill: str = ""  # the role of the background from the margin's end to the edge

    @property
    def length(self) -> int:
        return len(self.body) + len(self.ending)


BLANK = Row(Text())


def plain_rows(source: str, width: int, role: str = "") -> list[Row]:
    """Wrap outside text as it stands."""
    return wrap(Text.assemble((visible(source).removesuffix("\n"), role)), width)


def wrap(text: Text, width: int) -> list[Row]:
    """Break text into rows of at most `width` cells, losing no character."""
    return [row for line in text.split(allow_blank=True) for row in _wrap_line(line, max(width, 2))]


def _wrap_line(line: Text, width: int) -> list[Row]:
    line.expand_tabs(_TAB_SIZE)
    if line.cell_len <= width:
        return [Row(line)]
    whole, position = line.plain, 0
    rows: list[Row] = []
    for piece in line.wrap(_CONSOLE, width, overflow="fold"):
        start = max(position, whole.find(piece.plain, position))
        if rows:
            rows[-1] = rows[-1]._replace(ending=whole[position:start])
        rows.append(Row(piece))
        position = start + len(piece)
    return rows


def indent(rows: Iterable[Row], first: str, rest: str | None = None, role: str = "") -> list[Row]:
    """Put `first` before the first row and `rest`, by default as many spaces, before the others."""
    head, tail = Text.assemble((first, role)), Text.assemble((" " * len(first) if rest is None else rest, role))
    return [row._replace(margin=_before(tail if number else head, row.margin)) for number, row in enumerate(rows)]


def _before(outer: Text, inner: Text) -> Text:
    return outer + inner if inner else outer


def shown_text(rows: Iterable[Row]) -> str:
    return "".join(row.body.plain + row.ending for row in rows)
