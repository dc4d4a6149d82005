"""The claims that a plan is to test, and the folder's record of when each was first stated."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from llmabm import Claim, InputError, LLMModel
from llmabm.analysis.judging import check_settings
from llmabm.competence import SKILLS, known
from llmabm.errors import unknown

MOST_CLAIMS = 200
Record = dict[str, Any]
"""In a manifest: the ``claim``, whether it was ``added_after_runs`` or is ``withdrawn``, and the skills ``lacked``."""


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
    model: type[LLMModel], given: object, of_preset: object, varied: Mapping[str, list[Any]], shared: Mapping[str, Any]
) -> list[Claim]:
    """The model's claims, and then those ``given`` or else the preset's.

    Those given must fit the settings. A preset's are dropped where the user has changed what they are about. A
    model's are kept for any run of it, and cannot tell where they do not fit.
    """
    claims = claims_of(model)
    if not claims and given is None and of_preset is None:
        return []
    for claim in claims:
        for name in filter(None, [claim.factor, *claim.where]):
            if name not in (settings := [*varied, *shared, "condition"]):
                raise InputError(f"The claim {claim.says!r}: {unknown('setting', name, settings)}")
    for claim in read_claims(of_preset or []) if given is None else []:
        with contextlib.suppress(InputError):
            check_settings(claim, varied, shared)
            claims.append(claim)
    for claim in read_claims([] if given is None else given):
        if claim in claims:  # A bundle's config repeats the model's own.
            continue
        try:
            check_settings(claim, varied, shared)
        except InputError as error:
            raise InputError(f"The claim {claim.says!r} does not fit these settings. {error}") from None
        claims.append(claim)
    return claims


def check_outcomes(claims: Sequence[Claim], first_result: Mapping[str, Any]) -> None:
    """A mistyped outcome stops a sweep after its first run, while mending it still counts as before the runs."""
    for claim in claims:
        if claim.factor and not claim.where and claim.outcome not in first_result:
            raise InputError(f"The claim {claim.says!r}: {unknown('outcome', claim.outcome, first_result)}")


def recorded(claims: Sequence[Claim], earlier: Sequence[Record], has_results: bool) -> list[Record]:
    """Once there are results, a claim is new if more than its wording differs, and none is forgotten."""
    if not has_results:
        return [_record(claim, added_after_runs=False) for claim in claims]
    in_advance = [each for each in earlier if not each["added_after_runs"]]
    tests_in_advance = [_test_of(each["claim"]) for each in in_advance]
    records = [_record(claim, _test_of(claim.as_dict()) not in tests_in_advance) for claim in claims]
    tests = [_test_of(each["claim"]) for each in records]
    return records + [each | {"withdrawn": True} for each in in_advance if _test_of(each["claim"]) not in tests]


def with_lacked_skills(records: Sequence[Record], llms: Sequence[Mapping[str, Any]]) -> list[Record]:
    """``llms`` are a manifest's. What is known of them is kept, so that a replay elsewhere gives the same verdicts."""

    def lacked(needs: list[str]) -> list[list[str]]:
        return [[llm["name"], skill] for llm in llms for skill in known.lacking(llm["name"], llm["identity"], needs)]

    return [each | {"lacked": lacked(each["claim"].get("needs", []))} for each in records]


def _record(claim: Claim, added_after_runs: bool) -> Record:
    return {"claim": claim.as_dict(), "added_after_runs": added_after_runs, "withdrawn": False, "lacked": []}


def _test_of(claim: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in claim.items() if name != "says"}
