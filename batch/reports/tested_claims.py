"""The part of a report that gives each claim its verdict."""

import dataclasses
import math
from typing import Any

from llmabm import Claim, Results
from llmabm.analysis.judging import judged
from llmabm.batch.plans.stated_claims import Record
from llmabm.competence import SKILLS


def tested_claims(records: list[Record], results: Results) -> dict[str, list[dict[str, Any]]]:
    """For ``summary.json``: its ``claims`` and ``withdrawn_claims``, if it has any."""
    found: dict[str, list[dict[str, Any]]] = {}
    for record in records:
        claim = Claim.checked(record["claim"])
        tested = judged(claim, results, lacked_skill(claim, record), record["added_after_runs"])
        if (
            (seen := record.get("seen"))
            and seen["runs"] == len(results.runs)
            and _differ(seen["effect"], tested.effect)
        ):
            tested = dataclasses.replace(tested, added_after_runs=True)
        found.setdefault("withdrawn_claims" if record["withdrawn"] else "claims", []).append(tested.as_dict())
    return found


def lacked_skill(claim: Claim, record: Record) -> str:
    """In words, a skill that the claim needs, and that an LLM which it is about lacks."""
    named = [claim.level, claim.control] if claim.factor == "llm" else [claim.where.get("llm")]
    for llm, skill in record["lacked"]:
        if named == [None] or llm in named or llm.partition(" (")[0] in named:
            return f"It needs skill in {SKILLS[skill].description}, which {llm} lacks."
    return ""


def _differ(before: float, now: float) -> bool:
    """The same runs give another effect only if the code that measures it was edited."""
    return not math.isclose(before, now, rel_tol=1e-6, abs_tol=1e-9)
