"""A downloaded page as text."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

import webencodings  # pyright: ignore[reportMissingTypeStubs]
from bs4.dammit import EncodingDetector

from ...errors import ExplainedError
from ...files.child import child_process
from .download import Download

MAX_CONVERSION_SECONDS = 30
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_PYTHON_VARIABLES = ("PYTHON", "HOME", "LD_LIBRARY_PATH")
_CONVERTER = Path(__file__).with_name("to_markdown.py")


async def page_text(page: Download, url: str) -> str:
    """HTML becomes Markdown, and other text stays as it is."""
    is_html = page.media_type in _HTML_TYPES
    charset = page.charset or EncodingDetector.find_declared_encoding(page.body[:4096], is_html) or ""
    text, _ = webencodings.decode(page.body, webencodings.lookup(charset) or "utf-8")
    if "\0" in text:
        raise ExplainedError(f"{url} is not text. Download it with bash if needed.")
    return await _markdown(text, url) if is_html else text


async def _markdown(html: str, url: str) -> str:
    # A large page takes seconds. A thread could not be stopped, and would slow the screen meanwhile.
    environment = {name: value for name, value in os.environ.items() if name.startswith(_PYTHON_VARIABLES)}
    async with child_process(sys.executable, "-P", _CONVERTER, url, env=environment, stdin=PIPE) as converter:
        with suppress(TimeoutError):
            markdown, _ = await asyncio.wait_for(converter.communicate(html.encode()), MAX_CONVERSION_SECONDS)
            if converter.returncode == 0:
                return markdown.decode()
    raise ExplainedError(f"{url} is too intricate to convert. Download it with bash if needed.")
