"""However a run is stopped, the same command finishes it with the tables of an unbroken one."""

import json
import signal
import subprocess
import sys
import threading

import pytest
from helpers import COMMAND, llmabm, outputs
from mock_server import completion, conformist, error

from llmabm.batch import open_run

pytestmark = pytest.mark.processes
TABLES = ["model.csv", "agents.csv", "results.csv"]
CONCURRENCY = 4
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def command(server):
    def arguments(out):
        settings = ["--vary", "temperature=1,2", "--runs", "2", "--set", "n=12", "--set", "rounds=3"]
        return [
            "sweep",
            "debate",
            "--llm",
            server.spec,
            "--llm-option",
            f"concurrency={CONCURRENCY}",
            *settings,
            "--out",
            out,
        ]

    return arguments


@pytest.fixture
def clean(server, cli, command, tmp_path):
    """The tables of an unbroken run."""
    assert cli(*command("clean")).status == 0
    server.requests.clear()
    return outputs(tmp_path / "clean", TABLES)


def hang_after(server, count):
    """Returns an event that is set when the server starts to hang."""
    reached = threading.Event()

    def respond(body):
        if len(server.requests) <= count:
            return conformist(body)
        reached.set()
        return server.hang()

    server.respond = respond
    return reached


@posix
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 130), ("SIGKILL", -9)])
def test_after_a_signal(server, cli, command, clean, tmp_path, name, status):
    reached = hang_after(server, 45)
    with subprocess.Popen([*COMMAND, *command("out")], stderr=subprocess.PIPE, text=True) as process:
        assert reached.wait(60)
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == status
    assert not (tmp_path / "out" / "summary.json").exists()
    assert len(open_run("out").model) >= 4

    server.respond = conformist
    assert cli(*command("out")).status == 0
    assert outputs(tmp_path / "out", TABLES) == clean
    assert server.repeats <= CONCURRENCY
    assert cli("calls", "out").out == cli("calls", "clean").out


@posix
@pytest.mark.parametrize("limit", [100, 300_000])
def test_after_a_full_disk(server, cli, command, clean, tmp_path, limit):
    import resource

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    result = llmabm(*command("out"), preexec_fn=no_room)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("Stopped")
    assert cli(*command("out")).status == 0
    assert outputs(tmp_path / "out", TABLES) == clean
    assert server.repeats <= CONCURRENCY


def test_after_an_outage(server, cli, command, clean, tmp_path):
    answered = []

    def respond(body):
        if len(answered) >= 30 and down:
            return error(503, "Down")
        answered.append(json.dumps(body))
        return conformist(body)

    down, server.respond = True, respond
    assert cli(*command("out")).status == 1
    down = False
    assert cli(*command("out")).status == 0
    assert outputs(tmp_path / "out", TABLES) == clean
    assert len(answered) == len(set(answered))


def test_after_an_outage_of_blank_replies(server, cli, command, tmp_path):
    sampled = ["--llm-option", "mode=sampled"]
    assert cli(*command("clean"), *sampled).status == 0
    server.requests.clear()
    server.respond = lambda body: conformist(body) if len(server.requests) <= 24 else completion(body, "")
    assert cli(*command("out"), *sampled).status == 1
    server.respond = conformist
    assert cli(*command("out"), *sampled).status == 0
    assert outputs(tmp_path / "out") == outputs(tmp_path / "clean")


def test_a_resumed_run_remembers_that_the_server_has_no_log_probabilities(server, cli, command):
    server.respond = lambda body: conformist(body, logprobs=False)
    assert cli(*command("out"), "--max-calls", 20).status == 3
    assert cli(*command("out")).status == 0
    assert sum("logprobs" in body for body in server.requests) == 3


@pytest.mark.parametrize("gap", [lambda body: conformist(body, logprobs=False), lambda body: error(400, "No logprobs")])
def test_one_unscored_reply_after_a_resume_does_not_end_scoring(server, cli, tmp_path, gap):
    command = ["run", "debate", "--llm", server.spec, "--llm-option", "concurrency=1", "--out"]
    assert cli(*command, "whole").status == 0
    second = server.requests[1]
    server.respond = lambda body: gap(body) if body == second else conformist(body)
    assert cli(*command, "unbroken").status == 0
    assert cli(*command, "out", "--max-calls", 1).status == 3
    assert cli(*command, "out").status == 0
    assert outputs(tmp_path / "out", TABLES) == outputs(tmp_path / "unbroken", TABLES)
    assert set(open_run("out").calls.query("step > 1")["outcome"]) >= {"scored"}


def test_a_second_process_is_turned_away(server, cli, command, clean, tmp_path):
    reached = hang_after(server, 10)
    with subprocess.Popen([*COMMAND, *command("out")], stderr=subprocess.DEVNULL) as first:
        assert reached.wait(60)
        second = cli(*command("out"))
        server.respond = conformist
        server.released.set()
    assert (first.returncode, second.status) == (0, 2)
    assert "Another process" in second.err
    assert outputs(tmp_path / "out", TABLES) == clean


def test_a_finished_folder_costs_nothing_and_a_lost_table_is_rebuilt(server, cli, command, clean, tmp_path):
    assert "Report:" in cli(*command("clean")).out
    (tmp_path / "clean" / "agents.csv").unlink()
    assert cli(*command("clean")).status == 0
    assert (outputs(tmp_path / "clean", TABLES), server.requests) == (clean, [])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["--set", "bias=1"], "its bias is 0.0, not 1.0"),
        (["--seed", "1"], "its seed is 0, not 1"),
        (["--runs", "1"], "its number of runs is 2, not 1"),
        (["--vary", "temperature=1,3"], "its temperature is"),
        (["--set", "prompts.prefill=So:"], "its prompt prefill is"),
        (["--llm-option", "mode=sampled"], "its llm is"),
    ],
)
def test_other_settings_are_refused_and_nothing_is_touched(cli, command, clean, tmp_path, change, message):
    arguments = command("clean")
    if change[0] == "--vary":  # A setting can be varied only once in a command.
        at = arguments.index("--vary")
        del arguments[at : at + 2]
    result = cli(*arguments, *change)
    assert result.status == 2
    assert message in result.err
    assert outputs(tmp_path / "clean", TABLES) == clean
