"""All that a front end hears from the engine. A stored session is replayed as the same events."""

from __future__ import annotations

from asyncio import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ..memory.pending import PendingEdit
    from ..tools.planning import Todo
    from .money.ledger import Charge, Totals

CallState = Literal["done", "failed", "refused", "stopped"]
Outcome = Literal["done", "stopped", "failed"]


@dataclass(frozen=True, slots=True)
class PersonSaid:
    """A message has entered the history: it opens a turn, or steers the running one."""

    text: str
    steering: bool = False


@dataclass(frozen=True, slots=True)
class QueueChanged:
    """Messages typed during a turn that wait for its next step."""

    messages: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Working:
    """What the engine is waiting for now, in a few words."""

    activity: str


@dataclass(frozen=True, slots=True)
class ReasoningStreamed:
    text: str


@dataclass(frozen=True, slots=True)
class TextStreamed:
    text: str


@dataclass(frozen=True, slots=True)
class ReplyEnded:
    """What was streamed is complete. If not `kept`, it was cut off and the model will not see it."""

    thought_seconds: float = 0.0
    kept: bool = True


@dataclass(frozen=True, slots=True)
class CallStarted:
    key: str
    tool: str
    label: str
    arguments: str  # as the model sent them
    parent: str | None = None  # the key of the `task` call whose sub-agent made this one


@dataclass(frozen=True, slots=True)
class CallProgressed:
    key: str
    output: str  # the latest lines; they replace those shown before


@dataclass(frozen=True, slots=True)
class CallEnded:
    key: str
    state: CallState
    output: str
    diff: str
    seconds: float


@dataclass(frozen=True, slots=True)
class Decision:
    scope: Literal["once", "session", "always", "no"]
    reason: str = ""  # with "no": for the model


@dataclass(frozen=True, slots=True)
class ApprovalAsked:
    """The engine cancels `answer`, here and below, when it no longer wants one."""

    key: str
    tool: str
    subject: str
    why: str
    diff: str
    detail: str
    rules: tuple[str, ...]  # what "session" and "always" grant; when empty, neither is offered
    answer: Future[Decision]


@dataclass(frozen=True, slots=True)
class QuestionAsked:
    """From the model's `ask` tool or the spending guard. The answer is an option, free text, or None to decline."""

    question: str
    options: tuple[str, ...]
    answer: Future[str | None]


@dataclass(frozen=True, slots=True)
class PlanProposed:
    """The answer is True to carry the plan out, False to drop it, or text that amends it."""

    plan: str
    answer: Future[bool | str]


@dataclass(frozen=True, slots=True)
class Charged:
    """A request was billed, and the ledger has changed."""

    charge: Charge


@dataclass(frozen=True, slots=True)
class Compacted:
    tokens_before: int
    tokens_after: int
    hand_off: str


@dataclass(frozen=True, slots=True)
class Notice:
    text: str
    level: Literal["info", "warning", "error"] = "info"


@dataclass(frozen=True, slots=True)
class TodosChanged:
    todos: tuple[Todo, ...]


@dataclass(frozen=True, slots=True)
class PendingChanged:
    edits: tuple[PendingEdit, ...]


@dataclass(frozen=True, slots=True)
class StatusChanged:
    """The mode, the model or an MCP server's state has changed: read it from the engine."""


@dataclass(frozen=True, slots=True)
class TurnEnded:
    outcome: Outcome
    answer: str
    totals: Totals
    error: str = ""  # with "failed": the cause and the remedy


@dataclass(frozen=True, slots=True)
class Idle:
    """A turn, a compaction or a command is over, and no other follows it."""


Event = (
    PersonSaid
    | QueueChanged
    | Working
    | ReasoningStreamed
    | TextStreamed
    | ReplyEnded
    | CallStarted
    | CallProgressed
    | CallEnded
    | ApprovalAsked
    | QuestionAsked
    | PlanProposed
    | Charged
    | Compacted
    | Notice
    | TodosChanged
    | PendingChanged
    | StatusChanged
    | TurnEnded
    | Idle
)
