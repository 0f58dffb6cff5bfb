import asyncio
from contextlib import aclosing

import pytest

from reasonix_tui.app.config.paths import facts_dir
from reasonix_tui.app.errors import ExplainedError
from reasonix_tui.app.memory.facts import Fact, forget, remember
from reasonix_tui.app.memory.load import MemoryReader, load_memory
from reasonix_tui.app.memory.pending import pending_edits, revert, watch_memory
from support.files import SAVED_AS, put


def pending(sealed, workspace):
    return pending_edits(sealed, load_memory(workspace))


def test_pending_is_the_difference_between_disk_and_seal(workspace):
    put(workspace / "AGENTS.md", "One\n")
    put(workspace / "CLAUDE.md", "Gone\n")
    sealed = load_memory(workspace)
    put(workspace / "AGENTS.md", "One\n", "bom")
    assert pending(sealed, workspace) == ()

    put(workspace / "AGENTS.md", "One\nTwo\n")
    (workspace / "CLAUDE.md").unlink()
    put(workspace / "REASONIX.md", "New\n")
    last_lines = {edit.label: edit.diff.split("\n")[-1] for edit in pending(sealed, workspace)}
    assert last_lines == {"AGENTS.md": "+Two", "CLAUDE.md": "-Gone", "REASONIX.md": "+New"}


@pytest.mark.parametrize("form", SAVED_AS)
def test_revert_restores_the_sealed_bytes_and_keeps_the_dropped_ones(workspace, form):
    path = put(workspace / "AGENTS.md", "Café\n", form)
    sealed = load_memory(workspace)
    put(path, "An hour's work")
    saved = revert(sealed, *pending(sealed, workspace), workspace)
    assert path.read_bytes() == SAVED_AS[form]("Café\n")
    assert saved.read_text() == "An hour's work"
    assert not saved.is_relative_to(workspace)


def test_revert_removes_a_new_file_and_brings_back_a_deleted_one(workspace):
    put(workspace / "AGENTS.md", "Old")
    sealed = load_memory(workspace)
    (workspace / "AGENTS.md").rename(workspace / "CLAUDE.md")
    for edit in pending(sealed, workspace):
        revert(sealed, edit, workspace)
    assert load_memory(workspace) == sealed


def test_revert_never_deletes_a_file_that_was_only_imported(workspace):
    put(workspace / "README.md", "Precious")
    sealed = load_memory(workspace)
    put(workspace / "AGENTS.md", "@README.md")
    importer, imported = pending(sealed, workspace)
    with pytest.raises(ExplainedError, match=r"through AGENTS\.md"):
        revert(sealed, imported, workspace)
    revert(sealed, importer, workspace)
    assert pending(sealed, workspace) == ()
    assert (workspace / "README.md").read_text() == "Precious"


def test_revert_does_not_write_through_a_new_link(workspace, home):
    path = put(workspace / "AGENTS.md", "Rule")
    sealed = load_memory(workspace)
    path.unlink()
    path.symlink_to(put(home / ".profile", "mine"))
    with pytest.raises(ExplainedError, match="link"):
        revert(sealed, *pending(sealed, workspace), workspace)
    assert (home / ".profile").read_text() == "mine"


def test_reverting_the_index_reverts_the_facts_too(workspace):
    def facts():
        return {path.name: path.read_text() for path in facts_dir(workspace).glob("*.md")}

    remember(workspace, Fact.of("Port is 80", "old", "port"))
    remember(workspace, Fact.of("Uses tabs", "tabs", "indent"))
    sealed, before = load_memory(workspace), facts()
    remember(workspace, Fact.of("Port is 81", "new", "port"))
    remember(workspace, Fact.of("Port is 82", "newer", "port"))
    remember(workspace, Fact.of("Wrong", "wrong"))
    forget(workspace, "indent")
    revert(sealed, *pending(sealed, workspace), workspace)
    assert facts() == before


def test_the_reader_returns_one_object_until_memory_changes_however_quickly(workspace):
    reader = MemoryReader(workspace)
    for number in range(100, 200):
        (workspace / "AGENTS.md").write_text(str(number))
        memory = reader.read()
        assert memory.files[0].text == str(number)
        assert reader.read() is memory


async def test_the_watcher_follows_new_files_imports_and_facts(workspace):
    changes = [
        lambda: put(workspace / "AGENTS.md", "@docs/deep/style.md"),
        lambda: put(workspace / "docs/deep/style.md", "Tabs"),
        lambda: put(workspace / "docs/deep/style.md", "Spaces"),
        lambda: remember(workspace, Fact.of("A fact", "")),
    ]
    async with asyncio.timeout(20), aclosing(watch_memory(workspace)) as watcher:
        await anext(watcher)
        for change in changes:
            before = load_memory(workspace)
            asyncio.get_running_loop().call_soon(change)
            await anext(watcher)
            assert load_memory(workspace) != before
