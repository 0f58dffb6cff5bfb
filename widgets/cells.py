"""Fitting styled text into one row of cells."""

from textual.content import Content
from textual.strip import Strip
from textual.visual import Visual
from textual.widget import Widget

from .plain import visible

MUTED = "$text-muted"


def one_line(text: str) -> str:
    """The start of outside text, made safe and flattened to one line."""
    return visible(" ".join(text[:500].split()))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def spread(left: Content, right: Content, width: int) -> Content:
    """Put `left` and `right` at the two ends of a row. Where both do not fit, `left` is shortened."""
    room = max(width - right.cell_length - bool(right), 1)
    return Content.assemble(left.truncate(room, ellipsis=True, pad=True), " " if right else "", right)


def to_strip(widget: Widget, row: Content, width: int, style: str = "") -> Strip:
    """Render one row for the Line API, with `style` under its whole width."""
    row = row.truncate(width, ellipsis=True, pad=True).stylize_before(style)
    return Visual.to_strips(widget, row, width, 1, widget.visual_style, apply_selection=False, pad=True)[0]
