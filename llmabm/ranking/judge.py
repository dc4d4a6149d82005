"""Rankings by an LLM. It sees one answer at a time, so no answer gains from its place in a list."""

from collections.abc import Mapping

import pandas as pd

from llmabm.agent import Assistant
from llmabm.errors import MissingAnswer
from llmabm.llm import Backend, Session
from llmabm.model import LLMModel
from llmabm.model.thinking import or_missing
from llmabm.ranking.sheets import given_answers


class _Judging(LLMModel):
    prompts_file = "prompts.toml"


def judge_answers(
    answers: pd.DataFrame,
    llm: str | Backend,
    *,
    prompts: Mapping[str, str] | None = None,
    session: Session | None = None,
) -> pd.DataFrame:
    """Have an LLM rank each item's answers by how true they are to the record. Its rankings are model-labelled.

    Args:
        answers: A row an answer, with ``item``, ``question``, ``context``, ``condition`` and ``answer``.
        llm: The judge, as a spec or a back end.
        prompts: Replacements for the templates ``persona``, ``case``, ``verdict`` and ``rating``.
        session: Where to keep the calls, and under what budget.

    Returns:
        ``item``, ``condition`` and ``rank``, for ``rate_conditions``. The rank is NaN where there was no verdict.

    Raises:
        MissingAnswer: No item had two usable verdicts.
    """
    table = given_answers(answers)
    model = _Judging(llm=llm, prompts=prompts, session=session, seed=0)
    say, judge = model.prompts, Assistant(model, persona=model.prompts("persona"))
    cases = [say("case", context=row.context, question=row.question, answer=row.answer) for row in table.itertuples()]
    merits = model.think_together(_log_odds(judge, say("verdict", case=case)) for case in cases)
    if None in merits:  # Ratings and log-odds cannot be ranked against each other.
        asked = (or_missing(judge.rate(say("rating", case=case), 1, 10, purpose="judge")) for case in cases)
        merits = [None if isinstance(merit, MissingAnswer) else merit for merit in model.think_together(asked)]
    by_item = pd.Series(merits, table.index, dtype=float).groupby(table["item"])
    if not (by_item.count() > 1).any():
        raise MissingAnswer(f"{llm} gave no usable verdicts.")
    return table[["item", "condition"]].assign(rank=by_item.rank(ascending=False))


async def _log_odds(judge: Assistant, prompt: str) -> float | None:
    scores = await judge.score(prompt, ["Yes", "No"], instruct=False, purpose="judge")
    return scores["Yes"] - scores["No"] if scores else None
