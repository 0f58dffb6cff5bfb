"""From streamed chunks to one whole reply."""

import json
import os
import re
from typing import Any

import msgspec

from .base import Call, Listener, ProviderError, Reply, TransientError, Usage
from .chunks import CallDelta, Chunk, Delta, FunctionDelta, ReportedUsage, Timings, read_usage
from .failures import failure_in_stream
from .wire import well_formed

# These arrive under HTTP 200.
FAILED_FINISHES = {"insufficient_system_resource", "aborted", "repetition_truncation", "error"}
PIECED_DETAILS = {"reasoning.text": "text", "reasoning.summary": "summary"}
# DeepSeek's native call syntax, which some gateways pass through as text.
LEAKED_CALL = r"</[｜|]+DSML[｜|]+ ?(tool_)?calls>\s*\Z"


class _OpenCall(msgspec.Struct):
    index: int | None
    id: str = ""
    name: str = ""
    fragments: list[str] = []
    extra_content: Any = None


class Assembly:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_field = ""
        self._details: list[dict[str, Any]] = []
        self._calls: list[_OpenCall] = []
        self._finish: str | None = None
        self.is_done = False
        self._reported: ReportedUsage | None = None
        self._timings: Timings | None = None

    @property
    def usage(self) -> Usage | None:
        return read_usage(self._reported, self._timings)

    def add(self, data: str) -> None:
        """Take the data of one server-sent event."""
        if data.strip() in ("", "[DONE]"):
            self.is_done |= "[DONE]" in data
            return
        try:
            # Unlike msgspec, `json` accepts half a surrogate pair, whose other half may be in the next chunk.
            chunk = msgspec.convert(json.loads(data), Chunk)
        except ValueError as error:
            raise TransientError(f"the stream held a chunk that cannot be read ({error})") from None
        self._reported = chunk.usage or self._reported
        self._timings = chunk.timings or self._timings
        if chunk.error:
            raise failure_in_stream(data)
        for choice in chunk.choices or ():
            self._reported = choice.usage or self._reported
            self._finish = choice.finish_reason or self._finish
            if choice.delta:
                self._add_delta(choice.delta)

    def reply(self) -> Reply:
        """Return the finished reply, or raise if it is not one that a history can hold."""
        if self._finish is None and not self.is_done:
            raise TransientError("the stream ended before the reply did")
        if self._finish in FAILED_FINISHES:
            raise TransientError(f"the provider gave up on the reply ({self._finish})")
        if self._finish == "content_filter":
            raise ProviderError("The provider's content filter stopped the reply. Reword the request.")
        text, truncated = _joined(self._text), self._finish == "length"
        if not self._calls and not text.strip():
            if truncated:
                raise ProviderError(
                    "The model reached its output limit before it answered. Lower the effort, or raise "
                    "max_output_tokens."
                )
            raise TransientError("the reply was empty")
        if not self._calls and "DSML" in text and re.search(LEAKED_CALL, text):
            raise TransientError("the model wrote a tool call as text")
        reasoning = _joined(self._reasoning)
        return Reply(text, reasoning, self._whole_calls(), truncated, self._reasoning_field, tuple(self._details))

    def _add_delta(self, delta: Delta) -> None:
        if thought := delta.reasoning_content or delta.reasoning:
            self._reasoning_field = "reasoning_content" if delta.reasoning_content else "reasoning"
            self._reasoning.append(thought)
            self._listener("reasoning", thought)
        if delta.content:
            self._text.append(delta.content)
            self._listener("text", delta.content)
        for detail in delta.reasoning_details or ():
            self._add_detail(detail)
        for fragment in delta.tool_calls or ():
            call, function = self._call_for(fragment), fragment.function or FunctionDelta()
            call.id = call.id or fragment.id or ""
            call.name = call.name or function.name or ""
            call.extra_content = fragment.extra_content or call.extra_content
            if function.arguments:
                call.fragments.append(function.arguments)
                self._listener("arguments", function.arguments)

    def _add_detail(self, piece: dict[str, Any]) -> None:
        """OpenRouter streams a block of reasoning in pieces and signs the whole, so it must go back whole."""
        block, field = self._details[-1] if self._details else {}, PIECED_DETAILS.get(str(piece.get("type")))
        if (
            field is None
            or block.get("signature")
            or any(block.get(key) != piece.get(key) for key in ("type", "index"))
        ):
            self._details.append(piece)
        else:
            text = (block.get(field) or "") + (piece.get(field) or "")
            block |= {key: value for key, value in piece.items() if value} | {field: text}

    def _call_for(self, fragment: CallDelta) -> _OpenCall:
        """Match by index, since calls may interleave. Gemini sends no index, so a new id is a new call too."""
        for call in reversed(self._calls):
            if fragment.index in (None, call.index) and (not fragment.id or call.id in ("", fragment.id)):
                return call
        self._calls.append(_OpenCall(fragment.index))
        return self._calls[-1]

    def _whole_calls(self) -> tuple[Call, ...]:
        """A missing or repeated id, or a missing name, would make every later request invalid."""
        calls: dict[str, Call] = {}
        for call in self._calls:
            unique = call.id if call.id and call.id not in calls else f"call_{os.urandom(8).hex()}"
            calls[unique] = Call(unique, call.name or "unnamed", _joined(call.fragments), call.extra_content)
        return tuple(calls.values())


def _joined(fragments: list[str]) -> str:
    return well_formed("".join(fragments))
