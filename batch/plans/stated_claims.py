"""The claims that a plan is to test, and the folder's record of when each was first stated."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from llmabm import Claim, InputError, LLMModel
from llmabm.analysis import TestedClaim
from llmabm.analysis.judging import check_settings
from llmabm.competence import SKILLS, known
from llmabm.errors import unknown

MOST_CLAIMS = 200
Record = dict[str, Any]
"""In a manifest: the ``claim``, whether it was ``added_after_runs`` or is ``withdrawn``, the skills ``lacked``,
and perhaps the effect that an earlier report had ``seen``."""


def read_claims(given: object) -> list[Claim]:
    if not isinstance(given, list | tuple) or not all(isinstance(each, Claim | Mapping) for each in given):
        raise InputError("`claims` must be a list. In a config, begin each claim with the line [[claims]].")
    if len(given) > MOST_CLAIMS:
        raise InputError(f"There are {len(given):,} claims, and a folder takes at most {MOST_CLAIMS}.")
    claims = []
    for number, each in enumerate(given, 1):
        try:
            claims.append(claim := each if isinstance(each, Claim) else Claim.checked(each))
            if wrong := [skill for skill in claim.needs if skill not in SKILLS]:
                raise unknown("skill", wrong[0], SKILLS)
        except InputError as error:
            raise InputError(f"Claim {number}: {error}") from None
    return claims


def claims_of(model: type[LLMModel]) -> list[Claim]:
    """A model about rumours may well use the name ``claims`` for something else, which is left alone."""
    own = model.claims if isinstance(model.claims, list | tuple) else [model.claims]
    is_ours = any(isinstance(each, Claim) or (isinstance(each, Mapping) and "expect" in each) for each in own)
    return read_claims(own) if is_ours else []


def claims_to_test(
    claims: list[Claim],
    given: object,
    of_preset: object,
    varied: Mapping[str, list[Any]],
    shared: Mapping[str, Any],
    find_agent_reporters: Callable[[], list[str]],
) -> list[Claim]:
    """The model's own ``claims``, and then those ``given`` or else the preset's.

    Those given must fit the settings. A preset's are dropped where the user has changed what they are about. A
    model's are kept for any run of it, and cannot tell where they do not fit.
    """
    others = [each for each in read_claims((of_preset or []) if given is None else given) if each not in claims]
    settings = [*varied, *shared, "condition"]
    is_about_agents = any(claim.factor not in (None, *settings) for claim in claims + others)
    agent_reporters = find_agent_reporters() if is_about_agents else []
    for claim in claims:
        for name in filter(None, [claim.factor, *claim.where]):
            if name not in settings and not (name == claim.factor and name in agent_reporters):
                raise InputError(f"The claim {claim.says!r}: {unknown('setting', name, settings + agent_reporters)}")
    fitting = []
    for claim in others:
        try:
            check_settings(claim, varied, shared, agent_reporters)
            fitting.append(claim)
        except InputError as error:
            if given is not None:
                raise InputError(f"The claim {claim.says!r} does not fit these settings. {error}") from None
    return claims + fitting


def check_outcomes(claims: Sequence[Claim], outcomes: Collection[str]) -> None:
    """A mistyped outcome stops a sweep after its first run, while mending it still counts as before the runs."""
    for claim in claims:
        if claim.factor and not claim.where and claim.outcome not in outcomes:
            raise InputError(f"The claim {claim.says!r}: {unknown('outcome', claim.outcome, outcomes)}")


def recorded(claims: Sequence[Claim], earlier: Sequence[Record], has_results: bool) -> list[Record]:
    """Once there are results, a claim that differs in any way is a new one, and none from before is forgotten."""
    in_advance = [each for each in earlier if has_results and not each["added_after_runs"]]
    stated, records = [claim.as_dict() for claim in claims], []
    for claim in stated:
        new = {"claim": claim, "added_after_runs": has_results, "lacked": []}
        records.append(next((each for each in in_advance if each["claim"] == claim), new) | {"withdrawn": False})
    return records + [each | {"withdrawn": True} for each in in_advance if each["claim"] not in stated]


def with_effects_seen(records: Sequence[Record], summary: Mapping[str, Any]) -> list[Record]:
    """Before a finished folder is run again: note each claim's effect, so that an edit to its measure shows."""
    tested = [TestedClaim.from_dict(each) for each in summary.get("claims", [])]

    def noted(record: Record) -> Record:
        before = next((each for each in tested if each.claim.as_dict() == record["claim"]), None)
        if before is None or math.isnan(before.effect):
            return record
        seen = {"runs": summary["runs"], "effect": before.effect}
        return record | {"seen": seen, "added_after_runs": before.added_after_runs}

    return list(map(noted, records))


def with_lacked_skills(records: Sequence[Record], llms: Sequence[Mapping[str, Any]]) -> list[Record]:
    """``llms`` are a manifest's. What is known of them is kept, so that a replay elsewhere gives the same verdicts."""

    def lacked(needs: list[str]) -> list[list[str]]:
        return [[llm["name"], skill] for llm in llms for skill in known.lacking(llm["name"], llm["identity"], needs)]

    return [each | {"lacked": lacked(each["claim"].get("needs", []))} for each in records]
