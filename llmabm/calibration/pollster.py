"""Putting a question to an LLM as a member of a group, in the words that an agent's ``choose`` would use."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import cast

import numpy as np

from llmabm.agent import Assistant
from llmabm.calibration.answers import Cell, Shares
from llmabm.errors import MissingAnswer
from llmabm.llm import Backend, Message, ScoreRequest, Scores, Session
from llmabm.llm.calibrated.correction import Array
from llmabm.llm.calibrated.listing import Lettered, Wording
from llmabm.llm.source import Call
from llmabm.model import LLMModel
from llmabm.model.thinking import or_missing, together

CELLS_A_BATCH = 48
Progress = Callable[[float, str], None]
"""Called with the share of the present task that is done, and the task in a few words."""


class _Polling(LLMModel):
    prompts_file = "prompts.toml"


class Pollster(Assistant):
    model: LLMModel

    def __init__(self, llm: str | Backend, prompts: Mapping[str, str] | None, session: Session | None) -> None:
        super().__init__(_Polling(llm=llm, prompts=prompts, session=session, seed=0), temperature=1)

    @property
    def wording(self) -> Wording:
        return Wording(**{name: self.model.prompts.template(name) for name in Wording.model_fields})

    def persona_of(self, cell: Cell) -> str:
        if cell.persona or not cell.group:
            return cell.persona
        if not cell.attribute:
            return self.model.prompts("persona_with_no_attribute", group=cell.group)
        return self.model.prompts("persona", attribute=cell.attribute_in_words, group=cell.group)

    def notes_on_personas(self, cells: Sequence[Cell]) -> list[str]:
        """One for each attribute, since a column's name may make a poor sentence."""
        last = {cell.attribute: cell for cell in cells if cell.group and not cell.persona}
        return [f"The personas were like these: {' '.join(map(self.persona_of, last.values()))}"] if last else []

    def scores(self, cells: Sequence[Cell], progress: Progress) -> dict[Cell, Array]:
        """Log-probabilities, for the cells in which the options hold enough of the LLM's probability."""
        found: dict[Cell, dict[str, float] | None] = {}
        for batch in in_batches(cells, CELLS_A_BATCH, progress, "asking the LLM"):
            asked = (
                self.score(cell.question.text, cell.question.options, persona=self.persona_of(cell), purpose="poll")
                for cell in batch
            )
            found |= dict(zip(batch, self.model.think_together(asked), strict=True))
        return {cell: np.array(list(scores.values())) for cell, scores in found.items() if scores}

    def lettered(self, cell: Cell) -> Lettered:
        question = (Message("user", cell.question.text),)
        return Lettered(question, cell.question.options, self.persona_of(cell), self.wording)

    def stored_scores(self, llm: Backend, requests: Sequence[ScoreRequest]) -> list[Array]:
        """For requests that are already worded, with no floor on their mass."""
        session = self.model.session
        calls = [Call(session.source(llm), request, 0, self.unique_id, "calibrate") for request in requests]
        session.answer(calls)
        return [np.array(cast(Scores, call.reply).logprobs) for call in calls]

    def sampled_shares(self, cells: Sequence[Cell], draws: int, progress: Progress) -> dict[Cell, Shares]:
        """From written replies, for the cells in which at least half of them could be read."""
        found: dict[Cell, Array] = {}
        for batch in in_batches(cells, max(1, CELLS_A_BATCH // draws), progress, "sampling replies"):
            found |= dict(
                zip(batch, self.model.think_together(self._counts(cell, draws) for cell in batch), strict=True)
            )
        return {cell: counts / counts.sum() for cell, counts in found.items() if counts.sum() >= draws / 2}

    async def _counts(self, cell: Cell, draws: int) -> Array:
        _, _, text, options = cell.question
        asked = (self.choose(text, options, persona=self.persona_of(cell), purpose="poll") for _ in range(draws))
        answers = [each for each in await together(*map(or_missing, asked)) if not isinstance(each, MissingAnswer)]
        return np.array([answers.count(option) for option in options], dtype=float)


def in_batches(cells: Sequence[Cell], size: int, progress: Progress, task: str) -> Iterator[Sequence[Cell]]:
    for start in range(0, len(cells), size):
        yield (batch := cells[start : start + size])
        progress((start + len(batch)) / len(cells), task)
