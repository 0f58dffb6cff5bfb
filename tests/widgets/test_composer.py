from contextlib import asynccontextmanager
from importlib.resources import files

import pytest
from textual.widgets import Static

from reasonix_tui.app.tui.keyboard import OrderedKeysApp
from reasonix_tui.widgets.composer.editor import Composer
from reasonix_tui.widgets.composer.fuzzy import Index
from reasonix_tui.widgets.composer.popup import Popup
from support.screen import Typist

LOG = "".join(f"line {number}\n" for number in range(500))


class Host(OrderedKeysApp):
    CSS_PATH = str(files("reasonix_tui.styles") / "composer.tcss")
    CSS = "Static { height: 1fr; }"
    BINDINGS = (("escape", "hear('escape')"), ("pageup", "hear('pageup')"))

    def __init__(self):
        super().__init__()
        self.heard = []

    def compose(self):
        yield Static()
        yield Composer()

    def action_hear(self, key):
        self.heard.append(key)

    def on_composer_submitted(self, message):
        self.heard.append(message.text)

    def on_composer_take_back_wanted(self):
        self.query_one(Composer).draft = "queued"

    def on_composer_editor_wanted(self, message):
        self.query_one(Composer).draft = message.text.upper()

    def on_composer_references_wanted(self):
        self.query_one(Composer).set_references(["cart/", "cart/split.py", "docs/my notes.md", "[b]\x1b.txt"])


class Person(Typist):
    @property
    def composer(self):
        return self.app.query_one(Composer)

    async def press(self, *keys):
        await super().press(*keys)
        while any(worker.group == "references" for worker in self.app.workers):
            await self.pilot.pause()
        await self.pilot.pause()

    @property
    def offered(self):
        popups = [popup for popup in self.app.query(Popup) if popup.display]
        return [" ".join(str(option.prompt).split()) for popup in popups for option in popup.options]


@asynccontextmanager
async def writing(history=()):
    async with Host().run_test(size=(60, 20)) as pilot:
        person = Person(pilot)
        person.composer.set_history(history)
        person.composer.set_commands([("memory", "Show [memory]"), ("model", "Switch"), ("mode", "Permissions")])
        yield person


async def test_enter_sends_and_ctrl_j_breaks_the_line():
    async with writing() as person:
        await person.press("enter", "你", "好", "ctrl+j", "b", "shift+enter", "c", "enter")
        assert (person.app.heard, person.composer.draft) == (["你好\nb\nc"], "")


async def test_it_grows_with_the_draft_up_to_a_limit():
    async with writing() as person:
        heights = []
        for text in ("a", "汉" * 30, "a\n" * 40, ""):
            person.composer.draft = text
            await person.press()
            heights.append(person.composer.size.height)
        assert heights == [1, 2, 6, 1]


async def test_history_keeps_the_draft_and_skips_repeats():
    async with writing(["one", "/model", "one"]) as person:
        await person.press("x", "up", "up", "up")
        assert (person.composer.draft, person.offered) == ("/model", [])
        await person.press("down", "down")
        assert person.composer.draft == "x"
        await person.press("up", "enter", "up", "up")
        assert (person.app.heard, person.composer.draft) == (["one"], "x")


async def test_up_moves_through_a_draft_before_leaving_it():
    async with writing(["old"]) as person:
        await person.press("a", "ctrl+j", "b", "up", "c")
        assert person.composer.draft == "ac\nb"


async def test_history_is_searched_and_escape_brings_the_draft_back():
    async with writing(["fix the cart", "run tests", "fix\nthe docs"]) as person:
        await person.press("d", "ctrl+r", *"fix")
        assert person.offered == ["fix the docs", "fix the cart"]
        await person.press("escape")
        assert (person.composer.draft, person.offered) == ("d", [])
        await person.press("ctrl+r", *"fix", "ctrl+r", "enter")
        assert (person.composer.draft, person.app.heard) == ("fix the cart", [])


async def test_a_queued_message_is_taken_back_before_history():
    async with writing(["old"]) as person:
        person.composer.has_queued = True
        await person.press("up")
        assert person.composer.draft == "queued"


async def test_enter_completes_a_partial_command_and_sends_a_whole_one():
    async with writing() as person:
        await person.press("/")
        assert person.offered == ["/memory Show [memory]", "/model Switch", "/mode Permissions"]
        assert person.app.query_one(Popup).region.bottom == person.composer.region.y
        await person.press(*"ml", "enter")
        assert (person.composer.draft, person.app.heard) == ("/model ", [])
        await person.press("ctrl+u", *"/mode", "enter")
        assert person.app.heard == ["/mode"]


async def test_references_complete_into_folders_and_quote_spaces():
    async with writing() as person:
        await person.press(*"看@")
        assert "[b]␛.txt" in person.offered
        await person.press("c", "tab", "down", "tab", *"@note", "enter", *"a@c")
        assert (person.composer.draft, person.offered) == ('看@cart/split.py @"docs/my notes.md" a@c', [])


async def test_a_choice_can_be_clicked():
    async with writing() as person:
        await person.press("/")
        await person.pilot.click(Popup, offset=(4, 2))
        assert person.composer.draft == "/model "


async def test_keys_it_has_no_use_for_reach_the_app():
    async with writing() as person:
        await person.press("/", "escape")
        assert (person.offered, person.app.heard) == ([], [])
        await person.press("escape", "pageup")
        assert person.app.heard == ["escape", "pageup"]


@pytest.mark.parametrize("line_end", ["\n", "\r", "\r\n"])
async def test_a_large_paste_is_folded_and_sent_whole(line_end):
    async with writing() as person:
        await person.paste(LOG.replace("\n", line_end))
        assert person.composer.text == "[paste 1: 500 lines]"
        await person.press("?", "enter")
        assert person.app.heard == [LOG + "?"]


async def test_a_folded_paste_cannot_be_damaged_but_can_be_edited():
    async with writing() as person:
        await person.paste(LOG)
        await person.press("backspace")
        assert person.composer.text == ""
        await person.press("ctrl+z", "left", "left", "x")
        assert person.composer.draft == LOG + "x"
        await person.press("ctrl+l", "backspace", "backspace")
        assert person.composer.text == LOG[:-1]


async def test_unfolding_a_paste_can_be_undone_and_redone():
    async with writing() as person:
        await person.paste(LOG)
        await person.press("ctrl+l", "ctrl+z")
        assert person.composer.text == "[paste 1: 500 lines]"
        await person.press("ctrl+y", "enter", "ctrl+z", "ctrl+y")
        assert (person.app.heard, person.composer.text) == ([LOG], "")


async def test_the_draft_goes_to_the_editor_with_pastes_expanded():
    async with writing() as person:
        await person.paste(LOG)
        await person.press("ctrl+g")
        assert person.composer.draft == LOG.upper()


async def test_a_paste_without_brackets_is_not_sent_line_by_line():
    async with writing() as person:
        await person.burst("one\r\ttwo\r\rthree\r")
        assert (person.composer.draft, person.app.heard) == ("one\n\ttwo\n\nthree\n", [])


async def test_keys_typed_ahead_act_in_order():
    async with writing() as person:
        await person.burst("ab\x7fc\r")
        assert person.app.heard == ["ac"]


async def test_pasted_escape_codes_are_drawn_as_text_and_sent_as_they_are():
    async with writing() as person:
        await person.paste("a\x1b[31mb")
        assert person.composer.render_line(0).text.rstrip() == "› a␛[31mb"
        assert person.composer.draft == "a\x1b[31mb"


def test_matches_are_ranked_from_exact_to_scattered():
    ranked = ["split", "a/Split.py", "splits/a.py", "a/resplit.py", "a/s_p_l_i_t.py", "s/p/l/i/t.py"]
    assert Index(["other.py", *reversed(ranked)]).find("split") == ranked


def test_the_one_match_among_many_paths_is_found_as_the_query_grows_and_shrinks():
    index = Index([*(f"src/part{number}/file.py" for number in range(100_000)), "src/İ/zebra[1].py"])
    assert [index.find(query) for query in ("z", "z[", "z[]", "z[]q")] == [["src/İ/zebra[1].py"]] * 3 + [[]]
    assert index.find("t99999/") == ["src/part99999/file.py"]
