"""Lays out a table, wrapping its cells so that none is cut."""

from itertools import zip_longest

from rich.text import Text

from .rows import BLANK, Row, indent, wrap

_GAP = "  "
_NARROWEST_COLUMN = 8


def table_rows(cells: list[list[Text]], alignments: list[str], width: int) -> list[Row]:
    """`cells` starts with the headings. A table that cannot fit becomes a list of records."""
    for heading in cells[0]:
        heading.stylize("strong")
    wanted = [max(2, *(cell.cell_len for cell in column)) for column in zip(*cells, strict=True)]
    widths = _share(wanted, width - len(_GAP) * (len(wanted) - 1))
    if any(given < min(asked, _NARROWEST_COLUMN) for given, asked in zip(widths, wanted, strict=True)):
        return _records(cells, width)
    head, *body = (_line(line, widths, alignments) for line in cells)
    rule = indent([BLANK], _GAP.join("─" * size for size in widths), role="rule")
    return head + rule + [row for line in body for row in line]


def _share(wanted: list[int], room: int) -> list[int]:
    """Narrow columns get what they want, and the others share the rest equally."""
    widths = wanted.copy()
    for served, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room // (len(wanted) - served))
        room -= widths[column]
    return widths


def _line(cells: list[Text], widths: list[int], alignments: list[str]) -> list[Row]:
    columns = [wrap(cell, size) for cell, size in zip(cells, widths, strict=True)]
    return [
        Row(Text(_GAP).join(map(_aligned, parts, widths, alignments)))
        for parts in zip_longest(*columns, fillvalue=BLANK)
    ]


def _aligned(part: Row, width: int, alignment: str) -> Text:
    text = part.body.copy()
    text.rstrip()
    text.align("right" if "right" in alignment else "center" if "center" in alignment else "left", width)
    return text


def _records(cells: list[list[Text]], width: int) -> list[Row]:
    headings, *body = cells
    rows: list[Row] = []
    for line in body or [[Text()] * len(headings)]:
        rows.append(BLANK)
        for heading, cell in zip(headings, line, strict=True):
            rows += wrap(Text.assemble(heading, ": ", cell), width)
    return rows[1:]
