"""What a release promised: its folders, stores, bundles and configs open, and its programs run."""

import json
import shutil
import sqlite3
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from helpers import ROOT, Fake, outputs

from llmabm import InputError
from llmabm.batch import bundle, open_run, replay, restore, run, sweep
from llmabm.llm import EmbedRequest, Message, ScoreRequest, TextRequest
from llmabm.llm.encoding import call_key

RELEASE = ROOT / "tests" / "fixtures" / "f61b878"
TABLES = ["model.csv", "agents.csv", "results.csv", "notes.jsonl"]
POLL = "poll.py:Poll"


@pytest.fixture
def release():
    shutil.copytree(RELEASE, ".", dirs_exist_ok=True)


def test_a_finished_folder_opens_whole(release):
    folder = open_run("finished")
    assert folder.finished
    assert [len(each) for each in (folder.results, folder.agents, folder.table("notes"), folder.calls)] == [
        4,
        16,
        8,
        80,
    ]
    assert set(folder.calls["kind"]) == {"score", "text", "embed"}


def test_it_replays_without_its_input_file(release):
    Path("names.txt").unlink()
    again = replay("finished", "again", model=POLL)
    assert outputs(again.path, TABLES) == outputs(Path("finished"), TABLES)
    assert list(again.iter_calls()) == list(open_run("finished").iter_calls())
    said = [agent.said for agent in restore("finished", run=3, model=POLL).agents]
    assert said == list(again.agents["said"][-2:])


def test_a_stopped_folder_resumes_and_pays_for_nothing_twice(release):
    assert open_run("stopped").manifest["usage"]["calls"] == 26
    folder = sweep(POLL, "stopped", vary={"temperature": [0, 0.7]}, runs=2, top_p=0.9)
    assert outputs(folder.path, TABLES) == outputs(Path("finished"), TABLES)
    assert folder.manifest["usage"] == open_run("finished").manifest["usage"]


def test_a_folder_of_an_older_behaviour_opens_and_names_the_commit_that_replays_it(release):
    folder = open_run("town")
    assert folder.finished
    assert set(folder.table("memories")["name"]) == {"Rosa Medina", "Tom Baker"}
    with pytest.raises(InputError, match="commit f61b878"):
        replay("town", "again")


@pytest.fixture
def second_release(monkeypatch):
    shutil.copytree(RELEASE.parent / "4374c03", ".", dirs_exist_ok=True)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name in [name for name in sys.modules if name.startswith("kit_4374")]:
        del sys.modules[name]


def test_the_second_releases_folders_and_bundle_replay_without_their_input_file(second_release, cli):
    Path("names.txt").unlink()
    own = ["--model", "shop.py:Shop"]
    for source, flags in [
        ("bundle.zip", ["--trust-code"]),
        ("finished", own),
        ("fork", [*own, "--change", "shop.py:close"]),
    ]:
        assert cli("replay", source, *flags, "--out", f"{source}-again").status == 0
    assert outputs(Path("bundle.zip-again"), TABLES) == outputs(Path("finished"), TABLES)
    assert list(open_run("fork-again").results["takings"]) == list(open_run("fork").results["takings"])


def test_they_extend_unless_the_back_end_was_edited_meanwhile(second_release, cli):
    command, lean = (
        ["sweep", "shop.py:Shop", "--llm", "lean.py:Lean", "--runs", 3, "--out", "finished"],
        Path("lean.py"),
    )
    lean.write_text((was := lean.read_text()).replace("-1.0", "-1.25"))
    assert "no longer gives the reply" in cli(*command).err
    lean.write_text(was)
    assert cli(*command).status == 0
    assert len(open_run("finished").results) == 3


def test_their_bundles_now_leave_out_what_nothing_imports(second_release):
    bundle("finished", "new.zip", share_inputs=True)
    source = [name for name in zipfile.ZipFile("new.zip").namelist() if name.startswith("source/")]
    assert source == ["source/kit_4374/__init__.py", "source/kit_4374/prices.py", "source/shop.py"]


def test_the_example_of_the_released_manual_runs(second_release):
    folder = run("referendum.py:Referendum", "out", llm=Fake(lambda request: [-0.01, -9.0]), temperature=0, steps=1)
    assert set(folder.agents.query("step == 1")["vote"]) == {"park"}


@pytest.mark.parametrize("folder", ["f61b878/finished", "format-1-scores", "format-1-sampled"])
def test_each_stored_request_still_has_its_key(folder):
    with closing(sqlite3.connect(shutil.copy(RELEASE.parent / folder / "calls.sqlite", "."))) as db:
        ((identity,),) = db.execute("SELECT identity FROM backends")
        rows = db.execute("SELECT key, kind, request FROM replies").fetchall()
    assert rows
    for key, kind, text in rows:
        fields = {name: tuple(value) if isinstance(value, list) else value for name, value in json.loads(text).items()}
        if kind != "embed":
            fields["messages"] = tuple(Message(*each) for each in fields["messages"])
        request = {"score": ScoreRequest, "text": TextRequest, "embed": EmbedRequest}[kind](**fields)
        assert call_key(json.loads(identity), request) == key
