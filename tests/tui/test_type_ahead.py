"""Keys that arrive in one burst, as from a fast typist over SSH or from `tmux send-keys`."""

import asyncio

from reasonix_tui.app.config.paths import config_file
from reasonix_tui.app.tui import keyboard
from support.endpoint import MODEL, call
from support.screen import running


async def test_set_up_is_filled_in_by_one_burst(endpoint, workspace):
    config_file().unlink()
    async with running(workspace) as person:
        await person.burst(f"another\r{endpoint.url}\r{MODEL}\r32768\r\rHello\r")
        await person.sees("› Hello", "Done.")
        model = person.engine.history.model
    assert (model.id, model.context_window) == (MODEL, 32768)


async def test_a_message_and_its_enter_are_sent_but_pasted_lines_are_not(endpoint, workspace):
    async with running(workspace) as person:
        await person.burst("Hello\r")
        await person.sees("› Hello", "Done.")
        await person.burst("/usr/bin/make: failed\r\tat line 3\r")
        assert person.draft == "/usr/bin/make: failed\n\tat line 3\n"
    assert len(endpoint.served) == 1


async def test_keys_wait_for_each_dialog_that_a_command_opens(endpoint, workspace):
    endpoint.script(call("write_file", path="made.py", content="x"))
    async with running(workspace, mode="allow") as person:
        await person.say("About apples")
        await person.say("About pears")
        await person.burst("/new\r/resume\rapples\r/rewind\rapples\rf")
        await person.sees("Rewound.", "About pears")
        assert person.draft == ""
    assert not (workspace / "made.py").exists()


async def test_keys_after_a_dialog_or_a_search_reach_the_composer(endpoint, workspace):
    async with running(workspace) as person:
        await person.burst("/help\r\x1bone \t\x1btwo")
        assert person.draft == "one two"


async def test_what_is_typed_while_a_session_closes_goes_to_the_next(endpoint, workspace, monkeypatch):
    monkeypatch.setattr(keyboard, "STEP_SECONDS", 0)
    async with running(workspace) as person:
        old, may_close = person.engine, asyncio.Event()
        monkeypatch.setattr(old.mcp, "close", may_close.wait)
        await person.enter("/new")
        await person.sees("closing the session")
        await person.enter("!echo $((6 * 7))!")
        may_close.set()
        await person.sees("42!")
        assert person.engine is not old
        assert person.engine.is_stored
