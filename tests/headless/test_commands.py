import json
import subprocess

from support.endpoint import call
from support.harness import run_program


def test_cost_explains_a_stored_session(endpoint, workspace):
    endpoint.script(call("ls"))
    runs = [json.loads(run_program(workspace, "run", "--output-format=json", *a).stdout) for a in (["a"], ["-c", "b"])]
    report = json.loads(run_program(workspace, "cost", "--json").stdout)
    assert [turn["costs"]["USD"]["total"] for turn in report["turns"]] == [run["total_cost"] for run in runs]
    assert set(report["costs"]["USD"]["parts"]) == {"new input", "rent", "output"}
    assert "ls results" in report["context"]
    assert "The cache saved $" in run_program(workspace, "cost", report["session_id"]).stdout


def test_prefix_prints_the_seal_and_checks_it_against_a_revision(endpoint, workspace):
    (workspace / "AGENTS.md").write_text("Use tabs.\n")
    for arguments in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-m", "x"]):
        subprocess.run(["git", *arguments], cwd=workspace, check=True, capture_output=True)
    run_program(workspace, "run", "hi")
    printed = run_program(workspace, "prefix").stdout
    assert printed.startswith(endpoint.served[0].body["messages"][0]["content"])
    assert "tokens  AGENTS.md" in printed
    assert run_program(workspace, "prefix", "--check", "HEAD").returncode == 0

    (workspace / "AGENTS.md").write_text("Use spaces.\n")
    checked = run_program(workspace, "prefix", "--check", "HEAD")
    assert checked.returncode == 1
    assert "+Use spaces." in checked.stdout
    assert "about $0.0150" in checked.stdout


def test_a_projects_settings_loosen_nothing_until_trusted(endpoint, workspace, tmp_path):
    (workspace / "reasonix.toml").write_text(f'[sandbox]\nallow_write = ["{tmp_path}/outside"]\n')
    write = call("write_file", path=f"{tmp_path}/outside/a", content="x")
    endpoint.script(write, "Done.", write)
    assert "not trusted" in run_program(workspace, "run", "go").stderr
    assert not (tmp_path / "outside").exists()
    assert "allow_write" in run_program(workspace, "trust").stdout
    run_program(workspace, "run", "go")
    assert (tmp_path / "outside/a").exists()


def test_doctor_names_what_fails_and_the_remedy(endpoint, workspace, home):
    assert "ok   endpoint" in run_program(workspace, "doctor").stdout
    assert "as of 2026-12-08" in run_program(workspace, "doctor", "--model", "deepseek").stdout  # stops at the key
    endpoint.key = "right"
    with (home / ".config/reasonix-tui/config.toml").open("a") as settings:
        settings.write('[[plugins]]\nname = "gone"\ncommand = "no-such-program"\n')
    checked = run_program(workspace, "doctor")
    failures = [line for line in checked.stdout.splitlines() if line.startswith(("FAIL endpoint", "FAIL mcp"))]
    assert checked.returncode == 1
    assert "reasonix-tui setup" in failures[0]
    assert "not found" in failures[1]
