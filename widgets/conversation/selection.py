"""Mouse selection. Textual names its ends by line; rows are numbered by block, so corrected heights move nothing."""

from textual.geometry import Offset
from textual.selection import Selection

from .rows import Mark, Row
from .viewport import Place, Viewport

_LINES_PER_BLOCK = 1 << 16
_PAST_THE_EDGE = 1 << 16


def selection_line(place: Place) -> int:
    return place.block * _LINES_PER_BLOCK + place.row


def selection_between(first: Place, last: Place) -> Selection:
    return Selection(Offset(0, selection_line(first)), Offset(_PAST_THE_EDGE, selection_line(last)))


def selected_marks(selection: Selection, place: Place, row: Row) -> list[Mark]:
    span = selection.get_span(selection_line(place))
    if span is None:
        return []
    start, end = (max(0, column - len(row.margin)) for column in span)
    return [("selected", start, len(row.body) if span[1] == -1 else end)]


def selected_text(selection: Selection, viewport: Viewport) -> str:
    """Wrapped rows are joined again and margins left out, so copied code and commands are whole."""
    parts: list[str] = []
    for place, row in viewport.rows_from(Place(*divmod(selection.start.y if selection.start else 0, _LINES_PER_BLOCK))):
        marks = selected_marks(selection, place, row)
        if not marks:
            break
        _, start, end = marks[0]
        parts += row.body.plain[start:end], row.ending
    return "".join(parts[:-1])
