"""Bundles for reviewers."""

import pkgutil
import re
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from helpers import Fake, debate_scores, outputs

from llmabm import InputError
from llmabm.batch import bundle, fork, replay, run, sweep
from llmabm.batch.folders import archive

pytestmark = pytest.mark.usefixtures("quick_reports")

MODEL = """
from pathlib import Path
import mesa
from llmabm import LLMAgent, LLMModel
from llmabm.tables import read_text
from my_options import OPTIONS

Path("was_run").touch()

class Poll(LLMModel):
    prompts_file = "prompts.toml"

    def __init__(self, steps=1, rng=None):
        super().__init__(rng=rng)
        for persona in self.load("people.txt", read_text).splitlines():
            LLMAgent(self, persona=persona)
        self.datacollector = mesa.DataCollector({"votes": "votes"})

    def step(self):
        self.votes = self.think(self.agents, "choose", self.prompts("ask"), OPTIONS).count("O")
        self.datacollector.collect(self)
"""


@pytest.fixture
def own(cli, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-0123456789")
    monkeypatch.delitem(sys.modules, "my_options", raising=False)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("code").mkdir()
    files = {
        "poll.py": MODEL,
        "my_options.py": 'OPTIONS = ["O", "I"]',
        "prompts.toml": 'ask = "Which?"',
        "key.py": "SECRET",
    }
    for name, text in files.items():
        Path("code", name).write_text(text)
    Path("people.txt").write_text("You are Ann.\nYou are Bo.\n")
    assert cli("sweep", "code/poll.py:Poll", "--llm", server.spec, "--runs", 2, "--out", "out").status == 0
    Path("out/notes.txt").write_text("SECRET")
    Path("was_run").unlink()


def test_it_replays_with_no_model_key_prompts_or_input_and_runs_code_only_when_told(cli, own, server):
    refused = cli("bundle", "out", "--out", "study.zip")
    assert (refused.status, "people.txt" in refused.err, Path("study.zip").exists()) == (2, True, False)
    packed = cli("bundle", "out", "--out", "study.zip", "--share-inputs")
    assert all(name in packed.out for name in ("people.txt", "source/my_options.py", "run/calls.sqlite"))
    with zipfile.ZipFile("study.zip") as zipped:
        contents = {name: zipped.read(name) for name in zipped.namelist()}
    assert {
        "README.md",
        "CHECKLIST.md",
        "config.toml",
        "prompts.toml",
        "versions.txt",
        "source/poll.py",
        "source/my_options.py",
    } <= contents.keys()
    assert not [name for name, content in contents.items() if re.search(b"SECRET|sk-secret|code/poll", content)]
    assert (b"people.txt" in contents["README.md"], b"Runs of each setting: 2" in contents["CHECKLIST.md"]) == (
        True,
        True,
    )

    shutil.rmtree("code")
    Path("people.txt").unlink()
    server.close()
    del sys.modules["my_options"]
    refused = cli("replay", "study.zip", "--out", "again")
    assert (refused.status, "--trust-code" in refused.err, Path("was_run").exists()) == (2, True, False)
    assert cli("replay", "study.zip", "--out", "again", "--trust-code").status == 0
    assert outputs(Path("again")) == outputs(Path("out"))


def test_a_folder_replays_without_its_prompts_file(cli, own):
    Path("code/prompts.toml").unlink()
    assert cli("replay", "out", "--out", "again", "--model", "code/poll.py:Poll").status == 0
    assert outputs(Path("again")) == outputs(Path("out"))


def test_source_that_has_moved_can_be_named_and_edited_source_must_give_the_same_tables(cli, own):
    def bundled(*more):
        sys.modules.pop("my_options", None)
        return cli("bundle", "out", "--out", "study.zip", "--share-inputs", *more)

    Path("code/poll.py").write_text(f"# A note to myself.\n{MODEL}")
    assert bundled().status == 0
    Path("code").rename("moved")
    assert "If it has moved" in bundled().err
    assert (bundled("--model", "moved/poll.py").status, Path("was_run").exists()) == (0, False)
    Path("moved/my_options.py").write_text('OPTIONS = list("OI")')
    assert bundled("--model", "moved/poll.py").status == 2
    assert bundled("--model", "moved/poll.py:Poll").status == 0
    assert zipfile.ZipFile("study.zip").read("source/my_options.py") == b'OPTIONS = list("OI")'
    Path("moved/my_options.py").write_text('OPTIONS = list("OIU")')
    assert "code has changed" in bundled("--model", "moved/poll.py:Poll").err
    assert "is not a bundle" in cli("bundle", "out", "--out", "people.txt").err


def test_its_config_makes_the_same_runs(cli, server):
    flags = ["--llm", server.spec, "--llm-option", "mode=sampled", "--set", "n=3", "--set", "rounds=1", "--seed", 4]
    Path("design.toml").write_text('[conditions.control]\n[conditions.even]\nstart = 0.5\nprompts.persona = "Hi."\n')
    assert (
        cli(
            "sweep", "debate", *flags, "--config", "design.toml", "--vary", "top_p=1,0.9", "--runs", 2, "--out", "out"
        ).status
        == 0
    )
    bundle("out", "study.zip")
    zipfile.ZipFile("study.zip").extract("config.toml")
    assert cli("sweep", "debate", "--config", "config.toml", "--out", "again").status == 0
    assert outputs(Path("again"), ["model.csv", "agents.csv"]) == outputs(Path("out"), ["model.csv", "agents.csv"])


def test_its_config_names_what_toml_cannot_hold(cli):
    settings = {"agents": "spin", "n": 3, "rounds": 1, "runs": 2}
    folder = sweep("debate", "out", vary={"start": [None, 1]}, **settings)
    bundle("out", "study.zip")
    flags = re.findall(
        r"^# (--.*)", Path(zipfile.ZipFile("study.zip").extract("config.toml")).read_text(), re.MULTILINE
    )
    assert flags == ["--vary 'start=[null, 1.0]'"]
    assert (
        cli("sweep", "debate", "--config", "config.toml", *shlex.split(" ".join(flags)), "--out", "again").status == 0
    )
    assert outputs(Path("again")) == outputs(folder.path)


def test_its_config_may_vary_the_llm(cli, server):
    sweep("debate", "out", vary={"llm": [server.spec, server.spec.replace("mock", "other")]}, n=3, rounds=1)
    bundle("out", "study.zip")
    assert "llm=null" not in Path(zipfile.ZipFile("study.zip").extract("config.toml")).read_text()
    assert cli("sweep", "debate", "--config", "config.toml", "--out", "again").status == 0
    assert outputs(Path("again")) == outputs(Path("out"))


def test_a_model_in_a_package_replays(monkeypatch):
    Path("lab/polls").mkdir(parents=True)
    Path("lab/model.py").write_text('OPTIONS = ["O", "I"]')
    Path("lab/polls/model.py").write_text(MODEL.replace("from my_options", "from ..model"))
    Path("lab/polls/prompts.toml").write_text('ask = "Which?"')
    Path("people.txt").write_text("You are Ann.\n")
    monkeypatch.syspath_prepend(".")
    run(pkgutil.resolve_name("lab.polls.model:Poll"), "out", llm=Fake())
    bundle("out", "study.zip", share_inputs=True)
    shutil.rmtree("lab")
    for name in "lab", "lab.model", "lab.polls", "lab.polls.model":
        del sys.modules[name]
    assert outputs(replay("study.zip", "again", trust_code=True).path) == outputs(Path("out"))


def test_a_fork_of_a_study_replays_from_its_bundle():
    llm = Fake(debate_scores)
    sweep("debate", "parent", llm=llm, runs=2, n=3, rounds=2)
    branch = fork("parent", "out", step=1, llms=[llm], bias=2)
    assert bundle("out", "study.zip") == []
    assert outputs(replay("study.zip", "again").path) == outputs(branch.path)


@pytest.fixture
def packed():
    run("debate", "out", agents="spin")
    bundle("out", "study.zip")
    return Path("study.zip")


@pytest.mark.parametrize("name", ["../outside", "run/../../outside", "..\\outside", "C:/outside", "{tmp}/outside"])
def test_it_never_unpacks_outside_its_folder(packed, tmp_path, name):
    with zipfile.ZipFile(packed, "a") as zipped:
        zipped.writestr(name.format(tmp=tmp_path), "x")
    with pytest.raises(InputError, match="outside its own folder"):
        replay(packed, "again")
    assert not Path("outside").exists()


def test_nor_beyond_its_limit_and_a_damaged_one_is_named(packed, monkeypatch):
    whole = packed.read_bytes()
    packed.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match="nor a whole bundle"):
        replay(packed, "again")
    packed.write_bytes(whole)
    monkeypatch.setattr(archive, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="which is the limit"):
        replay(packed, "again")
