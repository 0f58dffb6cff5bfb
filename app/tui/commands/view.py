"""Moving about the screen, and finding out what it can do."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....styles.themes import THEMES
from ...config.save import save_setting
from ...errors import ExplainedError

if TYPE_CHECKING:
    from ..actions import Action, Handler, Place
    from ..workbench import Workbench


def go_to(place: Place) -> Handler:
    return lambda bench, _: bench.screen.go_to(place)


def jump(step: int) -> Handler:
    return lambda bench, _: bench.screen.conversation.jump_turn(step)


def page(step: int) -> Handler:
    return lambda bench, _: bench.screen.conversation.scroll_relative(y=step * bench.screen.conversation.size.height)


def follow(bench: Workbench, _: str) -> None:
    bench.screen.conversation.follow()


def toggle_reasoning(bench: Workbench, _: str) -> None:
    bench.screen.conversation.toggle_reasoning()


def next_pane(bench: Workbench, _: str) -> None:
    bench.screen.next_pane()


def zoom(bench: Workbench, _: str) -> None:
    bench.screen.toggle_zoom()


def toggle_side(bench: Workbench, _: str) -> None:
    bench.screen.toggle_side()


def theme(bench: Workbench, name: str) -> None:
    name = name or ("light" if bench.app.current_theme.dark else "dark")
    if name not in THEMES:
        raise ExplainedError(f"There is no theme {name!r}. Use {' or '.join(THEMES)}.")
    bench.app.theme = name
    save_setting("ui.theme", name)


async def show_help(bench: Workbench, _: str) -> None:
    from ..screens.help import help_lines
    from ..typed import extra_commands

    await bench.show("Keys and commands", help_lines(extra_commands(bench)))


async def palette(bench: Workbench, _: str) -> None:
    from ..actions import ACTIONS, key_wording
    from ..screens.picker import Item
    from ..typed import extra_commands

    listed = sorted(ACTIONS, key=lambda action: not action.command)
    items: list[Item[Action | str]] = []
    items.extend(Item(one, one.summary, one.command, key_wording(one)) for one in listed)
    items.extend(Item(name, summary or name, name) for name, summary in extra_commands(bench).items())
    chosen = await bench.pick("Commands", items)
    if isinstance(chosen, str):
        bench.screen.begin_command(chosen)
    elif chosen and chosen.needs_arguments:
        bench.screen.begin_command(chosen.name)
    elif chosen:
        bench.take(chosen)
