"""Rating conditions from rankings of their answers, made by people or by a judge model."""

import hashlib
import string
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from openskill.models import PlackettLuce

from llmabm import InputError, LLMAgent, LLMModel, MissingAnswer
from llmabm.batch.folder import open_run
from llmabm.batch.tables import TableWriter
from llmabm.llm import Backend
from llmabm.tables import numbers, read_table, row_error
from llmabm.thinking import or_missing

Ranking = dict[str, float]
"""Each condition's rank for one item. The lowest is best, and equal ranks tie."""

_ANSWERS = "item", "question", "context", "condition", "answer"
_JUDGE = "You judge whether a character in a simulation answers as that person would, given their record."
_CASE = "Record:\n{context}\nThe character was asked: {question}\nThe character answered: {answer}\n"
_VERDICT = "Question: Is this answer believable, specific and true to the record? Yes or no?"
_RATING = "How believable, specific and true to the record is this answer?"


def ratings(rankings: Sequence[Ranking]) -> pd.DataFrame:
    """Weng and Lin's Plackett-Luce ratings, on TrueSkill's scale: all start at 25, with a deviation of 25/3."""
    system = PlackettLuce(tau=0)  # A condition's skill does not drift.
    skill = {condition: system.rating() for ranking in rankings for condition in ranking}
    for ranking in rankings:
        order = sorted(set(ranking.values()))  # openskill would cut 1.5 down to 1.
        teams = system.rate([[skill[name]] for name in ranking], ranks=[order.index(at) + 1 for at in ranking.values()])
        skill |= {condition: rating for condition, (rating,) in zip(ranking, teams, strict=True)}
    table = pd.DataFrame(rankings)
    rows = [
        (condition, rating.mu, rating.sigma, table.rank(axis=1)[condition].mean(), table[condition].count())
        for condition, rating in skill.items()
    ]
    columns = ["condition", "rating", "deviation", "mean rank", "rankings"]
    return pd.DataFrame(rows, columns=columns).sort_values("rating", ascending=False, kind="stable")


def write_sheet(folder: Path, path: Path) -> None:
    """The run's answers with letters in place of conditions, in an order that does not give them away."""
    if path.exists() or not path.parent.is_dir():
        raise InputError(f"Cannot write the sheet: {path} exists already, or its folder does not.")
    columns = ["item", "question", "context", "letter", "answer"]
    TableWriter(path).write([*columns, "rank"], ([*row, None] for row in _answers(folder)[columns].to_numpy()))


def read(path: Path, folder: Path | None) -> tuple[list[Ranking], str]:
    """Rankings from a table of item, condition and rank, or from a folder's sheet. A ranker column may part them."""
    label = "letter" if folder else "condition"
    table = read_table(path, ["item", label, "rank"])
    ranks = numbers(table, "rank", allow_missing=True)
    key = _answers(folder).set_index(["item", "letter"])["condition"].to_dict() if folder else {}
    found: dict[tuple[str, str], Ranking] = {}
    spellings: dict[str, str] = {}
    for line, row in table[ranks.notna()].iterrows():
        item = row["item"]
        condition = spellings.setdefault(row[label].casefold(), row[label])
        if folder:  # In the sheet, an item that looks like a formula has an apostrophe before it.
            condition = key.get((item, condition.upper())) or key.get((item.removeprefix("'"), condition.upper()), "")
        ranking = found.setdefault((row.get("ranker", ""), item), {})
        if not item or not condition:
            raise row_error(table, line, f"there is no answer of item {item!r} with the {label} {row[label]!r}.")
        if condition in ranking:
            raise row_error(
                table, line, f"{row[label]} is ranked twice in {item!r}. For several rankers, add a column ranker."
            )
        ranking[condition] = float(ranks[line])  # type: ignore[call-overload]
    usable = [ranking for ranking in found.values() if len(ranking) > 1]
    if not usable:
        raise InputError(f"{path} has no item with two ranked answers.")
    left = len(table) - sum(map(len, usable))
    return usable, f"From {len(usable)} rankings in {path}. Rows left out as unranked or alone in their item: {left}."


def judged(folder: Path, llm: Backend) -> tuple[list[Ranking], str]:
    """The judge sees one answer at a time, so no answer gains from its place in a list."""
    answers = _answers(folder)
    model = LLMModel(llm=llm, seed=0, temperature=0)
    judge = LLMAgent(model, persona=_JUDGE)
    cases = [_CASE.format_map(row) for row in answers.to_dict("records")]
    merits = model.think_together(_log_odds(judge, case) for case in cases)
    if None in merits:  # Ratings and log-odds cannot be ranked against each other.
        asked = (or_missing(judge.rate(case + _RATING, 1, 10, purpose="judge")) for case in cases)
        merits = [None if isinstance(merit, MissingAnswer) else merit for merit in model.think_together(asked)]
    answers["merit"] = merits
    items = answers.dropna(subset="merit").groupby("item", sort=False)
    usable = [dict(zip(item["condition"], -item["merit"], strict=True)) for _, item in items if len(item) > 1]
    if not usable:
        raise MissingAnswer(f"{llm} gave no usable verdicts.")
    missing = answers["merit"].isna().sum()
    return usable, f"From {len(usable)} model-labelled rankings, by {llm}. Answers with no verdict: {missing}."


async def _log_odds(judge: LLMAgent, case: str) -> float | None:
    scores = await judge.score(case + _VERDICT, ["Yes", "No"], instruct=False, purpose="judge")
    return scores["Yes"] - scores["No"] if scores else None


def _answers(folder: Path) -> pd.DataFrame:
    run = open_run(folder)
    table = (
        run.table("answers").dropna(subset="answer")
        if set(_ANSWERS) <= set(run.own_tables.get("answers", ()))
        else None
    )
    if table is None or table.empty:
        raise InputError(f"{folder} has no answers to rank: no rows in a table 'answers' of {', '.join(_ANSWERS)}.")
    table["item"] = table["item"].astype(str)
    if "run" in table:
        table["item"] = "run " + table["run"].astype(str) + ", " + table["item"]
    mixed = [
        hashlib.sha256(ascii(pair).encode()).hexdigest() for pair in zip(table["item"], table["condition"], strict=True)
    ]
    table = table.assign(first=table["item"].factorize()[0], mixed=mixed).sort_values(["first", "mixed"])
    places = table.groupby("item").cumcount()
    return table.assign(letter=[string.ascii_uppercase[place % 26] * (1 + place // 26) for place in places])
