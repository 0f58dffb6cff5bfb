import json

import pytest
from msgspec.structs import replace

from reasonix_tui.app.config.catalog import resolve_model
from reasonix_tui.app.config.load import load_settings
from reasonix_tui.app.config.model import Dialect
from reasonix_tui.app.providers.base import Call, Reply, Request
from reasonix_tui.app.providers.wire import assistant_message, request_body


@pytest.mark.parametrize(
    ("name", "effort", "peculiar"),
    [
        ("deepseek", "max", {"max_tokens": 9, "thinking": {"type": "enabled"}, "reasoning_effort": "max"}),
        ("openai/some-model", None, {"max_completion_tokens": 9, "prompt_cache_key": "s1"}),
        ("openrouter/a/b", "high", {"max_tokens": 9, "session_id": "s1", "reasoning": {"effort": "high"}}),
        ("ollama/some-model", None, {"max_tokens": 9}),
    ],
)
def test_each_provider_gets_its_own_parameter_names(workspace, name, effort, peculiar):
    model = replace(resolve_model(load_settings(workspace), name, effort), max_output_tokens=9)
    body = json.loads(request_body(Request(model, b"[]", (), "s1")))
    common = {"model": model.id, "stream": True, "stream_options": {"include_usage": True}, "tools": [], "messages": []}
    assert body == common | peculiar


def test_a_providers_own_fields_go_back_to_it_alone():
    reply = Reply("", "why", (Call("a", "ls", "{}", {"google": 1}),), False, "reasoning", ({"data": "x"},))
    same, other = (json.loads(assistant_message(reply, Dialect(), same_provider=flag)) for flag in (True, False))
    assert (same["reasoning"], same["reasoning_details"]) == ("why", [{"data": "x"}])
    assert same["tool_calls"][0]["extra_content"] == {"google": 1}
    assert set(other) == {"role", "content", "tool_calls"}
    assert "extra_content" not in other["tool_calls"][0]


@pytest.mark.parametrize(
    ("arguments", "sent"),
    [
        ('{ "b": 1.50, "a": 2}', '{ "b": 1.50, "a": 2}'),
        ("", "{}"),
        ('{"path": "a', '{"arguments":"{\\"path\\": \\"a"}'),
    ],
    ids=["whole", "empty", "cut short"],
)
def test_arguments_go_back_as_a_json_object_since_many_servers_parse_them(arguments, sent):
    message = assistant_message(Reply(calls=(Call("a", "ls", arguments),)), Dialect(), same_provider=True)
    assert json.loads(message)["tool_calls"][0]["function"]["arguments"] == sent
