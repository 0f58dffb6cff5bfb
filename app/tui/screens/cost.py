"""`/cost`: the statement that `reasonix-tui cost` prints, in colour."""

from textual.content import Content

from ....widgets.document import Line, split_lines, styled_line


def cost_lines(statement: str) -> list[Line]:
    return [
        _row(text[2:]) if text.startswith("  ") else Line(text, "bold $text-primary") for text in split_lines(statement)
    ]


def _row(text: str) -> Line:
    if text.lstrip().startswith("#"):
        return Line(text, "$text-muted", "  ")
    row = Content(text).highlight_regex("[▉▊▋▌▍▎▏█]+", style="$primary")
    return styled_line(row.highlight_regex(r"~?[$¥][\d,.]*\d", style="bold"), "  ")
