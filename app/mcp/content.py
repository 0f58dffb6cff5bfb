"""A server's content blocks as text and images."""

import base64
import json
from collections.abc import Iterable
from contextlib import suppress

from mcp import types

from .offer import Reply

Block = types.ContentBlock | types.TextResourceContents | types.BlobResourceContents


def tool_reply(result: types.CallToolResult) -> Reply:
    """Structured content is shown where there is no text; otherwise it only repeats the text, as the protocol asks."""
    parts: list[str] = []
    images: list[bytes] = []
    for block in result.content:
        if isinstance(block, types.ImageContent) and (image := _decode(block.data)):
            images.append(image)
        else:
            parts.append(_text(block))
    has_text = any(isinstance(block, types.TextContent) and block.text for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False, separators=(",", ":")))
    return Reply("\n".join(parts), result.is_error, tuple(images))


def blocks_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_text, blocks))


def _text(block: Block) -> str:
    match block:
        case types.TextContent() | types.TextResourceContents():
            return block.text
        case types.EmbeddedResource():
            return f"[resource {block.resource.uri}]\n{_text(block.resource)}"
        case types.ResourceLink():
            return f"[resource {block.uri}] {block.description or block.name}"
        case types.BlobResourceContents() if (block.mime_type or "").startswith("text/"):
            return _decode(block.blob).decode(errors="replace")
        case _:
            return f"[{block.mime_type or 'binary'} data, not shown]"


def _decode(data: str) -> bytes:
    with suppress(ValueError):
        return base64.b64decode(data)
    return b""
