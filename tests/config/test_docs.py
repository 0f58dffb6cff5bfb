import re
from pathlib import Path

import pytest
from msgspec import Struct

from reasonix_tui.app.config.catalog import resolve_model
from reasonix_tui.app.config.schema import Provider, SettingsFile
from support.files import settings_from

DOCS = Path(__file__).parents[2] / "docs"
PAGES = (DOCS / "settings.md").read_text() + (DOCS / "providers.md").read_text()


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", PAGES, re.DOTALL), ids=lambda text: text[:30])
def test_each_example_starts_with_no_notice(workspace, example):
    settings = settings_from(workspace, example)
    assert settings.notices == ()
    assert resolve_model(settings).url.endswith("/chat/completions")


def test_every_setting_is_documented():
    keys = list(Provider.__struct_fields__)
    for name in SettingsFile.__struct_fields__:
        value = getattr(SettingsFile(), name)
        keys += [f"{name}.{key}" for key in value.__struct_fields__] if isinstance(value, Struct) else [name]
    assert [key for key in keys if not re.search(rf"`(\[\[)?{key}\b", PAGES)] == []
