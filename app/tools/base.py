"""What every tool is, what it is given and what it returns."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from msgspec import Struct

if TYPE_CHECKING:
    from .context import ToolContext


class Seen(Struct, frozen=True, omit_defaults=True):
    """The state of a file as one call showed or left it. It is logged, so a resumed session knows it too."""

    path: str  # absolute, with links resolved
    digest: str
    encoding: str = "utf-8"
    lines: tuple[int, int] | None = None  # the first and last line whose text the result holds


class Result(Struct, frozen=True, omit_defaults=True):
    text: str  # all that the model reads
    failed: bool = False
    diff: str = ""  # for the screen
    uncut: str = ""  # for `recall` and the screen, when `text` is only a part
    images: tuple[str, ...] = ()  # data URLs
    seen: Seen | None = None


class Tool(Struct, frozen=True, forbid_unknown_fields=True):
    """One call. A subclass's fields are the arguments, and its docstring is what the model is told."""

    tool_name: ClassVar[str]

    def label(self) -> str:
        """The call's subject in a few words, such as a path or a command."""
        raise NotImplementedError

    def only_reads(self, context: ToolContext) -> bool:
        """Whether the call may run beside others."""
        return False

    async def run(self, context: ToolContext) -> Result:
        """Do the work, after `context.host.permit`. Fail with `ExplainedError`; end promptly when cancelled."""
        raise NotImplementedError
