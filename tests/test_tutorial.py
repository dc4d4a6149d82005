"""The tutorial's code and commands, as the page gives them."""

import json
import re
import shlex
from pathlib import Path

import pytest
from helpers import ROOT, Fake, outputs
from scipy.special import log_softmax

from llmabm import LLMModel
from llmabm.batch import open_run
from llmabm.llm import spec

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
COMMANDS = {line.split()[1]: shlex.split(line)[1:] for line in re.findall(r"^llmabm .*", PAGE, re.MULTILINE)}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def follower(request):
    return log_softmax([2.0 * request.messages[-1].content.count(dish) for dish in request.options])


@pytest.fixture
def llm(monkeypatch):
    Path("lunch.py").write_text("\n\n".join(blocks("python")), encoding="utf-8")
    fake = Fake(follower, name=LLMModel.default_llm, fixed=True)
    monkeypatch.setattr(spec, "LocalLLM", lambda *_, **__: fake)
    return fake


def test_it_runs_sweeps_and_replays(llm, cli, quick_reports):
    assert list(COMMANDS) == ["run", "calls", "sweep", "replay", "app"]
    done, asked = {}, {}
    for name in "run", "calls", "sweep", "replay":
        done[name], asked[name] = cli(*COMMANDS[name]), len(llm.requests)
        assert done[name].status == 0, done[name].err
    assert 0 < asked["run"] <= 32
    assert asked["sweep"] == asked["replay"] == 34
    for name, shown in zip(["run", "sweep"], blocks("text"), strict=True):
        assert done[name].out.splitlines()[0].split() == shown.splitlines()[0].split()
    assert json.loads(done["calls"].out.splitlines()[0])["reply"].keys() == {"pizza", "soup"}
    assert outputs(Path("runs/again")) == outputs(Path("runs/lunch"))
    agreement = open_run("runs/sweep").results.query("temperature == 0.2").groupby("look")["agreement"].mean()
    assert agreement[True] > agreement[False] + 0.1


def test_the_app_has_its_page(llm, cli, monkeypatch):
    pytest.importorskip("solara")
    served = []
    monkeypatch.setattr("llmabm.visualization.server.serve", lambda options, *_, **__: served.append(options))
    assert cli(*COMMANDS["app"]).status == 0
    assert "Lunch" in served[0].pages()
