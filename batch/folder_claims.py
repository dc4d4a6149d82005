"""A folder's claims with their verdicts."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from llmabm import Claim, InputError, LLMModel
from llmabm.analysis import TestedClaim
from llmabm.analysis.judging import judged
from llmabm.batch.folders.folder import open_run
from llmabm.batch.plans.stated_claims import read_claims, recorded, with_lacked_skills
from llmabm.batch.plans.studies import load_study
from llmabm.batch.reports.tested_claims import lacked_skill
from llmabm.models import STUDIES
from llmabm.prompts import read_toml


def claims(
    folder: str | os.PathLike[str],
    /,
    others: str | os.PathLike[str] | Sequence[Claim | Mapping[str, Any]] | None = None,
    *,
    model: str | type[LLMModel] | None = None,
) -> list[TestedClaim]:
    """The claims of a finished run or sweep, in the order in which they were stated, each with its verdict.

    Args:
        folder: It is only read.
        others: Claims to test in place of the folder's own, or a config that has some. They are marked as added
            after the runs, and are not kept.
        model: Your own class or "file.py:Class", if one of ``others`` is about one of its ``estimates``.

    Returns:
        Each has ``says``, ``verdict``, ``effect``, ``ci`` and ``estimate``.

    Raises:
        InputError: The folder has not finished, or one of ``others`` is about something that it does not hold.
    """
    source = open_run(folder)
    if source.manifest["status"] != "finished":
        raise InputError(f"{source.path} has not finished, so its claims have no verdicts. Repeat its command.")
    if others is None:
        return [TestedClaim.from_dict(each) for each in source.summary.get("claims", [])]
    is_file = isinstance(others, str | os.PathLike)
    if not (wanted := read_claims(read_toml(Path(str(others))).get("claims", []) if is_file else others)):
        raise InputError(f"{others} has no claims. Begin each with the line [[claims]].")
    name = source.manifest["study"].get("name")
    study = load_study(model or name) if model or name in STUDIES else None
    results = source.as_results(study.model if study else None)
    records = recorded(wanted, source.manifest.get("claims", []), has_results=True)
    tested = [
        judged(claim, results, lacked_skill(claim, record), record["added_after_runs"])
        for claim, record in zip(wanted, with_lacked_skills(records, source.manifest["models"]), strict=False)
    ]
    if unmeasured := [each for each in tested if each.estimate.n == 0]:
        advice = "" if study or unmeasured[0].claim.factor else " If it is one of the model's estimates, add --model."
        raise InputError(f"The claim {unmeasured[0].says!r}: {unmeasured[0].reason}{advice}")
    return tested
