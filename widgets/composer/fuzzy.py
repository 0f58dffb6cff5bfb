"""Fuzzy look-up that stays quick over a hundred thousand paths."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice

MOST_MATCHES = 30


class _Lines:
    """Many strings as one text, so that a search is a single scan by the regular expression engine."""

    def __init__(self, lines: list[str]) -> None:
        self._text = "\n" + "\n".join(lines)
        self._starts = list(accumulate((len(line) + 1 for line in lines), initial=0))

    def matching(self, pattern: str) -> Iterator[int]:
        for found in re.finditer(pattern + ".*", self._text):
            yield bisect_right(self._starts, found.start()) - 1


class Index:
    """Ranks by how a query matches, and among equals keeps the order given."""

    def __init__(self, choices: Sequence[str]) -> None:
        self._choices = choices
        folded = [choice.lower().replace("\n", " ") for choice in choices]
        self._whole = _Lines(folded)
        self._names = _Lines([choice.rstrip("/").rpartition("/")[2] for choice in folded])
        self._narrowed: tuple[str, Index] | None = None

    def find(self, query: str) -> list[str]:
        query = query.lower().replace("\n", " ")
        if not query or not self._choices:
            return list(self._choices[:MOST_MATCHES])
        if self._narrowed and query.startswith(self._narrowed[0]):
            return self._narrowed[1]._ranked(query)
        found = self._ranked(query)
        if len(found) < MOST_MATCHES:
            # These are all that match, so typing on can only choose among them.
            self._narrowed = query, Index(found)
        return found

    def _ranked(self, query: str) -> list[str]:
        exact = re.escape(query)
        scattered = "\n" + "".join(f"[^\n{letter}]*+{letter}" for letter in map(re.escape, query))
        names = self._names if "/" not in query else _Lines([])
        ranked = chain(
            self._whole.matching(f"\n{exact}(?!.)"),
            names.matching(f"\n{exact}"),
            self._whole.matching(f"\n{exact}"),
            self._whole.matching(exact),
            names.matching(scattered),
            self._whole.matching(scattered),
        )
        return [self._choices[number] for number in islice(_distinct(ranked), MOST_MATCHES)]


def matched_positions(query: str, choice: str) -> list[int]:
    """Which characters of a choice to mark."""
    query, choice = query.lower(), choice.lower()
    name = choice.rstrip("/").rfind("/") + 1
    if (start := max(choice.find(query, name), choice.find(query))) >= 0:
        return list(range(start, start + len(query)))
    positions = [len(choice)]
    for letter in reversed(query):
        positions.append(choice.rfind(letter, 0, max(0, positions[-1])))
    return [position for position in positions[1:] if position >= 0]


def _distinct(numbers: Iterator[int]) -> Iterator[int]:
    seen: set[int] = set()
    for number in numbers:
        if number not in seen:
            seen.add(number)
            yield number
