"""Large pastes, which stand in the draft as short labels."""

import re

_LABEL = re.compile(r"\[paste \d+: [\d,]+ (?:lines|characters)\]")
_MOST_LINES = 10
_MOST_CHARACTERS = 1500


def with_plain_line_ends(text: str) -> str:
    """Terminals paste line ends as CR."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Pastes:
    """A label stays valid after it is deleted, so that undo brings its paste back."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def fold(self, text: str) -> str:
        """A label for the text, or the text itself if it is small."""
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= _MOST_LINES and len(text) <= _MOST_CHARACTERS:
            return text
        size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
        label = f"[paste {len(self._texts) + 1}: {size}]"
        self._texts[label] = text
        return label

    def expand(self, draft: str) -> str:
        return _LABEL.sub(lambda label: self._texts.get(label[0], label[0]), draft)

    def spans(self, line: str) -> list[tuple[int, int]]:
        return [label.span() for label in _LABEL.finditer(line) if label[0] in self._texts]

    def around(self, line: str, column: int) -> tuple[int, int]:
        """The span of the label that a column falls inside, or else the empty span at that column."""
        return next(((start, end) for start, end in self.spans(line) if start < column < end), (column, column))
