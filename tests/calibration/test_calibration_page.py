"""The manual's commands run as they are written."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT
from opinions import counts

PAGE = (ROOT / "docs" / "calibration.md").read_text(encoding="utf-8")
EVEN = """
import math
from llmabm.llm import Backend, Scores

class Even(Backend):
    def score(self, requests):
        return [Scores([-math.log(len(each.options))] * len(each.options)) for each in requests]
"""


@pytest.mark.usefixtures("quick_reports")
def test_the_commands_of_the_guide_run_on_a_fake(cli):
    Path("even.py").write_text(EVEN)
    pd.DataFrame({"age": "old", "gender": "woman", "Do you cycle?": ["Yes", "No"] * 20}).to_csv("responses.csv")
    guide = re.sub(r"## What calibration can.*?## Your table", "", PAGE, flags=re.DOTALL)
    commands = re.findall(r"^llmabm (.*)", guide, re.MULTILINE)
    assert len(commands) == 5
    for command in commands:
        Path("answers.csv").write_text(re.search(r"```csv\n(.*?)```", PAGE, re.DOTALL)[1])
        if command.startswith("calibrate"):
            counts().to_csv("answers.csv", index=False)
        done = cli(*shlex.split(re.sub(r"hf:\S+|calibrated:us-opinion", "even.py:Even", command)))
        assert done.status == 0, done.err
    assert list(pd.read_csv("predicted.csv")["share"]) == [0.5] * 4
    assert list(pd.read_csv("counts.csv")["count"]) == [20] * 4
