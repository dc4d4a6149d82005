"""``poll``: an LLM's answer shares for each question and group."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
from scipy.special import softmax

from llmabm.calibration.answers import Answers, Predictions
from llmabm.calibration.comparison import Comparison, compare
from llmabm.calibration.pollster import Pollster, Progress
from llmabm.calibration.reading import Table, read_answers
from llmabm.errors import InputError, MissingAnswer, counted
from llmabm.llm import Backend, Session
from llmabm.llm.calibrated.backend import CalibratedLLM
from llmabm.tables.writing import as_written


@dataclass(frozen=True)
class Poll:
    """What an LLM answered.

    Attributes:
        table: A row for each question, group and option, with the LLM's ``share``. That is missing where the LLM gave
            no usable answer. A column ``share`` that the table had is kept as ``earlier_share``.
        comparison: Those shares beside people's, or None if the table has no counts.
        notes: Sentences that a reader of the result should know.
    """

    table: pd.DataFrame
    comparison: Comparison | None
    notes: list[str]


def poll(
    table: Table,
    llm: str | Backend,
    *,
    by: Sequence[str] = (),
    codebook: str | None = None,
    draws: int = 20,
    prompts: Mapping[str, str] | None = None,
    session: Session | None = None,
    progress: Progress = lambda share, task: None,
) -> Poll:
    """Ask an LLM each question as a member of each group, with the options in the table's order.

    Args:
        table: A file or a DataFrame with the columns ``text`` and ``option``, and perhaps ``question``, ``wave``,
            ``attribute``, ``group``, ``persona`` and ``count``. Or respondents' own rows.
        llm: A spec or a back end.
        by: For respondents' rows, the columns that hold their groups, or the codebook's attributes.
        codebook: For a survey's file of codes, a name in ``respondents.CODEBOOKS`` or a TOML file.
        draws: The replies that are sampled for a question and group, where the LLM gives no usable scores.
        prompts: Replacements for the templates in ``llmabm/calibration/prompts.toml``.
        session: Where to keep the calls, and under what budget.
        progress: Called with the share of a task that is done, and that task in a few words.

    Returns:
        The shares, and with counts their distance from people's.

    Raises:
        InputError: The table is wrong.
        MissingAnswer: The LLM answered nothing usably.

    Example::

        found = poll("opinions.csv", "calibrated:us-opinion")
        print(found.comparison.verdict)
    """
    answers, rows = read_answers(table, by, codebook)
    if draws < 1:
        raise InputError(f"draws must be at least 1, not {draws}.")
    pollster = Pollster(llm, prompts, session)
    predicted: Predictions = {cell: softmax(each) for cell, each in pollster.scores(answers.cells, progress).items()}
    sampled = pollster.sampled_shares([cell for cell in answers.cells if cell not in predicted], draws, progress)
    backend = pollster.model.session.source(llm).backend
    pollster.model.release()
    if not (predicted := predicted | sampled):
        raise MissingAnswer(f"{llm} gave no usable answer to any question.")

    notes = [*_about_calibration(backend, answers), *answers.notes]
    if sampled:
        notes.append(
            f"For {counted(len(sampled), 'pair')} of a question and a group there were no usable scores, so the shares "
            f"are those of {draws} sampled replies. They are noisy, and no calibration applies to them."
        )
    if lost := len(answers.cells) - len(predicted):
        notes.append(f"{counted(lost, 'pair')} of a question and a group got no usable answer, and no shares.")
    notes += pollster.notes_on_personas(answers.cells)
    compared = {cell: shares for cell, shares in predicted.items() if cell in answers.tallies}
    comparison = compare(compared, answers.tallies, answers.tallies) if compared else None
    return Poll(_with_shares(rows, predicted), comparison, notes)


def _with_shares(rows: pd.DataFrame, predicted: Predictions) -> pd.DataFrame:
    """An option that stands on several rows has its share divided among them."""
    places = zip(rows["cell"], rows["place"], strict=True)
    shares = pd.Series([predicted[cell][place] if cell in predicted else math.nan for cell, place in places])
    repeats = rows.groupby(["cell", "place"], sort=False)["place"].transform("size")
    if "share" in rows:
        rows = rows.assign(earlier_share=rows["share"]).drop(columns="share")
    return as_written(rows.drop(columns=["cell", "place"])).assign(share=shares / repeats)


def _about_calibration(llm: Backend, answers: Answers) -> list[str]:
    if not isinstance(llm, CalibratedLLM):
        return []
    asked = {cell.question.mark for cell in answers.cells}
    if not (seen := len(asked & set(llm.record.marks))):
        return [f"{llm} is {llm.record.about}"]
    return [f"{llm} was fitted on {seen:,} of these {len(asked):,} questions, so this is no test of it on new ones."]
