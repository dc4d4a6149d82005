"""An editor prepares a text once, however many read it."""

import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from llmabm.agent import Assistant
from llmabm.cognition.wording import tidy
from llmabm.errors import InputError, MissingAnswer, unknown
from llmabm.interventions.checks import fault_of_remark, fault_of_rewrite
from llmabm.interventions.swap import Swap
from llmabm.llm import Backend
from llmabm.llm.parse import declines
from llmabm.model import LLMModel
from llmabm.prompts import Prompts, read_toml

PROMPTS = Path(__file__).with_name("prompts.toml")
"""List it in a model's ``prompts_file`` to have these prompts recorded with a run, and open to overrides."""
CRITIQUE_TOKENS = 60

Intervention = Literal["none", "facts", "devils_advocate", "counterfactual"]
"""What an ``Editor`` does to a text."""


class Editor(Assistant):
    """An assistant that prepares texts for their readers.

    It writes at temperature 0, so the same text is never paid for twice.

    Args:
        model: The model whose session and prompts it uses.
        intervention: "facts" replaces a text with a neutral account, "devils_advocate" adds a critique,
            "counterfactual" applies ``swap``, and "none" changes nothing.
        swap: The names to exchange. Only the counterfactual uses it.
        llm: The spec or back end that writes. By default, the model's.
        check: Reject an edit that echoes its instructions, and a rewrite that adds a number or drops the subject.
            With False, such edits reach their readers.
        subject: For that check, the names of what the texts are about, such as ``["China", "Chinese"]``.

    Attributes:
        rejected: For each text whose edit was rejected, the fault and the edit.

    Raises:
        InputError: The intervention is unknown, or is the counterfactual and has no swap.

    Example::

        editor = Editor(self, "facts", subject=["Leeds"])
        edited = self.think_together(or_missing(editor.edit(text)) for text in texts)
    """

    def __init__(
        self,
        model: LLMModel,
        intervention: Intervention,
        swap: Swap | None = None,
        llm: str | Backend | None = None,
        *,
        check: bool = True,
        subject: str | Sequence[str] = (),
    ) -> None:
        if intervention not in typing.get_args(Intervention):
            raise unknown("intervention", intervention, typing.get_args(Intervention))
        if intervention == "counterfactual" and swap is None:
            raise InputError("The counterfactual needs a swap.")
        super().__init__(model, llm=llm)
        self.intervention = intervention
        self.rejected: dict[str, tuple[str, str]] = {}
        self._check, self._subject = check, [subject] if isinstance(subject, str) else list(subject)
        self._swap = swap if intervention == "counterfactual" else None
        self._prompts = Prompts(read_toml(PROMPTS) | model.prompts.templates)

    async def edit(self, text: str) -> str:
        """Apply the intervention to one text. Only "facts" and "devils_advocate" ask the LLM.

        Args:
            text: The original, such as a news item.

        Returns:
            What readers get in its place.

        Raises:
            MissingAnswer: The LLM writes nothing usable, or declines, or the check rejects its edit.
        """
        if self.intervention == "facts":
            rewrite = tidy(await self._draft("facts", text, 20 + len(text) // 3))
            self._reject_if(fault_of_rewrite(rewrite, text, self._instructions("facts"), self._subject), text, rewrite)
            return rewrite
        if self.intervention == "devils_advocate":
            critique = tidy(await self._draft("critique", text, CRITIQUE_TOKENS), self._prefill("critique"))
            self._reject_if(fault_of_remark(critique, text, self._instructions("critique")), text, critique)
            return self._prompts("editor_with_critique", text=text, critique=critique)
        return self.rename(text)

    def rename(self, text: str) -> str:
        """The swap alone, such as for a question about an edited text. Other interventions change nothing."""
        return self._swap(text) if self._swap else text

    async def _draft(self, job: str, text: str, room: int) -> str:
        prompt, prefill = self._prompts(f"editor_{job}", text=text), self._prefill(job)
        return await self.say(prompt, max_tokens=room, allow_cut=True, prefill=prefill, check=_usable, purpose=job)

    def _reject_if(self, fault: str | None, text: str, edit: str) -> None:
        """There is no second try, since at temperature 0 it would be the same."""
        if self._check and fault:
            self.rejected[text] = fault, edit
            raise MissingAnswer(f"The edit {edit[:80]!r} was rejected: it {fault}.")

    def _instructions(self, job: str) -> str:
        return self._prompts(f"editor_{job}", text="")

    def _prefill(self, job: str) -> str:
        return self._prompts(f"editor_{job}_prefill")


def _usable(reply: str) -> bool:
    return bool(tidy(reply)) and not declines(reply)
