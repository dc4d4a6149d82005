"""What is known of a model's skills: the results that ship with llmabm, and those measured on this machine."""

import csv
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from llmabm.competence.probes import SKILLS, digest
from llmabm.competence.scores import SkillScore
from llmabm.files import write_whole
from llmabm.llm.calibrated.backend import ADDED_TO_IDENTITY
from llmabm.llm.store import cache_folder

SHIPPED = Path(__file__).with_name("results.csv")


def shipped_scores() -> dict[tuple[str, str], dict[str, SkillScore]]:
    """The results for the LLMs that llmabm recommends.

    Returns:
        For each (spec, dtype), a score for each skill.
    """
    results: dict[tuple[str, str], dict[str, SkillScore]] = {}
    with SHIPPED.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            score = SkillScore(int(row["right"]), int(row["n"]), SKILLS[row["skill"]].chance)
            results.setdefault((row["llm"], row["dtype"]), {})[row["skill"]] = score
    return results


def keep(identity: Mapping[str, Any], scores: Mapping[str, SkillScore]) -> None:
    for skill, score in scores.items():
        path = _measured(identity, skill)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, json.dumps([score.right, score.n]).encode())


def lacking(name: str, identity: Mapping[str, Any], skills: Iterable[str]) -> dict[str, SkillScore]:
    """Those of ``skills`` that the model is known to lack. Its own measurement comes before a shipped one.

    Until it is measured itself, a calibrated LLM lacks what it lacked before.
    """
    results, spec = shipped_scores(), identity.get("calibrates", name).partition(" (")[0]
    uncalibrated = {key: value for key, value in identity.items() if key not in ADDED_TO_IDENTITY}
    shipped = results.get((spec, identity.get("dtype", ""))) or results.get((spec, "float32"), {})
    found = {}
    for skill in skills:
        if (path := _measured(identity, skill)).exists() or (path := _measured(uncalibrated, skill)).exists():
            right, n = json.loads(path.read_bytes())
            found[skill] = SkillScore(right, n, SKILLS[skill].chance)
        elif skill in shipped:
            found[skill] = shipped[skill]
    return {skill: score for skill, score in found.items() if score.verdict == "lacks"}


def _measured(identity: Mapping[str, Any], skill: str) -> Path:
    model = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
    return cache_folder() / "competence" / f"{model}-{skill}-{digest(skill)}.json"
