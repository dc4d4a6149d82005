"""What the report says of a set of examples, and whether they sound like the group that they are meant to teach."""

import math
from collections.abc import Sequence

from llmabm import Findings, Results
from llmabm.analysis import Verdict, by_setting, verdict_of
from llmabm.intervals import estimate

CHANCE, MATTERS, MOST_TRANSCRIPTS = 0.5, 0.1, 20


def blind_check(recognised: Sequence[float]) -> tuple[Verdict, str]:
    """From the share of right guesses for each example: the verdict on their being above chance, and a sentence."""
    share = estimate(list(recognised)).within(0, 1)
    verdict = verdict_of(share, "higher", MATTERS, than=CHANCE)
    words = (
        f"With no persona, the LLM took {len(recognised)} of the answers for their own group's "
        f"{share} of the time, against {CHANCE} by chance."
    )
    doubt = " They may not sound like that group, or this LLM cannot tell. Read some before you train on them."
    return verdict, words if verdict is Verdict.HOLDS else words + doubt


def analyse(results: Results) -> Findings:
    return by_setting(results.split(results.varied), _of_one_setting)


def _of_one_setting(part: Results) -> Findings:
    made, wanted = part.model["questions"].min(), part.parameters["questions"]
    answered, missing = part.runs["examples"].sum(), part.runs["missing"].sum()
    statements = [f"{answered} answers to {made} questions; {missing} more had no usable reply."]
    if made < wanted:
        statements.append(f"The LLM wrote too few new questions to reach {wanted}.")
    if len(checks := part.tables["checks"]):
        statements.append(blind_check(list(checks["recognised"]))[1])
    by_question = list(part.tables["examples"].groupby("question", sort=False))
    samples = {
        str(question): [(name, text) for name in ("answer", "rejected") for text in rows[name].dropna()[:3]]
        for question, rows in by_question[:: math.ceil(made / MOST_TRANSCRIPTS)]
    }
    return Findings(statements, transcripts=samples)
