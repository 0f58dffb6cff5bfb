"""The list of choices that opens above the composer."""

from collections.abc import Callable

from rich.cells import cell_len
from textual.content import Content
from textual.geometry import Region
from textual.widgets import OptionList

from ..plain import visible
from .completion import Choice, Word
from .fuzzy import matched_positions

_TITLES = {"command": "Commands", "reference": "Attach", "history": "Earlier messages: type to search"}
_MOST_ROWS = 8
_BORDER = 2
_LONGEST_LABEL = 300
_WIDEST_NAME = 28


class Popup(OptionList, can_focus=False):
    """The composer keeps the focus and moves the highlight."""

    def __init__(self, on_chosen: Callable[[], None]) -> None:
        super().__init__(markup=False)
        self.display = False
        self._on_chosen = on_chosen
        self._choices: list[Choice] = []

    @property
    def choice(self) -> Choice | None:
        return self._choices[self.highlighted or 0] if self.display and self._choices else None

    def offer(self, word: Word, choices: list[Choice]) -> None:
        self._choices = choices
        name_width = min(_WIDEST_NAME, max((cell_len(c.label) for c in choices if c.description), default=0))
        self.set_options([_prompt(choice, word.query, name_width) for choice in choices] or ["no match"])
        self.highlighted = 0 if choices else None
        self.border_title = _TITLES[word.kind]
        self.display = True

    def sit_above(self, region: Region) -> None:
        height = min(min(self.option_count, _MOST_ROWS) + _BORDER, region.y)
        self.styles.width, self.styles.height = region.width, height
        self.styles.offset = region.x, region.y - height

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self._on_chosen()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        event.stop()


def _prompt(choice: Choice, query: str, name_width: int) -> Content:
    label = Content(_one_line(choice.label))
    for position in matched_positions(query, label.plain):
        label = label.stylize("bold underline", position, position + 1)
    if not choice.description:
        return label
    gap = " " * (max(0, name_width - label.cell_length) + 2)
    return Content.assemble(label, gap, (_one_line(choice.description), "dim"))


def _one_line(text: str) -> str:
    return " ".join(visible(text[:_LONGEST_LABEL]).split())
