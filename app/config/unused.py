"""Settings that are unknown, or known from Reasonix and not acted on."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, cast

from msgspec import Struct

# Reasonix's settings that have no effect here, by table. They are known, so they are not taken for misspellings.
NOT_ACTED_ON = {
    "": "config_version statusline environment cli desktop serve bot browser network lsp telemetry",
    "providers": "web_search billing_mode",
    "agent": """reasoning_language output_style subagent_models subagent_efforts max_subagent_depth
        max_parallel_writers keep recent_keep goal_token_budget task_time_budget_minutes max_steps planner_max_steps
        auto_plan auto_plan_classifier soft_compact_ratio tool_result_snip_ratio compact_force_ratio cold_resume_prune
        context_editing""",
    "tools": "enabled protect_changed_files browser_tools shell background_jobs",
    "permissions": "allow_dynamic_bash",
    "sandbox": "workspace_root",
    "ui": "theme_style cursor_shape show_turn_usage shortcut_layout",
}


class UnusedKey(Struct, frozen=True):
    table: str
    name: str
    neighbours: tuple[str, ...]  # the names that its table does act on

    @property
    def is_reasonix_key(self) -> bool:
        return self.name in NOT_ACTED_ON.get(self.table, "").split()

    @property
    def nearest(self) -> str:
        return next(iter(get_close_matches(self.name.lower(), self.neighbours, n=1)), "")

    def __str__(self) -> str:
        key = f"{self.table}.{self.name}".removeprefix(".")
        return f"{key} (did you mean {self.nearest}?)" if self.nearest and not self.is_reasonix_key else key


def unused_keys(written: Any, parsed: object, table: str = "") -> Iterator[UnusedKey]:
    """Yield each key of `written` that its conversion, `parsed`, has no place for."""
    if isinstance(parsed, Struct):
        for name, value in written.items():
            if name in parsed.__struct_fields__:
                yield from unused_keys(value, getattr(parsed, name), f"{table}.{name}".removeprefix("."))
            else:
                yield UnusedKey(table, name, parsed.__struct_fields__)
    elif isinstance(parsed, tuple):
        for value, item in zip(written, cast("tuple[object, ...]", parsed), strict=True):
            yield from unused_keys(value, item, table)
    elif isinstance(parsed, dict):
        for name, item in cast("dict[str, object]", parsed).items():
            yield from unused_keys(written[name], item, f"{table}.{name}")
