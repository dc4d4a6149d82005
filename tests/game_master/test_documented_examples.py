"""The code, files and commands of the manual's pages on the game master and the scenario."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import ROOT
from referees import Literal

from llmabm.batch import open_run
from llmabm.llm import spec


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def run(monkeypatch, cli, quick_reports):
    def with_lines(commands, lines):
        monkeypatch.setattr(spec, "LocalLLM", lambda *_, **__: Literal(lines))
        for command in commands.splitlines():
            done = cli(*shlex.split(command)[1:])
            assert done.status == 0, done.err
        return done

    return with_lines


def last(folder, column):
    return open_run(folder).agents.groupby("name")[column].last().to_dict()


def test_the_fair_in_python(run):
    Path("fair.py").write_text(blocks("game-master.md", "python")[0], encoding="utf-8")
    run(blocks("game-master.md", "sh")[0], {"Ann": ["I give Bo three of my coins."]})
    assert last("runs/fair", "coins") == {"Ann": 4, "Bo": 16, "Cy": 10}


def test_the_first_scenario(run):
    Path("fair.toml").write_text(blocks("scenario.md", "toml")[0], encoding="utf-8")
    run(blocks("scenario.md", "sh")[0], {"Ann": ["I give Bo 1 coin."]})
    assert last("runs/fair", "coins") == {"Ann": 8, "Bo": 4}


def test_the_scenario_with_all_its_parts_is_swept(run):
    Path("fair.toml").write_text("\n".join(blocks("scenario.md", "toml")[:4]), encoding="utf-8")
    effects = run(blocks("scenario.md", "sh")[1], {})
    assert open_run("runs/windfall").results.groupby("windfall")["gap"].mean().to_dict() == {0: 8, 20: 12}
    assert "gap" in effects.out
