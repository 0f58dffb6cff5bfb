"""Messages and request bodies as chat-completions JSON."""

from collections.abc import Sequence
from typing import Any

from msgspec import DecodeError, Raw
from msgspec.json import decode, encode

from ..config.model import Dialect
from .base import Call, Reply, Request


def well_formed(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which no provider accepts."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def system_message(text: str) -> bytes:
    return encode({"role": "system", "content": text})


def user_message(text: str, images: Sequence[str] = ()) -> bytes:
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in images]
    return encode({"role": "user", "content": [{"type": "text", "text": text}, *parts] if parts else text})


def tool_message(call_id: str, text: str) -> bytes:
    return encode({"role": "tool", "tool_call_id": call_id, "content": text})


def assistant_message(reply: Reply, dialect: Dialect, *, same_provider: bool) -> bytes:
    """Send a reply back as it came. Fields peculiar to one provider go back to that provider only."""
    message: dict[str, Any] = {"role": "assistant", "content": reply.text}
    if field := dialect.reasoning_field or (reply.reasoning_field if same_provider else ""):
        message[field] = reply.reasoning
    if same_provider and reply.reasoning_details:
        message["reasoning_details"] = reply.reasoning_details
    if reply.calls:
        message["tool_calls"] = [_call(call, same_provider) for call in reply.calls]
    return encode(message)


def _call(call: Call, same_provider: bool) -> dict[str, Any]:
    extra = {"extra_content": call.extra_content} if same_provider and call.extra_content else {}
    function = {"name": call.name, "arguments": _as_object(call.arguments)}
    return {"id": call.id, "type": "function", "function": function, **extra}


def _as_object(arguments: str) -> str:
    """Servers that parse past calls fail on a malformed one. DeepSeek itself renders one as it is wrapped here."""
    try:
        decode(arguments, type=dict[str, Raw])
    except (DecodeError, RecursionError):
        return encode({"arguments": arguments}).decode() if arguments.strip() else "{}"
    return arguments


def request_body(request: Request) -> bytes:
    model, dialect = request.model, request.model.dialect
    fields: dict[str, Any] = {"model": model.id, "stream": True, "stream_options": {"include_usage": True}}
    fields |= dialect.extra_fields | dialect.efforts.get(model.effort, {})
    if model.max_output_tokens:
        fields[dialect.max_tokens_field] = model.max_output_tokens
    if dialect.session_field:
        fields[dialect.session_field] = request.session_id
    if request.temperature is not None:
        fields["temperature"] = request.temperature
    return b'%b,"tools":%b,"messages":[%b]}' % (encode(fields)[:-1], request.tools, b",".join(request.messages))
