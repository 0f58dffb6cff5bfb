import random
import re

import pytest

from reasonix_tui.app.engine import compaction
from reasonix_tui.app.engine.events import CallEnded, Compacted, PersonSaid
from support import deepseek
from support.endpoint import Failure, Reply, call
from support.harness import configure

NOTE = "The bug is in split_total; next, run the tests."


@pytest.fixture(autouse=True)
def model_that_writes_notes(endpoint):
    def respond(body, prompt):
        asks_for_note = str(body["messages"][-1]["content"]).startswith("Write a hand-off note")
        return Reply(NOTE, kind="side") if asks_for_note else endpoint.play(body, prompt)

    endpoint.respond = respond


def read_files(endpoint, workspace, numbers, lines=150):
    for number in numbers:
        dice = random.Random(number)
        text = "".join(f"value_{number}_{line} = compute(first, {dice.randrange(99)})\n" for line in range(lines))
        (workspace / f"f{number}.py").write_text(text)
        endpoint.script(call("read_file", path=f"f{number}.py"))


async def long_session(driver, endpoint, workspace, turns):
    for turn in range(turns):
        read_files(endpoint, workspace, range(4 * turn, 4 * turn + 4))
        endpoint.script(f"Closing reply {turn}.")
        assert (await driver.say(f"Request {turn}: mind the  odd spacing")).outcome == "done"


async def test_compaction_keeps_what_the_model_needs_to_go_on(start, endpoint, workspace):
    driver = await start(mode="allow")
    (workspace / "AGENTS.md").write_text("Money is Decimal.\n")
    endpoint.script(call("todo_write", todos=[{"content": "fix rounding"}]), "Planned.")
    await driver.say("Plan it")
    await long_session(driver, endpoint, workspace, 5)
    driver.engine.compact("the rounding")
    await driver.finish()
    hand_off = endpoint.served[-1]
    await driver.say("Go on")
    prompt = endpoint.last_prompt

    assert hand_off.extends
    assert hand_off.miss < 400
    assert "dwell on: the rounding" in hand_off.prompt
    for kept in ("Request 0: mind the  odd spacing", "Closing reply 0.", "fix rounding", "+Money is Decimal.", NOTE):
        assert kept in prompt
    assert "value_0_0" not in prompt
    assert "value_12_0" in prompt
    assert driver.engine.ledger.latest.cause == "compaction"
    assert driver.seen(Compacted)[0].tokens_after < driver.seen(Compacted)[0].tokens_before

    ref = int(re.search(r"#(\d+) read_file f0.py", prompt)[1])
    endpoint.script(call("recall", query="value_1_7"), call("recall", ref=ref), call("read_file", path="f2.py"))
    endpoint.script(call("read_file", path="f19.py"))
    resumed = await start(resume="")
    await resumed.say("Look back")
    found, fetched, read_again, pointer = (event.output for event in resumed.seen(CallEnded))
    assert "read_file f1.py" in found
    assert "value_0_149" in fetched
    assert "value_2_0" in read_again
    assert "value_19_0" not in pointer
    assert [charge.cause for charge in resumed.engine.ledger.session.charges if charge.lost] == ["compaction", "reseal"]
    assert len([event for event in resumed.engine.replay() if isinstance(event, PersonSaid)]) == 8


@pytest.mark.parametrize(
    ("extra", "priced", "compacts"),
    [("", True, True), ("", False, False), ("[agent]\nearly_compaction = false", True, False)],
    ids=["priced", "no price", "turned off"],
)
async def test_rent_brings_compaction_at_the_start_of_a_turn(start, endpoint, workspace, home, extra, priced, compacts):
    configure(endpoint, extra, priced=priced)
    settings = home / ".config/reasonix-tui/config.toml"
    settings.write_text(settings.read_text().replace("cache_hit = 0.003", "cache_hit = 0.02"))
    driver = await start()
    await long_session(driver, endpoint, workspace, 8)
    order = [type(event) for event in driver.events if isinstance(event, PersonSaid | Compacted | CallEnded)]
    assert (Compacted in order) == compacts
    if compacts:
        assert order[order.index(Compacted) - 1] is PersonSaid
        assert driver.seen(Compacted)[0].tokens_before >= compaction.EARLIEST_TOKENS


@pytest.mark.parametrize(
    ("window", "extra", "limit"),
    [
        (8_192, "", 8_192),
        (40_000, "[agent]\ncompact_ratio = 0.4", 16_000),
        (1_000_000, "[agent]\ncontext_soft_limit_tokens = 15000", 15_000),
    ],
)
async def test_the_window_and_its_settings_bound_the_context(start, endpoint, workspace, window, extra, limit):
    configure(endpoint, extra, window=window, priced=False)
    await long_session(await start(), endpoint, workspace, 4)
    steps = [served for served in endpoint.served if served.kind == "step"]
    assert max(served.hit + served.miss for served in steps) < limit * (1 if limit == window else 1.1)
    assert max(served.hit + served.miss + served.output for served in endpoint.served) < window
    assert 0 < endpoint.rewrites <= len(steps) // 2
    assert all(f"Request {turn}" in endpoint.last_prompt for turn in range(4))


async def test_an_overflow_compacts_and_retries(start, endpoint, workspace):
    def small_window(body, prompt):
        fits = deepseek.count_tokens(prompt) < 12_000
        return endpoint.play(body, prompt) if fits else Failure(400, "This model's maximum context length is 12000")

    endpoint.respond = small_window
    driver = await start()
    await long_session(driver, endpoint, workspace, 3)
    assert driver.seen(Compacted)
    assert "Request 0" in endpoint.last_prompt


async def test_a_message_larger_than_the_window_does_not_wedge_the_session(start, endpoint):
    configure(endpoint, window=8_192)
    driver = await start()
    await driver.say("start " + "many words " * 9_000 + "end")
    assert deepseek.count_tokens(endpoint.last_prompt) < 8_192
    assert "recall it" in endpoint.last_prompt


@pytest.mark.parametrize("note", [call("bash", command="touch ran"), Reply(reasoning="…", finish="length")])
async def test_compaction_is_put_off_when_no_note_is_written(start, endpoint, workspace, note):
    driver = await start(mode="allow")
    await long_session(driver, endpoint, workspace, 1)
    endpoint.respond = lambda body, prompt: note
    driver.engine.compact()
    await driver.finish()
    assert "put off" in driver.notices
    assert not driver.seen(Compacted)
    assert not (workspace / "ran").exists()
