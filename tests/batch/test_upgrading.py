"""A study's folder, after an upgrade has changed the study's defaults."""

import json
from pathlib import Path

import pytest
from helpers import Fake, debate_scores, outputs

from llmabm import BudgetExceeded, InputError, NotRecorded
from llmabm.batch import open_run, replay, run
from llmabm.llm import Budget
from llmabm.models.debate import Debate

TABLES = ["model.csv", "agents.csv"]
FORMER_DEFAULTS = {"n": 5, "rounds": 2, "prompts.persona": "You are calm."}


def stopped(**settings):
    with pytest.raises(BudgetExceeded):
        run("debate", "out", budget=Budget(max_calls=2), **settings)


def edit_manifest(change):
    change(manifest := open_run("out").manifest)
    Path("out/manifest.json").write_text(json.dumps(manifest))


def test_an_unfinished_folder_resumes_with_the_settings_in_its_manifest():
    whole = run("debate", "whole", llm=Fake(debate_scores), **FORMER_DEFAULTS)
    stopped(llm=Fake(debate_scores), **FORMER_DEFAULTS)
    with pytest.raises(InputError, match="its n is 5, not 11"):
        run("debate", "out", llm=Fake(debate_scores))
    edit_manifest(lambda manifest: manifest["versions"].update(llmabm="0.0.1"))
    with pytest.raises(InputError, match="its n is 5, not 6"), pytest.warns(UserWarning, match="rounds"):
        run("debate", "out", llm=Fake(debate_scores), n=6)
    with pytest.warns(UserWarning, match="keeps what it was begun with for n, rounds, prompts.persona"):
        resumed = run("debate", "out", llm=Fake(debate_scores))
    assert outputs(resumed.path, TABLES) == outputs(whole.path, TABLES)
    with pytest.raises(InputError, match="holds another run"):
        run("debate", "out", llm=Fake(debate_scores))


def test_a_manifest_never_names_the_server_to_resume_on(server, monkeypatch):
    monkeypatch.setattr(Debate, "default_llm", Fake(debate_scores))
    stopped()
    edit_manifest(lambda manifest: manifest.update(llm=server.spec, versions={"llmabm": "0.0.1"}))
    with pytest.raises(InputError, match="its llm is"):
        run("debate", "out")


def test_where_a_new_parameters_default_gives_another_run_the_commit_is_named():
    llm = Fake(lambda request: [-6.0, -7.0], lambda request: "I")
    run("debate", "out", llm=llm, n=4, rounds=1, min_mass=0)
    edit_manifest(lambda manifest: manifest["parameters"].pop("min_mass"))
    edit_manifest(lambda manifest: manifest["versions"].update(commit="4374c03"))
    with pytest.raises(NotRecorded, match=r"has no reply.*commit 4374c03"):
        replay("out", "again")
    with pytest.raises(InputError, match=r"is not what this model gives.*commit 4374c03"):
        run("debate", "out", llm=llm, n=4, rounds=1)
