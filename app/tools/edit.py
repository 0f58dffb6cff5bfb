"""Tools that write and edit text files."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct

from ..errors import ExplainedError
from ..files.content import sized
from ..files.document import Document
from .base import Result, Seen, Tool
from .change import change_file, open_document, overwrite, tally
from .context import ToolContext
from .matching import NoMatchError, nearest, replace
from .read import ReadFile, not_found
from .views import digest


class WriteFile(Tool, frozen=True):
    """Create a file, with its folders, or replace one that you have read. For changes prefer edit_file."""

    tool_name = "write_file"
    path: str
    content: str

    def label(self) -> str:
        return self.path

    async def run(self, context: ToolContext) -> Result:
        path, request = context.boundary.locate(self.tool_name, self.path, "write")
        return await overwrite(context, path, request, self.content)


class Edit(Struct, frozen=True, forbid_unknown_fields=True):
    old_string: str
    new_string: str
    replace_all: bool = False


class EditFile(Tool, frozen=True):
    """Replace exact text. old_string must occur once, unless replace_all; keep it short."""

    tool_name = "edit_file"
    path: str
    old_string: str
    new_string: str
    replace_all: bool = False

    def label(self) -> str:
        return self.path

    async def run(self, context: ToolContext) -> Result:
        edit = Edit(self.old_string, self.new_string, self.replace_all)
        return await _edit(context, self.tool_name, self.path, [edit])


class MultiEdit(Tool, frozen=True):
    """Several edits to one file, in order, all or nothing."""

    tool_name = "multi_edit"
    path: str
    edits: tuple[Edit, ...]

    def label(self) -> str:
        return self.path

    async def run(self, context: ToolContext) -> Result:
        if not self.edits:
            raise ExplainedError("`edits` is empty.")
        return await _edit(context, self.tool_name, self.path, self.edits)


async def _edit(context: ToolContext, tool: str, name: str, edits: Sequence[Edit]) -> Result:
    path, request = context.boundary.locate(tool, name, "write")
    old, known = await open_document(context, path)
    if old is None:
        raise not_found(context, path)
    new, replaced = old, 0
    for number, edit in enumerate(edits, 1):
        try:
            new, count = await _apply(context, name, new, edit)
        except ExplainedError as error:
            context.views.forget_text(path)
            place = f"Edit {number} of {len(edits)} failed, so none was made: " if len(edits) > 1 else ""
            raise ExplainedError(f"{place}{error}") from None
        replaced += count
    diff = await change_file(context, path, request, old, new)
    # An edit shows nothing of the rest of the file, so it must not vouch for changes that the model has not seen.
    seen = Seen(str(path), await sized(len(new.data), lambda: digest(new.data)), new.stated) if known else None
    places = f" in {replaced:,} places" if replaced > 1 else ""
    return Result(f"Edited {new.label}{places} ({tally(diff)}).", diff=diff, seen=seen)


async def _apply(context: ToolContext, name: str, document: Document, edit: Edit) -> tuple[Document, int]:
    try:
        return await sized(
            len(document.data),
            lambda: replace(document, edit.old_string, edit.new_string, everywhere=edit.replace_all),
        )
    except NoMatchError as error:
        # Quoting the file is a read, which a rule may forbid.
        await context.host.permit(context.boundary.locate(ReadFile.tool_name, name, "read")[1])
        raise ExplainedError(f"{error} {await asyncio.to_thread(nearest, document, edit.old_string)}") from None
