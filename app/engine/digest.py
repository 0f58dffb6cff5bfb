"""What stands for the part of a conversation that a compaction removes. Code writes it, so it invents nothing."""

from typing import Literal

from msgspec import Struct

from ..files.diff import count_changes
from .entries import AnyEntry, Ran, Replied, Returned, Said
from .history import History
from .transcript import as_note, estimate_tokens

LONGEST_CLOSING_REPLY = 2_000
LONGEST_LABEL = 80
HEADING = (
    "The earlier conversation was compacted. This is its record, oldest first, with the person's messages word for "
    "word. `recall` fetches any #ref in full."
)


class _Line(Struct, frozen=True):
    kind: Literal["words", "detail"]
    text: str


def write_digest(history: History, kept_from: int, word_tokens: int, detail_tokens: int) -> str:
    """Turns that an earlier compaction covered thin to the person's words and the files changed."""
    detailed_from = history.compaction.kept_from if history.compaction else 0
    lines: list[_Line] = []
    changed: dict[str, None] = {}
    for entry in history.path:
        if entry.id >= kept_from:
            break
        if entry.id in history.withheld:
            continue
        if changed and (isinstance(entry, Said) or entry.id >= detailed_from):
            lines.append(_Line("detail", f"You changed: {', '.join(changed)}"))
            changed = {}
        if isinstance(entry, Said):
            attached = "".join(f"\n(attached @{name}: #{entry.id})" for name, _ in entry.attachments)
            lines.append(_Line("words", f"<person #{entry.id}>\n{entry.text}{attached}\n</person>"))
        elif entry.id >= detailed_from:
            lines += [_Line("detail", text)] if (text := _describe(entry)) else []
        elif isinstance(entry, Returned) and entry.result.diff:
            changed[entry.label] = None
    return "\n".join([as_note(HEADING), *_fit(lines, {"words": word_tokens, "detail": detail_tokens})])


def write_briefing(history: History, hand_off: str, kept_from: int) -> str:
    """What follows the kept steps: the notes still in force, the todo list and the model's own hand-off note."""
    parts = [note.text for note in history.standing.values() if note.id < kept_from and note.id not in history.withheld]
    if any(todo.status != "completed" for todo in history.todos):
        parts.append("Your todo list:\n" + "\n".join(f"- [{todo.status}] {todo.content}" for todo in history.todos))
    if hand_off:
        parts.append(f"Your hand-off note, written just before the compaction:\n{hand_off}")
    parts.append("Go on from the person's latest message. Read a file again before you rely on text that is gone.")
    return as_note("\n\n".join(parts))


def _describe(entry: AnyEntry) -> str:
    match entry:
        case Returned():
            outcome = "" if entry.state == "done" else f" ({entry.state})"
            if entry.result.diff and not outcome:
                outcome = " (+{} -{})".format(*count_changes(entry.result.diff))
            return f"#{entry.id} {entry.tool} {_one_line(entry.label)}{outcome}"
        case Ran():
            return f"#{entry.id} the person ran {_one_line(entry.command)}"
        case Replied(reply=reply) if not reply.calls:
            text, half = reply.text, LONGEST_CLOSING_REPLY // 2
            text = text if len(text) <= 2 * half else f"{text[:half]}\n[…]\n{text[-half:]}"
            return f"<you #{entry.id}>\n{text}\n</you>"
        case _:
            return ""


def _one_line(label: str) -> str:
    label = " ".join(label.split())
    return label if len(label) <= LONGEST_LABEL else label[:LONGEST_LABEL] + "…"


def _fit(lines: list[_Line], room: dict[str, int]) -> list[str]:
    """Keep the newest lines of each kind that fit its room, and always the person's latest message."""
    latest = next((line for line in reversed(lines) if line.kind == "words"), None)
    kept: list[str] = []
    for line in reversed(lines):
        tokens = estimate_tokens(line.text)
        if line is latest and tokens > room["words"]:
            half = max(200, 2 * room["words"])
            kept.append(f"{line.text[:half]}\n[… too long for this window: recall it …]\n{line.text[-half:]}")
        elif tokens <= room[line.kind]:
            kept.append(line.text)
        room[line.kind] -= tokens
    if len(kept) < len(lines):
        kept.append("(The oldest part is left out: search it with `recall`.)")
    return kept[::-1]
