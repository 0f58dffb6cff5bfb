"""Lays out highlighted code."""

from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name  # pyright: ignore[reportUnknownVariableType]
from pygments.token import Token
from pygments.util import ClassNotFound
from rich.text import Text

from ..plain import visible
from .rows import Row, plain_rows, wrap

_ROLES: dict[tuple[str, ...], str] = {
    Token.Comment: "comment",
    Token.Comment.Preproc: "keyword",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.Keyword.Constant: "constant",
    Token.Literal.Number: "constant",
    Token.Literal.String: "string",
    Token.Keyword.Type: "name",
    Token.Name.Builtin: "name",
    Token.Name.Class: "name",
    Token.Name.Decorator: "name",
    Token.Name.Function: "name",
    Token.Name.Tag: "name",
    Token.Generic.Inserted: "string",
    Token.Generic.Deleted: "error",
    Token.Generic.Heading: "name",
    Token.Generic.Subheading: "name",
    Token.Generic.Prompt: "comment",
}
# Some lexers take quadratic time over one line, and a line this long is data.
_LONGEST_HIGHLIGHTED_LINE = 500


def code_rows(source: str, info: str, width: int, *, labelled: bool = True) -> list[Row]:
    """`info` is what follows the opening fence: a language, and perhaps more. It is shown as a label."""
    label = plain_rows(info, width - 2, "muted") if info and labelled else []
    code = wrap(_highlight(visible(source).removesuffix("\n"), info), width - 2) if source else []
    margin = Text.assemble((" ", "code"))
    return [row._replace(margin=margin, fill="code") for row in label + code]


def _highlight(code: str, info: str) -> Text:
    lexer = _lexer(info.partition(" ")[0].partition(":")[0])
    if lexer is None or max(map(len, code.split("\n"))) > _LONGEST_HIGHLIGHTED_LINE:
        return Text(code)
    # Only positions are taken from the lexer, so it cannot change the text.
    text, start = Text(code), 0
    for kind, value in lexer.get_tokens(code):
        if role := _role(kind):
            text.stylize(role, start, start + len(value))
        start += len(value)
    return text


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False) if language else None
    except ClassNotFound:
        return None


@lru_cache(maxsize=512)
def _role(kind: tuple[str, ...]) -> str:
    return _ROLES.get(kind) or (_role(kind[:-1]) if kind else "")
