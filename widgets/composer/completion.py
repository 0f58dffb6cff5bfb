"""What can be offered for the word at the cursor."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from .fuzzy import Index

_COMMAND = re.compile(r"/(\S*)")
_REFERENCE = re.compile(r'(?<![A-Za-z0-9_@/.+-])@(?:"([^"]*)|([^\s"]*))$')
_LONGEST_WORD = 200


class Word(NamedTuple):
    """Part of a line that a choice would replace."""

    kind: Literal["command", "reference", "history"]
    start: int
    query: str


class Choice(NamedTuple):
    text: str  # what goes into the draft
    label: str
    description: str = ""


def word_before(line: str, *, first_line: bool) -> Word | None:
    """The `/command` or `@reference` with which a line, up to the cursor, ends."""
    if first_line and len(line) <= _LONGEST_WORD and (command := _COMMAND.fullmatch(line)):
        return Word("command", 0, command[1])
    if reference := _REFERENCE.search(line, max(0, len(line) - _LONGEST_WORD)):
        return Word("reference", reference.start(), reference[1] or reference[2] or "")
    return None


class Completions:
    def __init__(self) -> None:
        self._descriptions: dict[str, str] = {}
        self._commands = self._references = Index([])

    def set_commands(self, commands: Iterable[tuple[str, str]]) -> None:
        self._descriptions = {name.removeprefix("/"): description for name, description in commands}
        self._commands = Index(list(self._descriptions))

    def set_references(self, references: list[str]) -> None:
        self._references = Index(sorted(references, key=len))

    def is_command(self, word: str) -> bool:
        return word.startswith("/") and word[1:] in self._descriptions

    def choices(self, word: Word) -> list[Choice]:
        if word.kind == "command":
            names = self._commands.find(word.query) if word.query else self._descriptions
            return [Choice(f"/{name} ", f"/{name}", self._descriptions[name]) for name in names]
        return [Choice(_reference(path), path) for path in self._references.find(word.query)]


def _reference(path: str) -> str:
    if " " in path:
        return f'@"{path}" '
    # No space follows a folder, so that completion goes on inside it.
    return f"@{path}" if path.endswith("/") else f"@{path} "
