import asyncio

from reasonix_tui.app.config.load import load_settings
from reasonix_tui.app.engine.events import ApprovalAsked, Decision
from reasonix_tui.app.tui.screens import interruption
from support.endpoint import call
from support.screen import running


def ask(person, subject="make", diff="", rules=()):
    answer = asyncio.get_running_loop().create_future()
    person.app.bench.presenter.hear(ApprovalAsked(subject, "bash", subject, "Because.", diff, "", rules, answer))
    return answer


async def test_yes_writes_the_diff_that_was_shown_and_no_can_carry_a_reason(endpoint, workspace):
    endpoint.script(call("write_file", path="a.txt", content="first\n"), call("write_file", path="b.txt", content="x"))
    async with running(workspace, prompt="Write") as person:
        await person.sees("Allow write_file?", "1 + first")
        assert not (workspace / "a.txt").exists()
        await person.answer("y")
        await person.sees("b.txt", "1 + x")
        await person.answer("r")
        await person.fill("one file is enough")
        await person.sees("⊘ write b.txt", "Done.")
    assert [path.name for path in workspace.iterdir()] == ["a.txt"]
    assert "one file is enough" in endpoint.served[-1].prompt


async def test_keys_go_to_the_draft_until_the_keyboard_is_idle(endpoint, workspace, monkeypatch):
    monkeypatch.setattr(interruption, "IDLE_SECONDS", 600)
    async with running(workspace) as person:
        await person.press("s")
        answer = ask(person, rules=("Bash(make)",))
        await person.sees("keys go to your draft")
        await person.press("a", "y", "p", "backspace", "escape")
        await person.paste(" no")
        await person.until(lambda: person.draft == "say no")
        person.app.screen.listen()
        await person.press("m", "a", "y")  # a key that is no answer shows that the person is typing again
        assert (person.draft, answer.done()) == ("say nomay", False)
        person.app.screen.listen()
        await person.press("a")
        assert await answer == Decision("session")


async def test_a_reason_typed_in_one_burst_is_never_read_as_answers(endpoint, workspace):
    async with running(workspace) as person:
        answer = ask(person, rules=("Bash(make)",))
        await person.answer()
        await person.burst("rwhyapp\x7f\r")
        assert await answer == Decision("no", "whyap")


async def test_always_shows_its_rule_and_needs_enter(endpoint, workspace):
    endpoint.script(call("write_file", path="a.txt", content="x"))
    async with running(workspace, prompt="Write") as person:
        await person.answer("p")
        await person.sees("Always allow this in this project?", "Edit(a.txt)")
        await person.press("escape")
        await person.sees("y once")
        assert load_settings(workspace).permissions.allow == ()
        await person.press("p", "enter")
        await person.sees("Done.")
    assert load_settings(workspace).permissions.allow == ("Edit(a.txt)",)


async def test_a_long_command_scrolls_to_its_end_with_hidden_characters_shown(endpoint, workspace):
    async with running(workspace, size=(80, 24)) as person:
        ask(person, "echo \x1b[2K\u202e [red]" + " word" * 3000 + "\n" * 2000 + "rm last")
        await person.sees("echo ␛[2K<U+202E> [red]", "y once", "scroll")
        assert "this session" not in person.text
        await person.answer("end")
        await person.sees("> rm last", "y once")


async def test_waiting_calls_queue_and_a_cancelled_one_closes(endpoint, workspace):
    async with running(workspace) as person:
        first, second, third = (ask(person, name) for name in ("one", "two", "three"))
        await person.sees("$ one", "2 more waiting")
        second.cancel()
        await person.sees("$ one", "1 more waiting")
        first.cancel()
        await person.sees("$ three")
        await person.answer("escape")
        assert await third == Decision("no")
        assert person.app.screen is person.main


async def test_ctrl_c_over_an_approval_stops_the_turn(endpoint, workspace):
    endpoint.script(call("write_file", path="a.txt", content="x"))
    async with running(workspace, prompt="Write") as person:
        await person.answer("ctrl+c")
        await person.sees("Stopped.")
    assert len(endpoint.served) == 1
    assert not (workspace / "a.txt").exists()


async def test_a_question_takes_an_option_or_free_text(endpoint, workspace):
    endpoint.script(call("ask", question="Which store?", options=["SQLite", "Postgres"]), call("ask", question="Name?"))
    async with running(workspace, prompt="Ask me") as person:
        await person.sees("Which store?", "2 Postgres")
        await person.answer("down", "enter")
        await person.sees("Name?", "enter send")
        await person.fill("orders_db")
        await person.sees("Done.")
    results = [message["content"] for message in endpoint.served[-1].body["messages"] if message["role"] == "tool"]
    assert "Postgres" in results[0]
    assert "orders_db" in results[1]


async def test_a_plan_is_amended_then_approved(endpoint, workspace):
    endpoint.script("1. Use a list", "1. Use a set", "Carried out.")
    async with running(workspace) as person:
        await person.press("shift+tab")
        await person.sees("plan ·")
        await person.enter("Speed it up")
        await person.answer("a")
        await person.fill("Order does not matter")
        await person.sees("Carry out this plan?", "Use a set")
        await person.answer("y")
        await person.sees("Carried out.", "ask ·")
    assert "Order does not matter" in endpoint.served[1].prompt


async def test_part_of_a_wrapped_command_is_selected_and_copied_whole(endpoint, workspace):
    command = "echo" + "".join(f" word{number}" for number in range(20))
    async with running(workspace, size=(80, 24)) as person:
        answer = ask(person, f"{command}\nls -l")
        await person.sees("y once")
        document = person.app.screen.document
        await person.pilot.mouse_down(document, (len("$ echo "), 2))
        await person.pilot.hover(document, (len("> l"), 4))
        await person.pilot.mouse_up(document, (len("> l"), 4))
        await person.press("ctrl+c")
        assert person.app.clipboard == command.removeprefix("echo ") + "\nls"
        assert not answer.done()
