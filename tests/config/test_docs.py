import re
from pathlib import Path

import pytest
from msgspec import Struct

from reasonix_tui.app.config.catalog import resolve_model
from reasonix_tui.app.config.schema import Provider, SettingsFile
from support.files import settings_from

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
EXAMPLES = [example for page in PAGES for example in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)]
REFERENCE = (DOCS / "settings.md").read_text() + (DOCS / "providers.md").read_text()


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_its_heading(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda text: text[:30])
def test_each_example_starts_with_no_notice(workspace, example):
    settings = settings_from(workspace, example)
    assert settings.notices == ()
    assert resolve_model(settings).url.endswith("/chat/completions")


def test_every_setting_is_documented():
    keys = list(Provider.__struct_fields__)
    for name in SettingsFile.__struct_fields__:
        value = getattr(SettingsFile(), name)
        keys += [f"{name}.{key}" for key in value.__struct_fields__] if isinstance(value, Struct) else [name]
    assert [key for key in keys if not re.search(rf"`(\[\[)?{key}\b", REFERENCE)] == []
