"""``llmabm new``. tests/manual/test_pages.py runs the whole tutorial on what it writes."""

import shlex
from pathlib import Path

import pytest
from helpers import Fake

from llmabm.batch import claims
from llmabm.llm import spec


@pytest.mark.usefixtures("quick_reports")
@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("car-tax", "CarTax"),
        ("studies/my vote/", "MyVote"),
        ("élection", "Élection"),
        ("2027", "MyModel"),
        ("diner", "MyModel"),
        ("none", "MyModel"),
    ],
)
def test_the_command_that_it_prints_runs_the_model_and_tests_its_claims(cli, monkeypatch, name, model):
    monkeypatch.setattr(spec, "LocalLLM", lambda *_, **__: Fake())
    command = shlex.split(cli("new", name).out.splitlines()[-1].partition(": ")[2])
    assert command[:3] == ["llmabm", "sweep", f"{Path(name, 'model.py')}:{model}"]
    assert cli(*command[1:], "--runs", 2, "--set", "steps=1", "--out", "out").status == 0
    assert len(claims("out")) == 2


def test_it_never_replaces_a_file(cli):
    Path("mine").mkdir()
    Path("mine/config.toml").write_text("runs = 3")
    done = cli("new", "mine")
    assert (done.status, "config.toml already exists" in done.err) == (2, True)
    assert {path.name: path.read_text() for path in Path("mine").iterdir()} == {"config.toml": "runs = 3"}


def test_a_name_that_is_a_file_is_refused(cli):
    Path("mine").write_text("notes")
    done = cli("new", "mine")
    assert (done.status, "Cannot make the folder mine" in done.err) == (2, True)
