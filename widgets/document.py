"""Long text that scrolls and wraps. Only the lines in view are styled."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from rich.cells import cell_len
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Offset, Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from .cells import MUTED, to_strip
from .plain import visible

LONGEST_PROSE = 10_000  # characters; a longer line is cut into rows without a search for spaces


@dataclass(frozen=True, slots=True)
class Line:
    text: str  # already safe to show
    style: str = ""  # of the whole row
    gutter: str = ""  # before the first row; wrapped rows are indented to match
    gutter_style: str = MUTED
    paint: Callable[[str], Content] = Content  # adds colour to `text`, and changes no character
    wraps: bool = True  # a row of a table does not, and loses its end


def split_lines(text: str) -> list[str]:
    """Outside text as lines that are safe to show."""
    return visible(text.removesuffix("\n")).expandtabs(4).split("\n") if text else []


def text_lines(text: str, style: str = "") -> list[Line]:
    return [Line(line, style) for line in split_lines(text)]


def styled_line(content: Content, gutter: str = "", gutter_style: str = MUTED) -> Line:
    return Line(content.plain, "", gutter, gutter_style, lambda _: content)


def join_sections(*sections: tuple[str, Sequence[Line]]) -> list[Line]:
    """Put each section that has lines under its heading, if it has one, with a blank line between sections."""
    lines: list[Line] = []
    for heading, body in sections:
        if body:
            lines += [Line(""), *text_lines(heading, "bold $text-primary"), *body]
    return lines[1:]


class Document(ScrollView, can_focus=True):
    def __init__(self, lines: Sequence[Line] = ()) -> None:
        super().__init__()
        self.lines = lines
        self._width = 0
        self._first_rows = [0]  # of each line, and then the total
        self._wrapped: LRUCache[int, list[Content]] = LRUCache(256)

    def show(self, lines: Sequence[Line]) -> None:
        self.lines = lines
        self._lay_out(self._width)
        self.refresh(layout=True)

    def scroll_to_line(self, index: int) -> None:
        if self._width:
            self.scroll_to(y=self._first_rows[index], animate=False)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._fit(width)
        return self._first_rows[-1]

    def on_resize(self) -> None:
        self._fit(self.scrollable_content_region.width)

    def render_line(self, y: int) -> Strip:
        row = y + self.scroll_offset.y
        if row >= self._first_rows[-1]:
            return Strip.blank(self._width, self.rich_style)
        index, part = self._locate(row)
        line = self.lines[index]
        gutter = " " * len(line.gutter) if part else line.gutter
        content = Content.assemble((gutter, line.gutter_style), self._rows(index)[part])
        if self.text_selection and (span := self.text_selection.get_span(row)):
            start, end = span
            content = content.stylize("reverse", max(start, len(gutter)), len(content) if end == -1 else end)
        return to_strip(self, content, self._width, line.style).apply_offsets(0, row)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        """Wrapped rows are joined again and gutters left out, so a copied command is whole."""
        first, start = self._character_at(selection.start or Offset(0, 0))
        last, end = self._character_at(selection.end or Offset(0, self._first_rows[-1]))
        texts = [line.text for line in self.lines[first : last + 1]] or [""]
        texts[-1] = texts[-1][:end]
        texts[0] = texts[0][start:]
        return "\n".join(texts), "\n"

    def _locate(self, row: int) -> tuple[int, int]:
        """The line that a row shows, and which of that line's rows it is."""
        index = bisect_right(self._first_rows, row) - 1
        return index, row - self._first_rows[index]

    def _rows(self, index: int) -> list[Content]:
        if index not in self._wrapped:
            line = self.lines[index]
            content = line.paint(line.text)
            self._wrapped[index] = _wrap(content, self._room(line)) if line.wraps else [content]
        return self._wrapped[index]

    def _character_at(self, offset: Offset) -> tuple[int, int | None]:
        """The line under `offset` and the position in its text, which is None past the last line."""
        if offset.y >= self._first_rows[-1]:
            return len(self.lines), None
        index, part = self._locate(offset.y)
        line, start, end = self.lines[index], 0, 0
        for row in self._rows(index)[: part + 1]:
            start = max(line.text.find(row.plain, end), end)
            end = start + len(row)
        return index, min(start + max(offset.x - len(line.gutter), 0), end)

    def _fit(self, width: int) -> None:
        if width != self._width:
            self._lay_out(width)

    def _lay_out(self, width: int) -> None:
        self._width = width
        self._first_rows = [0, *accumulate(map(self._height, self.lines))] if width else [0]
        self._wrapped.clear()
        self.virtual_size = Size(0, self._first_rows[-1])

    def _room(self, line: Line) -> int:
        return max(self._width - len(line.gutter), 2)

    def _height(self, line: Line) -> int:
        room = self._room(line)
        return 1 if not line.wraps or cell_len(line.text) <= room else len(_wrap(Content(line.text), room))


def _wrap(content: Content, room: int) -> list[Content]:
    if content.cell_length <= room:
        return [content]
    return content.wrap(room) if len(content) <= LONGEST_PROSE else content.fold(room)
