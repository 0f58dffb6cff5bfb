"""Every command that a line runs, however it is nested or prefixed."""

from functools import lru_cache

from .model import Command, Line, Word, is_standard_program
from .syntax import read_syntax
from .wrappers import look_inside

_MAX_DEPTH = 12
_MAX_FORMS = 2_000


@lru_cache(maxsize=32)
def parse_line(text: str) -> Line:
    """The result is shared between callers, who must not change it."""
    line = Line(text)
    _add_script(line, text, (), depth=0, certain=True)
    return line


def _add_script(line: Line, text: str, assignments: tuple[Word, ...], *, depth: int, certain: bool) -> None:
    script = read_syntax(text)
    if certain:
        line.parsed &= script.parsed
        line.plain &= script.plain
        line.reads += script.reads
        line.writes += script.writes
    for command in script.commands:
        _add_command(line, Command(command.words, (*assignments, *command.assignments)), depth=depth, certain=certain)


def _add_command(line: Line, command: Command, *, depth: int, certain: bool) -> None:
    if depth > _MAX_DEPTH or len(line.forms) > _MAX_FORMS:
        line.parsed = False
        return
    line.forms.append(command)
    inside = look_inside(command)
    wraps = bool(inside.commands) or inside.script is not None
    seen_through = certain and wraps and is_standard_program(command.program)
    if certain and not seen_through:
        line.commands.append(command)
    for inner in inside.commands:
        inherited = Command(inner.words, (*command.assignments, *inner.assignments))
        _add_command(line, inherited, depth=depth + 1, certain=seen_through)
    if inside.script is not None:
        _add_script(line, inside.script, command.assignments, depth=depth + 1, certain=seen_through)
    for guess in inside.guesses:
        _add_command(line, guess, depth=depth + 1, certain=False)
    for text in inside.guessed_scripts:
        _add_script(line, text, (), depth=depth + 1, certain=False)
