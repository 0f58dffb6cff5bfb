"""Colour for one line of code. Pygments is slow to import, so this module is imported late."""

from functools import lru_cache

from pygments.token import Token
from textual.content import Content
from textual.highlight import HighlightTheme, guess_language, highlight

LONGEST = 1000  # characters; a longer line is data


class CalmTheme(HighlightTheme):
    """No bold and no underline, which are left to mark changes."""

    STYLES = {  # noqa: RUF012
        Token.Comment: "$text-muted",
        Token.Generic.Heading: "$text-primary",
        Token.Generic.Subheading: "$text-primary",
        Token.Keyword: "$text-accent",
        Token.Literal.Number: "$text-warning",
        Token.Literal.String: "$text-success",
        Token.Name.Builtin: "$text-primary",
        Token.Name.Class: "$text-primary",
        Token.Name.Function: "$text-primary",
        Token.Name.Tag: "$text-primary",
        Token.Name.Variable: "$text-warning",
        Token.Operator.Word: "$text-accent",
    }


def highlighted(line: str, language: str) -> Content:
    if len(line) > LONGEST:
        return Content(line)
    spans = highlight(line, language=language, theme=CalmTheme).spans
    return Content(line, [span for span in spans if span.style != "$text"])


@lru_cache(maxsize=256)
def language_of(path: str) -> str:
    language = guess_language("", path)
    return "text" if language == "default" else language
