"""The page "Pilot a survey experiment", with its own files and commands."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from helpers import ROOT
from surveys import scripted

from llmabm.llm import spec

PAGE = (ROOT / "docs" / "pilot.md").read_text(encoding="utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def follow_the_page(cli):
    """Returns the line with the effect."""
    Path("margins.csv").write_text(block("csv"), encoding="utf-8")
    Path("buses.toml").write_text(block("toml"), encoding="utf-8")
    done = [cli(*shlex.split(line)[1:]) for line in re.findall(r"^llmabm .*", PAGE, re.MULTILINE)]
    assert [each.status for each in done] == [0, 0, 0], [each.err for each in done]
    header, effect = done[1].out.splitlines()[:2]
    assert header.split() == block("text").splitlines()[0].split()

    answers, about = pyreadstat.read_sav("responses.sav", apply_value_formats=True)
    assert answers["arm"].value_counts().to_dict() == {"cost": 20, "benefit": 20}
    assert list(answers["support"]) == list(pd.read_csv("runs/buses/responses.csv")["support"])
    assert answers["why"].str.len().min() > 0
    assert about.column_names_to_labels["why"] == "You answered [support]. What is your main reason?"
    return effect


def effect_in(line):
    return float(re.search(r"(\S+) \(", line)[1])


def test_with_a_scripted_llm(cli, monkeypatch, quick_reports):
    llm = scripted(lambda seen, asked, option: 40 * ((option == "yes") == ("air" in asked)))
    monkeypatch.setattr(spec, "LocalLLM", lambda *_, **__: llm)
    assert follow_the_page(cli).split()[:6] == ["support=yes", "benefit", "vs", "cost", "20", "1.00"]


@pytest.mark.local
def test_with_its_own_llm_it_gives_the_effect_that_it_shows(cli):
    assert effect_in(follow_the_page(cli)) == pytest.approx(effect_in(block("text").splitlines()[1]), abs=0.011)
