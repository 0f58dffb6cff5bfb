"""Lays out Markdown without hiding any of it: HTML stays as typed, and a link shows its address."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from rich.text import Text

from ..plain import visible
from .code import code_rows
from .rows import BLANK, Row, indent, plain_rows, wrap
from .table import table_rows

_INLINE_ROLES = {"strong": "strong", "em": "emphasis", "s": "struck", "link": "link", "image": "link"}
_NOT_A_LETTER = re.compile(r"[\W_]+")
_NARROWEST = 12


class _Parser(MarkdownIt):
    """Addresses are only ever shown, so they stay as written."""

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


# Underlined headings are off because a paragraph would flash as one whenever a list begins to stream below it.
_PARSER = _Parser("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.disable(["reference", "entity", "lheading"])


def markdown_rows(source: str, width: int) -> list[Row]:
    """Where Markdown's rules would drop words, as from a table row with too many cells, the source is shown."""
    source = visible(source)
    rows = _Layout(source.split("\n")).children(Node(_PARSER.parse(source)), width)
    shown = "".join(row.margin.plain + row.body.plain for row in rows)
    return rows if rows and _letters(shown) >= _letters(source) else plain_rows(source.rstrip(), width)


def _letters(text: str) -> int:
    return len(_NOT_A_LETTER.sub("", text))


class _Layout:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines

    def children(self, parent: Node, width: int) -> list[Row]:
        rows: list[Row] = []
        for node in parent.children:
            if rows and node.map and not self._lines[node.map[0] - 1].strip(" >"):
                rows.append(BLANK)
            rows += self._block(node, width)
        return rows

    def _block(self, node: Node, width: int) -> list[Row]:
        match node.type:
            case "paragraph":
                return wrap(_inline(node), width)
            case "heading":
                return wrap(_inline(node, "heading" if node.tag in ("h1", "h2") else "strong"), width)
            case "fence" | "code_block":
                return code_rows(node.content, node.info.strip(), width)
            case "blockquote":
                return self._nested(node, width, "▎ ", "▎ ")
            case "list_item":
                return self._nested(node, width, f"{node.info}{node.markup} " if node.info else "• ")
            case "table":
                lines = [line for part in node.children for line in part.children]
                cells = [[_inline(cell) for cell in line.children] for line in lines]
                return table_rows(cells, [str(cell.attrs.get("style", "")) for cell in lines[0].children], width)
            case "hr":
                return indent([BLANK], "─" * width, role="rule")
            case _:
                return self.children(node, width)

    def _nested(self, node: Node, width: int, first: str, rest: str | None = None) -> list[Row]:
        if width - len(first) < _NARROWEST:
            return self.children(node, width)
        return indent(self.children(node, width - len(first)) or [BLANK], first, rest, "muted")


def _inline(node: Node, role: str = "") -> Text:
    text = Text()
    for content, roles in _pieces(node, (role,) if role else ()):
        start = len(text)
        text.append(visible(content))
        for name in roles:
            text.stylize(name, start)
    return text


def _pieces(parent: Node, roles: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    before = ""
    for node in parent.children:
        if node.type == "text":
            yield node.content, roles
        elif node.type == "code_inline":
            yield node.content, (*roles, "literal")
        elif node.type in ("softbreak", "hardbreak"):
            yield "\n", roles
        elif _is_code_not_emphasis(node, before):
            yield from [(node.markup, roles), *_pieces(node, roles), (node.markup, roles)]
        else:
            yield from _pieces(node, (*roles, _INLINE_ROLES[node.type]) if node.type in _INLINE_ROLES else roles)
            if node.type in ("link", "image") and node.markup != "autolink":
                yield f" ({' '.join(str(value) for value in node.attrs.values() if value)})", (*roles, "muted")
        before = node.content[-1:] if node.type == "text" else ""


def _is_code_not_emphasis(node: Node, before: str) -> bool:
    """`__init__`, `2*3*4` and `src/*/*.py` keep their marks."""
    inside_word = before.isascii() and (before.isalnum() or before == "/")
    return node.type in ("em", "strong") and (node.markup == "__" or inside_word)
