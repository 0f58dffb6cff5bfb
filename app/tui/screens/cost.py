"""`/cost`: the statement that `reasonix-tui cost` prints, in colour."""

import re
from dataclasses import replace

from textual.content import Content

from ....widgets.document import Line, split_lines, styled_line

TURN_ROW = re.compile(r" *[\d,]+ +[\d,]+ ")  # its number, then its steps


def cost_lines(statement: str) -> list[Line]:
    return [
        _row(text[2:]) if text.startswith("  ") else Line(text, "bold $text-primary") for text in split_lines(statement)
    ]


def _row(text: str) -> Line:
    if text.lstrip().startswith("#"):
        return Line(text, "$text-muted", "  ")
    row = Content(text).highlight_regex("[▉▊▋▌▍▎▏█]+", style="$primary")
    row = row.highlight_regex(r"~?[$¥][\d,.]*\d", style="bold")
    return replace(styled_line(row, "  "), wraps=not TURN_ROW.match(text))
