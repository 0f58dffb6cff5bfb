"""The installed program, in a project whose own packages have our folders' names. CI also runs this on the wheel."""

from contextlib import closing

import pytest

from support.endpoint import call
from support.harness import run_program
from support.terminal import Terminal


@pytest.fixture(autouse=True)
def project_with_clashing_packages(workspace, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(workspace))
    for name in ("app", "widgets", "styles"):
        (workspace / name).mkdir()
        (workspace / name / "__init__.py").write_text("raise SystemExit('the project was imported')\n")


def test_run_searches_and_runs_commands(endpoint, workspace):
    endpoint.script(call("grep", pattern="SystemExit"), call("bash", command="echo $((6 * 7))"))
    assert run_program(workspace, "run", "go").stdout == "Done.\n"
    assert "widgets/__init__.py\n" in endpoint.last_prompt
    assert "42\n[exit code 0]" in endpoint.last_prompt


def test_the_screen_holds_a_conversation(endpoint, workspace):
    endpoint.script("Answered")
    with closing(Terminal(workspace, "hello")) as terminal:
        for text in ("Conversation", "Tool calls", "Cache", "Pending memory", "Answered"):
            terminal.until(text)
    assert "hello" in endpoint.last_prompt


def test_the_demo_needs_no_settings_and_reaches_its_approval(workspace):
    with closing(Terminal(workspace, "--demo")) as terminal:
        terminal.until("Allow")
        assert terminal.shows("SIMULATED")
