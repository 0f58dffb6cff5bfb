"""The shape of a streamed chunk, wide enough for every server that we know. Any field may be absent or null."""

from decimal import Decimal
from typing import Any

from msgspec import Struct

from .base import Usage


class PromptDetails(Struct):
    cached_tokens: int | None = None


class ReportedUsage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_cache_hit_tokens: int | None = None
    prompt_tokens_details: PromptDetails | None = None
    cached_tokens: int | None = None
    cost: Any = None


class Timings(Struct):
    """llama.cpp's own counts."""

    cache_n: int | None = None
    prompt_n: int = 0
    predicted_n: int = 0


class FunctionDelta(Struct):
    name: str | None = None
    arguments: str | None = None


class CallDelta(Struct):
    index: int | None = None
    id: str | None = None
    function: FunctionDelta | None = None
    extra_content: Any = None


class Delta(Struct):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    tool_calls: list[CallDelta] | None = None


class Choice(Struct):
    delta: Delta | None = None
    finish_reason: str | None = None
    usage: ReportedUsage | None = None


class Chunk(Struct):
    choices: list[Choice] | None = None
    usage: ReportedUsage | None = None
    timings: Timings | None = None
    error: Any = None


def read_usage(reported: ReportedUsage | None, timings: Timings | None) -> Usage | None:
    if reported is None or not reported.prompt_tokens:
        if timings is None or timings.cache_n is None or not timings.cache_n + timings.prompt_n:
            return None
        return Usage(timings.cache_n + timings.prompt_n, timings.predicted_n, timings.cache_n)
    counts = (
        reported.prompt_cache_hit_tokens,
        (reported.prompt_tokens_details or PromptDetails()).cached_tokens,
        reported.cached_tokens,
        (timings or Timings()).cache_n,
    )
    hit = next((min(count, reported.prompt_tokens) for count in counts if count is not None), None)
    cost = Decimal(str(reported.cost)) if isinstance(reported.cost, int | float) else None
    return Usage(reported.prompt_tokens, reported.completion_tokens or 0, hit, cost)
