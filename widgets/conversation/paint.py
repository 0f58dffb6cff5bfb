"""Turns rows into the strips that Textual draws, in the colours of the theme."""

from collections.abc import Mapping
from typing import NamedTuple

from rich.console import Console
from rich.style import Style
from rich.theme import Theme
from textual.geometry import Offset
from textual.strip import Strip

from .rows import Mark, Row
from .viewport import Place

ROLES = (
    *("person", "prompt", "muted", "thought", "marker", "warning", "error", "rule"),
    *("heading", "strong", "emphasis", "struck", "link", "literal"),
    *("code", "comment", "keyword", "constant", "string", "name"),
    *("match", "current-match", "selected"),
)
# Textual names a selection's ends by line number. Numbering rows by block keeps them true as heights are corrected.
_LINES_PER_BLOCK = 1 << 16


class Line(NamedTuple):
    """Everything that decides how a line of the screen looks."""

    place: Place
    row: Row
    marks: tuple[Mark, ...]


def selection_line(place: Place) -> int:
    return place.block * _LINES_PER_BLOCK + place.row


def selection_place(offset: Offset) -> Place:
    return Place(*divmod(offset.y, _LINES_PER_BLOCK))


class Painter:
    """Valid for one theme and one width."""

    def __init__(self, base: Style, styles: Mapping[str, Style], width: int) -> None:
        self._base, self._styles, self._width = base, styles, width
        self._console = Console(theme=Theme(styles, inherit=False), color_system=None)
        self.blank = Strip.blank(width, base)

    def paint(self, line: Line) -> Strip:
        place, row, marks = line
        ground = self._base + self._styles.get(row.fill)
        text = row.margin + row.body
        text.stylize_before(ground, len(row.margin) if row.fill == "code" else 0)
        text.stylize_before(self._base)
        for role, start, end in marks:
            text.stylize(role, len(row.margin) + start, len(row.margin) + end)
        strip = Strip(segment for segment in text.render(self._console) if segment.text)
        return strip.adjust_cell_length(self._width, ground).apply_offsets(0, selection_line(place))
