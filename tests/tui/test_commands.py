import json

from reasonix_tui.app.config.load import load_settings
from reasonix_tui.app.config.paths import config_file
from reasonix_tui.app.tui.actions import ACTIONS
from support.endpoint import call
from support.harness import configure
from support.mcp_server import plugin
from support.screen import running


def last_said(endpoint):
    return endpoint.served[-1].body["messages"][-1]["content"]


async def test_an_unknown_command_is_not_sent_and_the_draft_stays(endpoint, workspace):
    async with running(workspace) as person:
        await person.enter("/compcat the tests")
        await person.sees("There is no command /compcat", "/compact?")
        assert person.draft == "/compcat the tests"
    assert endpoint.served == []


async def test_custom_commands_skills_shell_lines_and_headings(endpoint, workspace):
    (workspace / ".claude/commands").mkdir(parents=True)
    (workspace / ".claude/commands/greet.md").write_text("---\nargument-hint: <name>\n---\nSay hello to $ARGUMENTS.")
    (workspace / ".claude/skills/tidy").mkdir(parents=True)
    (workspace / ".claude/skills/tidy/SKILL.md").write_text("---\nname: tidy\ndescription: Tidies\n---\nSort imports.")
    async with running(workspace) as person:
        await person.press(*"/gre")
        await person.sees("<name>")
        await person.say("/greet Ada")
        assert last_said(endpoint) == "Say hello to Ada."
        await person.say("/tidy now")
        assert "Sort imports." in last_said(endpoint)
        await person.enter("!echo $((6 * 7))!")
        await person.sees("42!")
        await person.say("# Bug report\n\nIt crashes.")
    assert "42!" in endpoint.served[-1].prompt
    assert last_said(endpoint) == "# Bug report\n\nIt crashes."
    assert endpoint.rewrites == 0


async def test_a_note_is_pending_until_a_priced_restart(endpoint, workspace):
    async with running(workspace) as person:
        await person.say("Hello")
        await person.enter("# Money is Decimal")
        await person.sees("+ - Money is Decimal", "1 at restart")
        await person.say("Again")
        assert "Money" not in endpoint.served[-1].body["messages"][0]["content"]
        await person.enter("/restart")
        await person.sees("tokens uncached, about $", "compact first")
        await person.press("y")
        await person.sees("1 pending memory edit applied", "Again")
        await person.say("Once more")
        await person.sees("tokens missed")
    assert "Money is Decimal" in endpoint.served[-1].body["messages"][0]["content"]


async def test_a_pending_edit_is_seen_live_edited_and_reverted(endpoint, workspace, editor):
    path = workspace / "AGENTS.md"
    path.write_text("Be brief.\n")
    async with running(workspace) as person:
        path.write_text("Be thorough.\n")
        await person.sees("- Be brief.", "+ Be thorough.")
        await person.press("f5", "e")
        await person.sees("+ from the editor")
        await person.press("r")
        await person.sees("Revert AGENTS.md?")
        await person.press("escape")
        assert "thorough" in path.read_text()
        await person.press("r")
        await person.sees("Revert AGENTS.md?")
        await person.press("y")
        await person.sees("The dropped version is in", "Edits to instructions")
        assert path.read_text() == "Be brief.\n"
        await person.press("escape")
        await person.enter("/memory")
        await person.sees("Type to search")
        await person.press("enter")
        await person.sees("Sealed", "Be brief.")


async def test_a_restart_on_broken_settings_keeps_the_session(endpoint, workspace):
    async with running(workspace) as person:
        await person.say("Hello")
        config_file().write_text("default_model = ")
        await person.enter("/restart")
        await person.sees("config.toml")
        config_file().write_text("")
        await person.enter("/restart ")
        await person.sees("There is no model")
        await person.say("Still here?")
    assert [served.extends for served in endpoint.served] == [True, True]


async def test_new_and_resume_move_between_sessions(endpoint, workspace):
    async with running(workspace) as person:
        for topic in ("About apples", "About pears"):
            await person.say(topic)
            await person.enter("/new")
            await person.sees_no(topic)
        await person.enter("/resume")
        await person.sees("About apples", "About pears")
        await person.press("a", "p", "p", "enter")
        await person.sees("› About apples")
        await person.say("More")
    assert "About apples" in endpoint.served[-1].prompt
    assert "pears" not in endpoint.served[-1].prompt


async def test_model_and_effort_change_only_after_their_price_is_accepted(endpoint, workspace):
    configure(endpoint, endpoint.settings(name="other", model="deepseek-v4-pro"))
    async with running(workspace) as person:
        await person.say("Hello")
        await person.enter("/effort max")
        await person.sees("Switch to effort max?", "tokens uncached")
        await person.press("escape")
        assert person.engine.history.model.effort == "high"
        await person.enter("/model")
        await person.sees("no key", "current")
        await person.fill("other/")
        await person.sees("Switch to other/deepseek-v4-pro?")
        await person.press("y")
        await person.say("Hello again")
        await person.sees("deepseek-v4-flash ", "deepseek-v4-pro ")
    assert endpoint.served[-1].body["model"] == "deepseek-v4-pro"


def script_a_long_turn(endpoint, workspace):
    (workspace / "big.txt").write_text("many words here\n" * 2000)
    endpoint.script(call("read_file", path="big.txt"), *(call("glob", pattern=f"*{n}") for n in range(11)), "Read.")


async def test_a_break_can_compact_first(endpoint, workspace):
    script_a_long_turn(endpoint, workspace)
    async with running(workspace) as person:
        await person.say("Read it")
        await person.enter("/effort max")
        await person.sees("compact first")
        await person.press("c")
        await person.sees("compacted from", "Now using effort max.")
    assert endpoint.rewrites == 0


async def test_compact_and_cost(endpoint, workspace):
    script_a_long_turn(endpoint, workspace)
    async with running(workspace) as person:
        await person.say("Read it")
        await person.enter("/compact the file")
        await person.sees("Compact the conversation?", "about $")
        await person.press("y")
        await person.sees("compacted from")
        await person.idle()
        await person.enter("/cost")
        await person.sees("new input", "rent", "Read it", "/compact", "Context now")
    assert "the file" in last_said(endpoint)


async def test_diff_then_rewind_lists_its_changes_first(endpoint, workspace):
    endpoint.script(call("write_file", path="made.py", content="x = 1\n"))
    async with running(workspace, mode="allow") as person:
        await person.say("Make a file")
        await person.enter("/diff")
        await person.sees("What this session changed", "1 + x = 1")
        await person.press("escape")
        await person.enter("/rewind")
        await person.sees("Go back to just before")
        await person.press("enter")
        await person.sees("delete   made.py")
        assert (workspace / "made.py").exists()
        await person.press("b")
        await person.sees("Rewound.")
        assert person.draft == "Make a file"
        assert not (workspace / "made.py").exists()
        await person.press("ctrl+s", *"/rewind", "enter", "enter", "b")
        await person.sees("The rewind is undone.", "› Make a file")
        await person.press("up", "up")
        assert person.draft == "Make a file"
    assert (workspace / "made.py").exists()


async def test_copy_and_export_claim_only_what_happened(endpoint, workspace):
    endpoint.script("Run:\n\n```sh\nmake all\n```")
    (workspace / "mine.md").write_text("mine")
    async with running(workspace) as person:
        await person.say("How?")
        await person.press("f8")
        await person.sees("Offered to the terminal's clipboard")
        assert person.app.clipboard.strip() == "make all"
        await person.enter("/export mine.md")
        await person.sees("File exists")
        await person.enter("/export talk.md")
        await person.sees("Wrote")
    assert (workspace / "mine.md").read_text() == "mine"
    assert "make all" in (workspace / "talk.md").read_text()


async def test_the_palette_runs_any_action_and_the_theme_is_remembered(endpoint, workspace, editor):
    async with running(workspace) as person:
        await person.press("ctrl+p")
        await person.sees("Type to search")
        assert {item.value for item in person.app.screen.rows.items} == set(ACTIONS)
        await person.fill("dark light")
        await person.until(lambda: load_settings(workspace).ui.theme == "light")
        await person.press("ctrl+p")
        await person.sees("Type to search")
        await person.fill("draft editor")
        await person.until(lambda: person.draft == "from the editor")
    async with running(workspace) as person:
        assert not person.app.current_theme.dark


async def test_trust_starts_the_project_server_whose_prompt_and_log_are_reachable(endpoint, workspace):
    server = plugin()
    (workspace / ".mcp.json").write_text(
        json.dumps({"mcpServers": {"demo": {"command": server.command, "args": server.args}}})
    )
    async with running(workspace) as person:
        await person.answer("n")
        await person.sees("untrusted")
        assert person.engine.mcp.servers() == []
        await person.enter("/trust")
        await person.answer("y")
        await person.until(lambda: person.engine.mcp.prompts())
        await person.say("/mcp__demo__review cart.py")
        assert "cart.py" in last_said(endpoint)
        await person.enter("/mcp")
        await person.sees("✓ demo", "connected")
        await person.press("enter")
        await person.sees("Log", "r reconnect")


async def test_a_fault_in_a_command_is_shown_and_gives_the_draft_back(endpoint, workspace):
    async with running(workspace) as person:
        await person.enter("/export ~notes.md")
        await person.sees("Wrote")
        await person.enter("/export a\0b")
        await person.sees("That failed unexpectedly", "null byte")
        assert person.draft == "/export a\0b"
        person.main.conversation.clear()
