"""Commands and redirections, read off tree-sitter's tree.

The grammar parts from bash in places: it misses some backquotes, and puts some line ends and comments elsewhere.
Where that may have happened, the line counts as not parsed.
"""

import re
from collections.abc import Iterator
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from .model import Command, Line, Word, is_harmless_variable

_NOT_PLAIN = ("function_definition", "arithmetic_expansion", "c_style_for_statement", "subscript", "((", "[[")
_TEXT = ("word", "regex", "string_content", "extglob_pattern", "heredoc_content")
_REDIRECTS = ("file_redirect", "herestring_redirect", "heredoc_redirect")
_HARMLESS_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr")
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_SUBSTITUTION = re.compile(rb"`|\$[({\[]")
_STRAY_SPACE = re.compile(r"[\0\r\v\f\ufeff]")


def read_syntax(text: str) -> Line:
    """Return the line with its `commands` as written, in order, from every depth."""
    reader = _Reader(text)
    root = _parser().parse(reader.source).root_node
    reader.line.parsed = not root.has_error and not _STRAY_SPACE.search(text)
    for node in _walk(root):
        reader.visit(node)
    return reader.line


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def _walk(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.children)


class _Reader:
    def __init__(self, text: str) -> None:
        self.source = text.encode(errors="replace")
        self.line = Line(text)
        self._late_arguments: dict[int, list[Node]] = {}
        self._prefixes: set[int] = set()

    def visit(self, node: Node) -> None:
        self.line.parsed &= self._agrees_with_bash(node)
        match node.type:
            case "command" | "declaration_command" | "unset_command":
                self._add_command(node)
            case "test_command" if node.children[0].type == "[":
                leaves = self._words([part for part in _walk(node) if not part.child_count][1:-1])
                self.line.commands.append(Command((Word("test"), *leaves)))
                self.line.parsed &= not any(part.type in (">", ">>", "<", "|", "&", "&&", "||") for part in _walk(node))
            case "variable_assignment" | "for_statement" if node.id not in self._prefixes:
                self._add_variable(node)
            case "redirected_statement":
                self._pass_on_arguments(node)
            case "file_redirect":
                self._add_redirect(node)
            case "expansion":
                self.line.plain &= bool(re.fullmatch(rb"\$\{\w+((:?-|##?|%%?)[\w./*-]*)?\}", self._bytes(node)))
            case kind:
                self.line.plain &= kind not in _NOT_PLAIN

    def _add_command(self, node: Node) -> None:
        prefixes = [part for part in node.children if part.type == "variable_assignment" and node.type == "command"]
        self._prefixes.update(part.id for part in prefixes)
        parts = [part for part in node.children if part.id not in self._prefixes and part.type not in _REDIRECTS]
        self.line.parsed &= b"\n" not in _ESCAPE.sub(b"", self._between_children(node))
        words = self._words([*parts, *self._late_arguments.get(node.id, ())])
        assignments = (word for word in self._words(prefixes) if not is_harmless_variable(word.text.partition("=")[0]))
        self.line.commands.append(Command(words, tuple(assignments)))

    def _add_variable(self, node: Node) -> None:
        """Setting a lower-case name that is not exported changes no later command. Setting PATH does."""
        variable = node.child_by_field_name("name") or node.child_by_field_name("variable")
        name = self._bytes(variable).decode() if variable else ""
        exported = node.parent is not None and node.parent.type == "declaration_command"
        self.line.plain &= exported or name.islower() or is_harmless_variable(name)

    def _pass_on_arguments(self, node: Node) -> None:
        """The grammar takes `push` in `git >log push` for a second file. Give it back to its command."""
        late = [part for redirect in node.children if redirect.type in _REDIRECTS for part in _late_words(redirect)]
        owner = node.child_by_field_name("body")
        while owner and owner.type in ("pipeline", "list", "negated_command"):
            owner = owner.children[-1]
        if owner and owner.type == "command":
            self._late_arguments[owner.id] = late
        elif late:
            self.line.parsed = False

    def _add_redirect(self, node: Node) -> None:
        operator = next((part.type for part in node.children if not part.is_named), "")
        parts = node.children_by_field_name("destination")
        for file in self._words(parts)[:1]:
            # A file name that the grammar has split would leave its second half among the arguments.
            self.line.parsed &= len(self._words(parts[:2])) == len(parts[:2])
            copies_descriptor = operator in (">&", "<&") and re.fullmatch(r"[0-9]+-?|-", file.text)
            if not copies_descriptor and file.text not in _HARMLESS_FILES:
                opens_socket = file.text.startswith(("/dev/tcp", "/dev/udp"))
                (self.line.reads if operator == "<" and not opens_socket else self.line.writes).append(file)

    def _words(self, parts: list[Node]) -> tuple[Word, ...]:
        """Join the parts that no blank divides, as bash does across an escaped line end."""
        spans: list[tuple[int, int]] = []
        for part in parts:
            joined = spans and not _ESCAPE.sub(b"", self.source[spans[-1][1] : part.start_byte])
            spans.append((spans.pop()[0] if joined else part.start_byte, part.end_byte))
        return tuple(Word.from_source(self.source[start:end].decode(errors="replace")) for start, end in spans)

    def _agrees_with_bash(self, node: Node) -> bool:
        if node.type == "comment":
            return bool(re.search(rb"(\A|[\n;&|( \t])\Z", _unescaped(self.source[: node.start_byte][-80:])))
        if node.type == "heredoc_redirect":
            return self._heredoc_agrees(node)
        if node.type == "command_substitution" and self._bytes(node).lstrip(b"$ \t").startswith(b"`"):
            return not re.search(rb"[\\`]", self._bytes(node).lstrip(b"$ \t")[1:-1])
        if node.type == "expansion":
            return not re.search(rb"['`]|[<>]\(", self._bytes(node))
        if node.type == "``":
            return False
        if node.type in _TEXT:
            quoted = node.type.endswith("_content") or (node.parent is not None and node.parent.type == "expansion")
            text = _unescaped(self._bytes(node))
            return not _SUBSTITUTION.search(text) and (quoted or node.type == "regex" or not re.search(rb"\s", text))
        return True

    def _heredoc_agrees(self, node: Node) -> bool:
        parts = {part.type: part for part in node.children}
        if not {"heredoc_start", "heredoc_body", "heredoc_end"} <= parts.keys():
            return False
        start, body, end = self._bytes(parts["heredoc_start"]), parts["heredoc_body"], parts["heredoc_end"]
        if not (shape := re.fullmatch(rb"""(['"]?)(\\?)([\w.-]+)\1""", start)):
            return False
        indent = rb"\t*" if "<<-" in parts else b""
        closing = re.compile(rb"^%s%s$" % (indent, re.escape(shape[3])), re.MULTILINE).search(
            self.source, parts["heredoc_start"].end_byte
        )
        if not closing or closing.end() != end.end_byte:
            return False
        opening = self.source[self.source.find(b"\n", parts["heredoc_start"].end_byte) : body.start_byte]
        expands = not shape[1] and not shape[2]
        unread = _unescaped(opening + self._between_children(body))
        return not (expands and (_SUBSTITUTION.search(unread) or b"\\\n" in self._bytes(body)))

    def _between_children(self, node: Node) -> bytes:
        edges = [node.start_byte, *(edge for part in node.children for edge in part.byte_range), node.end_byte]
        return b"".join(self.source[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))

    def _bytes(self, node: Node) -> bytes:
        return self.source[node.start_byte : node.end_byte]


def _late_words(redirect: Node) -> list[Node]:
    closes = any(part.type in (">&-", "<&-") for part in redirect.children)
    nested = [word for part in redirect.children_by_field_name("redirect") for word in _late_words(part)]
    files = redirect.children_by_field_name("destination")
    return [*files[0 if closes else 1 :], *redirect.children_by_field_name("argument"), *nested]


def _unescaped(text: bytes) -> bytes:
    return _ESCAPE.sub(lambda escape: b"" if escape[0] == b"\\\n" else b"_", text)
