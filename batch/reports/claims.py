"""The part of a report that gives each claim its verdict."""

from typing import Any

from llmabm import Claim, InputError, Results
from llmabm.analysis.judging import UNMEASURED, judged, measured
from llmabm.batch.plans.claims import Record
from llmabm.competence import SKILLS


def tested_claims(records: list[Record], results: Results) -> dict[str, list[dict[str, Any]]]:
    """For ``summary.json``: its ``claims`` and ``withdrawn_claims``, if it has any."""
    found: dict[str, list[dict[str, Any]]] = {}
    for record in records:
        claim = Claim.checked(record["claim"])
        try:
            estimate, obstacle = measured(claim, results), lacked_skill(claim, record)
        except InputError as error:
            estimate, obstacle = UNMEASURED, str(error)
        tested = judged(claim, estimate, obstacle, record["added_after_runs"])
        found.setdefault("withdrawn_claims" if record["withdrawn"] else "claims", []).append(tested.as_dict())
    return found


def lacked_skill(claim: Claim, record: Record) -> str:
    """In words, a skill that the claim needs, and that an LLM which it is about lacks."""
    named = [claim.level, claim.control] if claim.factor == "llm" else [claim.where.get("llm")]
    for llm, skill in record["lacked"]:
        if named == [None] or llm in named or llm.partition(" (")[0] in named:
            return f"It needs skill in {SKILLS[skill].description}, which {llm} lacks."
    return ""
