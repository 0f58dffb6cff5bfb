"""Runs that are killed, dropped and refused at random. SOAK_RUNS=200 gives the long form."""

import json
import os
import random
import subprocess

from support.endpoint import Failure, Reply, call
from support.harness import PROGRAM, run_program

RUNS_A_SESSION = 20


def unreliable_model(dice):
    def respond(body, prompt):
        name = f"f{dice.randrange(10**6)}"
        work = [("bash", {"command": f"echo {name} | tee {name}"}), ("read_file", {"path": name}), ("ls", {})]
        return dice.choice(
            [
                Reply("Finished.", "Enough."),
                Reply("Finished.", "Enough."),
                Reply("", "Work.", work, piece=7),
                call("write_file", path=name, content="x" * dice.randrange(50_000)),
                call("task", prompt=name),
                Reply("Half", "a thought", work, drop=True),
                Reply(calls=[("write_file", '{"path": "cut')], finish="length"),
                Reply("Half", finish="aborted"),
                Failure(dice.choice([400, 402, 429, 500, 503])),
            ]
        )

    return respond


def test_every_session_resumes_and_no_accepted_prompt_is_lost(endpoint, workspace):
    runs = int(os.environ.get("SOAK_RUNS", 10))
    for first in range(0, runs, RUNS_A_SESSION):
        accepted = []
        for number in range(first, min(runs, first + RUNS_A_SESSION)):
            dice = random.Random(number)
            kill_after = dice.choice([None, dice.randrange(1, 6), dice.randrange(1, 40)])
            endpoint.respond = unreliable_model(dice)
            accepted.append(f"Prompt number {number}.")
            arguments = ["run", "--output-format", "stream-json", *["-c"] * (number > first), accepted[-1]]
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            with subprocess.Popen([PROGRAM, *arguments], cwd=workspace, text=True, **pipes) as process:
                heard = [process.stdout.readline()]
                while heard[-1] and len(heard) != kill_after:
                    heard.append(process.stdout.readline())
                process.kill()
            assert json.loads(heard[0]) == {"type": "person_said", "text": accepted[-1], "steering": False}
            assert not any(
                sign in line for line in heard for sign in ("Traceback", "Undeclared", "reasonix-tui failed")
            )

        endpoint.respond = endpoint.play
        assert run_program(workspace, "run", "-c", "Still there?").returncode == 0
        assert [prompt for prompt in accepted if prompt not in endpoint.last_prompt] == []
