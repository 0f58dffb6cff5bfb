"""Which rows are in view. Only blocks that come into view are laid out; the heights of the rest are guesses."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import NamedTuple

from textual.cache import LRUCache

from .blocks import Block
from .rows import Row

CACHED_BLOCKS = 150


class Place(NamedTuple):
    """A row of a block. Unlike a line number, it is not moved when a guess above it is corrected."""

    block: int
    row: int


class Viewport:
    def __init__(self, blocks: list[Block]) -> None:
        self.following = True
        self.top = Place(0, 0)
        self.width, self.height = 80, 1
        self._blocks = blocks
        self._heights: list[int] = []
        self._layouts: LRUCache[int, tuple[object, list[Row]]] = LRUCache(CACHED_BLOCKS)
        self._top_character: int | None = None  # kept through a series of resizes, so that they do not drift

    @property
    def total_lines(self) -> int:
        return sum(self._heights)

    @property
    def top_line(self) -> int:
        return sum(self._heights[: self.top.block]) + self.top.row

    def rows(self, index: int) -> list[Row]:
        block = self._blocks[index]
        state = self.width, block.state
        cached = self._layouts.get(index)
        if cached is None or cached[0] != state:
            rows = block.rows(self.width)
            # Nothing is above the first block for its gap to set it off from.
            cached = state, rows[1:] if index == 0 and block.gap else rows
            self._layouts.discard(index)
            self._layouts[index] = cached
        self._guess_new_blocks()
        self._heights[index] = len(cached[1])
        return cached[1]

    def rows_from(self, start: Place) -> Iterator[tuple[Place, Row]]:
        for index in range(start.block, len(self._blocks)):
            first = start.row if index == start.block else 0
            for number, row in enumerate(self.rows(index)[first:], first):
                yield Place(index, number), row

    def in_view(self) -> list[tuple[Place, Row]]:
        """Catch up with the blocks as they now are, and return what to draw."""
        self._guess_new_blocks()
        if not self._blocks:
            return []
        if not self.following:
            self.top = self.moved(self.top, 0)
            rows = list(islice(self.rows_from(self.top), self.height))
            if len(rows) == self.height:
                return rows
        self.top, self.following = self._last_page(), True
        return list(self.rows_from(self.top))

    def resize(self, width: int, height: int) -> None:
        """The text at the top stays at the top."""
        self.height = height
        if self.following or width == self.width or not self._blocks:
            self.width = width
            return
        if self._top_character is None:
            self._top_character = sum(row.length for row in self.rows(self.top.block)[: self.top.row])
        self.width = width
        self.top = self.place_of(self.top.block, self._top_character)

    def start_of(self, index: int) -> Place:
        """A block's first row after its gap."""
        return Place(index, int(index > 0 and self._blocks[index].gap))

    def place_of(self, index: int, character: int) -> Place:
        """The row that holds a character of a block's shown text."""
        ends = list(accumulate(row.length for row in self.rows(index)))
        return Place(index, min(bisect_right(ends, character), max(0, len(ends) - 1)))

    def go_to(self, place: Place) -> None:
        """Put a place at the top. Reaching the end starts following, and leaving it stops."""
        self.top, self._top_character = place, None
        self.following = len(list(islice(self.rows_from(place), self.height + 1))) <= self.height

    def go_to_line(self, line: int) -> None:
        self._guess_new_blocks()
        ends = list(accumulate(self._heights))
        if line >= ends[-1] - self.height:
            self.following = True
        elif line > 0 and abs(line - self.top_line) <= 2 * self.height:
            self.go_to(self.moved(self.top, line - self.top_line))
        else:
            index = bisect_right(ends, line)
            self.go_to(self.moved(Place(index, 0), line - ends[index] + self._heights[index]))

    def moved(self, place: Place, distance: int) -> Place:
        """The place exactly `distance` rows further down, stopping at either end."""
        index, row = place.block, place.row + distance
        while row < 0 < index:
            index -= 1
            row += len(self.rows(index))
        while index < len(self._blocks) - 1 and row >= (height := len(self.rows(index))):
            index, row = index + 1, row - height
        return Place(index, max(0, row))

    def guess_again(self) -> None:
        """Call when blocks out of view have been folded or unfolded."""
        self._heights.clear()
        self._top_character = None

    def _last_page(self) -> Place:
        last = len(self._blocks) - 1
        return self.moved(Place(last, len(self.rows(last))), -self.height)

    def _guess_new_blocks(self) -> None:
        self._heights += (block.guess_height(self.width) for block in self._blocks[len(self._heights) :])
