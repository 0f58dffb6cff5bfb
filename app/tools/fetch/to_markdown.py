"""A program: HTML on standard input, Markdown on standard output. Its argument is the page's URL."""

import sys
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter  # pyright: ignore[reportMissingTypeStubs]

_UNSEEN_TAGS = ["script", "style", "template", "svg", "iframe"]
_LINKS = {"a": "href", "img": "src", "video": "src", "source": "src"}


def to_markdown(html: str, url: str) -> str:
    soup = BeautifulSoup(html, "lxml")
    for tag in soup.find_all(_UNSEEN_TAGS):
        tag.extract()
    if base := soup.find("base", href=True):
        url = _absolute(url, str(base["href"])) or url
    for tag in soup.find_all(list(_LINKS)):
        attribute = _LINKS[tag.name]
        tag[attribute] = _absolute(url, str(tag.get(attribute, "")))
    converter = MarkdownConverter(heading_style="ATX", escape_underscores=False, escape_asterisks=False)
    return converter.convert_soup(soup).strip()


def _absolute(url: str, link: str) -> str:
    """Empty for a link that leads to no other page: an anchor, a script or inline data."""
    with suppress(ValueError):
        if link and not link.startswith("#") and (target := urljoin(url, link)).startswith(("http", "mailto:")):
            return target
    return ""


if __name__ == "__main__":
    sys.setrecursionlimit(20_000)  # tags that a page never closes nest
    sys.stdout.buffer.write(to_markdown(sys.stdin.buffer.read().decode(), sys.argv[1]).encode(errors="replace"))
