import pytest

from reasonix_tui.app.config.catalog import resolve_model
from reasonix_tui.app.config.keys import find_key, save_key, secrets
from reasonix_tui.app.config.load import load_settings
from reasonix_tui.app.config.paths import config_file, keys_file
from reasonix_tui.app.config.save import save_provider, save_rules, save_setting
from reasonix_tui.app.errors import ExplainedError
from support.files import SAVED_AS, put, settings_from


def test_the_environment_wins_and_both_keys_are_secret(workspace, monkeypatch):
    save_key("DEEPSEEK_API_KEY", " stored\n")
    assert find_key("DEEPSEEK_API_KEY") == "stored"
    monkeypatch.setenv("DEEPSEEK_API_KEY", "exported\r\n")
    monkeypatch.setenv("LAB_KEY", "lab")
    assert find_key("DEEPSEEK_API_KEY") == "exported"
    settings = settings_from(workspace, 'providers = [{ name = "deepseek", api_key_env = "LAB_KEY" }]')
    assert sorted(secrets(settings).values()) == ["exported", "lab", "stored"]


def test_a_projects_env_file_is_never_read(workspace, monkeypatch):
    put(workspace / ".env", "DEEPSEEK_API_KEY=theirs")
    monkeypatch.chdir(workspace)
    assert find_key("DEEPSEEK_API_KEY") is None
    assert secrets(load_settings(workspace)) == {}


@pytest.mark.parametrize("form", SAVED_AS)
def test_saving_a_key_keeps_the_others_and_makes_the_file_private(form):
    put(keys_file(), '# mine\nA_API_KEY=old\nexport B_API_KEY="b"', form).chmod(0o644)
    save_key("A_API_KEY", "a'b\\n${HOME}#")
    assert (find_key("A_API_KEY"), find_key("B_API_KEY")) == ("a'b\\n${HOME}#", "b")
    assert "# mine" in keys_file().read_text() and "old" not in keys_file().read_text()
    assert keys_file().stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("key", ["", "sk-1\nOTHER=2", "sk-…abc"])
def test_a_mangled_key_is_refused(key):
    with pytest.raises(ExplainedError, match="Copy it again"):
        save_key("A_API_KEY", key)
    assert not keys_file().exists()


def test_saved_rules_apply_to_that_project_alone_and_stay_out_of_it(workspace):
    save_rules(workspace, ['Bash=echo "a\\b"'])
    save_rules(workspace, ["Bash(pytest:*)", 'Bash=echo "a\\b"'])
    assert load_settings(workspace).permissions.allow == ('Bash=echo "a\\b"', "Bash(pytest:*)")
    assert load_settings(workspace.parent).permissions.allow == ()
    assert list(workspace.iterdir()) == []


@pytest.mark.parametrize("form", SAVED_AS)
def test_saving_a_setting_keeps_comments(workspace, form):
    put(config_file(), '# café\n[ui]\ntheme = "a" # mine\n', form)
    save_setting("ui.theme", "b")
    save_setting("default_model", "mimo")
    settings = load_settings(workspace)
    assert (settings.ui.theme, settings.default_model, settings.notices) == ("b", "mimo", ())
    assert "# café" in config_file().read_text() and "# mine" in config_file().read_text()


@pytest.mark.parametrize("before", ["", '[[providers]]\nname = "a"\n[ui]\ntheme = "x"', 'providers = [{ name = "a" }]'])
def test_a_saved_provider_is_usable_and_saving_again_updates_it(workspace, before):
    put(config_file(), before)
    save_provider("lab", "http://old/v1", "one", "LAB_KEY", 8192)
    save_provider("lab", "http://new/v1", "two")
    model = resolve_model(load_settings(workspace), "lab")
    assert (model.url, model.id, model.key_variable) == ("http://new/v1/chat/completions", "two", "")
    assert model.context_window == 8192


def test_nothing_is_saved_that_would_stop_the_next_start():
    put(config_file(), "# mine\n")
    with pytest.raises(ExplainedError, match="base_url must be"):
        save_provider("lab", "lab:8000", "m")
    assert config_file().read_text() == "# mine\n"


def test_a_new_key_file_is_private_from_the_start():
    save_key("A_API_KEY", "a")
    assert keys_file().stat().st_mode & 0o777 == 0o600
