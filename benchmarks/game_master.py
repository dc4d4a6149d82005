"""Calls for one round of a scene, in llmabm and in Concordia. ``python benchmarks/game_master.py [--llm SPEC]``

Every player says the same line, which is a gift. Both libraries get a stand-in for an LLM, which only counts.
With ``--llm``, llmabm's players are that LLM, and say what they like.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w

from llmabm.llm import Backend, ScoreRequest, Scores, Session, Text, TextRequest
from llmabm.llm.protocol import prompt_text
from llmabm.llm.source import Call
from llmabm.models.scenario import Scenario

PREMISE, GOAL, LINE = "A village fair.", "Make friends.", "I give Player 1 three coins."
PEER = Path(__file__).parents[1] / ".tools/peers/bin/python", Path(__file__).parent / "peers/concordia_scene.py"


class StandIn(Backend):
    name = "stand-in"

    def score(self, requests: Sequence[ScoreRequest]) -> list[Scores]:
        return [Scores((0, *[-20] * (len(each.options) - 1))) for each in requests]

    def generate(self, requests: Sequence[TextRequest]) -> list[Text]:
        return [Text(LINE) for _ in requests]


class Counting(Session):
    def __init__(self) -> None:
        super().__init__()
        self.batches: list[Sequence[Call]] = []

    def answer(self, questions: Sequence[Call]) -> None:
        self.batches.append(list(questions))
        super().answer(questions)


def in_llmabm(n: int, llm: str | Backend) -> dict[str, int]:
    scene = {"premise": PREMISE, "rounds": 1, "resources": ["coins"], "population": {"n": n, "goal": GOAL, "coins": 10}}
    with tempfile.TemporaryDirectory() as folder, Counting() as session:
        (file := Path(folder, "fair.toml")).write_text(tomli_w.dumps(scene), encoding="utf-8")
        (model := Scenario(file=file, llm=llm, session=session, seed=0)).run_model()
    prompts = [prompt_text(call.request) for batch in session.batches for call in batch]
    counts = {"calls": len(prompts), "characters": sum(map(len, prompts)), "batches": len(session.batches)}
    return {"acted": len(model.table("rulings"))} | counts


def in_concordia(n: int) -> dict[str, Any]:
    scene = {"names": [f"Player {k + 1}" for k in range(n)], "goal": GOAL, "premise": PREMISE, "line": LINE}
    ran = subprocess.run(PEER, input=json.dumps(scene), capture_output=True, text=True, check=True)
    return dict(json.loads(ran.stdout))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llm")
    given = parser.parse_args()
    for n in (25,) if given.llm else (5, 25):
        for name, counts in {"llmabm": in_llmabm(n, given.llm or StandIn()), "Concordia": in_concordia(n)}.items():
            if counts.pop("acted") != n:
                raise SystemExit(f"In {name}, not every player acted.")
            print(f"{n} players, {name}: {counts['calls'] / n:.1f} calls a player, {counts}", flush=True)
