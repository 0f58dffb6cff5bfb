import base64
import os
import re

import pytest
from msgspec.structs import replace

from reasonix_tui.app.errors import ExplainedError
from reasonix_tui.app.tools.edit import EditFile, WriteFile
from reasonix_tui.app.tools.read import ReadFile
from support.tools import MODEL, call, make_context

LONG = "".join(f"line number {number}\n" for number in range(1, 101))
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


@pytest.fixture
def context(workspace):
    return make_context(workspace)


async def read(context, path="a.txt", **arguments):
    return (await call(context, ReadFile(path, **arguments))).text


async def test_a_read_is_a_header_and_the_bare_text(context, workspace):
    (workspace / "a.txt").write_text("one\n\ttwo\n\nfour")
    assert await read(context) == "[a.txt, lines 1-4 of 4]\none\n\ttwo\n\nfour"
    assert await read(context, offset=2, limit=1) == "[a.txt, lines 2-2 of 4; go on with offset=3]\n\ttwo"


@pytest.mark.parametrize("window", [8_000, 1_000_000])
@pytest.mark.parametrize("line", ["x", "字" * 90], ids=["short", "wide"])
async def test_following_the_header_reads_every_line_once_within_the_limits(workspace, line, window):
    context = make_context(workspace, model=replace(MODEL, context_window=window))
    lines = [f"{line}{number}" for number in range(4_500)]
    (workspace / "a.txt").write_text("\n".join(lines) + "\n")
    seen, more = [], [None, "1"]
    while more:
        text = await read(context, offset=int(more[1]))
        header, *page = text.split("\n")
        assert len(page) <= 2_000
        assert len(text.encode()) <= min(64_100, window // 2 - 400)
        seen += page
        more = re.search(r"offset=(\d+)", header)
    assert seen == lines


async def test_a_very_long_line_is_cut_and_can_be_asked_for_alone(context, workspace):
    (workspace / "a.txt").write_text("x" * 10_000 + "\nend\n")
    assert (await read(context)).endswith("x[… 6,000 more characters]\nend")
    assert (await read(context, limit=1)).endswith("\n" + "x" * 10_000)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
async def test_boms_and_line_ends_do_not_show(context, workspace, codec, newline):
    (workspace / "a.txt").write_bytes(f"café{newline}你好{newline}".encode(codec))
    assert await read(context) == "[a.txt, lines 1-2 of 2]\ncafé\n你好"


async def test_a_legacy_encoding_is_never_misread_in_silence(context, workspace):
    (workspace / "a.txt").write_bytes("café\n".encode("cp1252"))
    header, text = (await read(context)).split("\n")
    assert "`encoding`" in header
    assert text == "caf\ufffd"
    assert await read(context, encoding="latin1") == "[a.txt, lines 1-1 of 1]\ncafé"


async def test_utf_16_with_no_bom_names_the_way_to_read_it(context, workspace):
    (workspace / "a.txt").write_bytes("hello\n".encode("utf-16-le"))
    with pytest.raises(ExplainedError, match='encoding="utf-16le"'):
        await read(context)
    assert (await read(context, encoding="utf-16le")).endswith("\nhello")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_bytes(b"\x7fELF\0\0"), "is binary"),
        (lambda path: path.write_bytes(b"\xff\xfea"), "binary or damaged"),
        (os.mkfifo, "pipe, socket or device"),
        (lambda path: path.mkdir(), "is a folder"),
        (lambda path: path.symlink_to(path), "symbolic links"),
        (lambda path: (path.touch(), os.truncate(path, 10**10)), "the limit is 100 MB"),
        (lambda path: path.with_name("a.text").touch(), "does not exist. Did you mean a.text"),
        (lambda path: path.write_bytes(PNG), "test/model takes none"),
    ],
)
async def test_what_cannot_be_read_is_named(context, workspace, make, message):
    make(workspace / "a.txt")
    with pytest.raises(ExplainedError, match=message):
        await read(context)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"offset": 101}, "ends at line 100"), ({"limit": 0}, "from 1"), ({"encoding": "klingon"}, "Unknown encoding")],
)
async def test_bad_arguments_are_explained(context, workspace, arguments, message):
    (workspace / "a.txt").write_text(LONG)
    with pytest.raises(ExplainedError, match=message):
        await read(context, **arguments)


async def test_an_image_is_a_data_url_whatever_its_name(workspace):
    (workspace / "shot.jpg").write_bytes(PNG)
    result = await call(make_context(workspace, model=replace(MODEL, takes_images=True)), ReadFile("shot.jpg"))
    assert result.images == (f"data:image/png;base64,{base64.b64encode(PNG).decode()}",)


async def test_text_in_context_gets_a_pointer_and_asking_again_gets_the_text(context, workspace):
    (workspace / "a.txt").write_text(LONG)
    await read(context, limit=50)
    await read(context, offset=51)
    assert (await read(context, offset=20)).startswith("[a.txt, lines 20-100: unchanged")
    assert "line number 20\n" in await read(context, offset=20)


async def test_lines_that_were_not_shown_get_no_pointer(context, workspace):
    (workspace / "a.txt").write_text(LONG)
    await read(context, limit=50)
    await read(context, offset=52)
    assert "line number 51\n" in await read(context)


async def test_what_the_model_wrote_counts_as_in_context(context):
    await call(context, WriteFile("a.txt", LONG))
    assert "unchanged" in await read(context)


@pytest.mark.parametrize("event", ["change", "compaction", "failed edit"])
async def test_the_text_comes_again_after(context, workspace, event):
    (workspace / "a.txt").write_text(LONG)
    await read(context)
    if event == "change":
        (workspace / "a.txt").write_text(LONG.upper())
    elif event == "compaction":
        context.views.forget_text()
    else:
        with pytest.raises(ExplainedError):
            await call(context, EditFile("a.txt", "absent", "x"))
    assert "line number 7\n" in (await read(context)).lower()
