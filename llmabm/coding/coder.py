"""The LLM as a coder. It is asked with each category in each place of the list, and nothing is drawn at random."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import pandas as pd

from llmabm.agent import Assistant
from llmabm.coding.categories import NONE, checked, joined
from llmabm.coding.texts import text_in
from llmabm.draws import probabilities
from llmabm.errors import MissingAnswer
from llmabm.llm import Backend, Session
from llmabm.model import LLMModel
from llmabm.model.thinking import or_missing, together

TEXTS_A_BATCH = 16
_TIE = 1e-6
Chances = dict[str, float]


class _Coding(LLMModel):
    prompts_file = "prompts.toml"


class _Coder(Assistant):
    model: _Coding

    async def one_code(self, text: str, categories: Mapping[str, str]) -> tuple[str, float] | None:
        prompts, none = self.model.prompts, self.model.prompts("none")
        listed = {name: each for name, each in categories.items() if name != NONE}
        listed[none] = categories.get(NONE) or prompts("none_definition")

        def instructions(order: Sequence[str]) -> str:
            lines = (prompts("category", name=name, definition=listed[name]) for name in order)
            return prompts("one", categories="\n".join(lines))

        chances = await self.balanced(prompts("text", text=text), list(listed), instructions, prompts("one_prefill"))
        best = _clear_best(chances)
        return None if best is None else (NONE if best == none else best, chances[best])

    async def several_codes(self, text: str, categories: Mapping[str, str]) -> tuple[str, float] | None:
        """The probability is that of the least certain of the decisions."""
        names, (yes, _) = [name for name in categories if name != NONE], self._yes_and_no()
        asked = await together(*(self._fits(text, name, categories[name]) for name in names))
        if None in (answers := [_clear_best(chances) for chances in asked]):
            return None
        codes = joined(name for name, answer in zip(names, answers, strict=True) if answer == yes)
        return codes, min(max(chances.values()) for chances in asked)

    async def balanced(
        self, prompt: str, options: list[str], instructions: Callable[[Sequence[str]], str], prefill: str | None
    ) -> Chances:
        """From the mean log-probabilities over the orders. Where there are none, each order has one vote."""
        orders = [options[place:] + options[:place] for place in range(len(options))]
        ways: list[dict[str, Any]] = [
            {"options": order, "persona": instructions(order), "prefill": prefill, "instruct": False, "purpose": "code"}
            for order in orders
        ]
        scored = await together(*(self.score(prompt, **way) for way in ways))
        if all(scored):
            means = [fmean(scores[option] for scores in scored if scores) for option in options]
            return dict(zip(options, probabilities(means), strict=True))
        asked = (self.choose(prompt, sampled=True, **way) for way in ways)
        votes = await together(*map(or_missing, asked))
        if any(isinstance(vote, MissingAnswer) for vote in votes):  # The rest would not be balanced.
            return {}
        return {option: votes.count(option) / len(votes) for option in options}

    async def _fits(self, text: str, name: str, definition: str) -> Chances:
        prompts = self.model.prompts
        category = prompts("category", name=name, definition=definition)

        def instructions(order: Sequence[str]) -> str:
            return prompts("several", category=category, first=order[0], second=order[1])

        question = prompts("several_question", text=prompts("text", text=text))
        return await self.balanced(question, self._yes_and_no(), instructions, None)

    def _yes_and_no(self) -> list[str]:
        return list(self.model.prompts.labels("llmabm_yes", "llmabm_no"))


def code_texts(
    texts: Iterable[object],
    categories: Mapping[str, str],
    llm: str | Backend,
    *,
    several: bool = False,
    prompts: Mapping[str, str] | None = None,
    session: Session | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> pd.DataFrame:
    """Have an LLM code each text. The codes are model-labelled: check them with ``blind_sheet``.

    Args:
        texts: Any texts, such as a table's column. A blank or missing one gets no code.
        categories: Each one's definition, by its name. "none of these" is always on offer too.
        llm: The coder, as a spec or a back end.
        several: Give every category that fits, parted by semicolons. Otherwise give the one that fits best.
        prompts: Replacements for the templates in ``llmabm/coding/prompts.toml``.
        session: Where to keep the calls, and under what budget.
        progress: Called with the share of the texts that is done.

    Returns:
        A row a text, with its ``code`` and the LLM's ``probability`` for that. Both are missing where the LLM gave no
        usable answer, or where two answers tied, as they do if it goes by their order alone.

    Raises:
        InputError: A category is wrong.
        MissingAnswer: No text got a code.

    Example::

        coded = code_texts(table["why"], {"cost": "Mentions a price or a tax."}, "ollama:granite3.3")
    """
    categories, index = checked(categories), texts.index if isinstance(texts, pd.Series) else None
    cells = list(map(text_in, texts))
    distinct = [text for text in dict.fromkeys(cells) if text]
    coder = _Coder(model := _Coding(llm=llm, prompts=prompts, session=session, seed=0))
    code, found = coder.several_codes if several else coder.one_code, dict[str, tuple[str, float] | None]()
    for start in range(0, len(distinct), TEXTS_A_BATCH):
        batch = distinct[start : start + TEXTS_A_BATCH]
        found |= zip(batch, model.think_together(code(text, categories) for text in batch), strict=True)
        progress(len(found) / len(distinct))
    model.release()
    if distinct and not any(found.values()):
        raise MissingAnswer(
            f"{llm} gave no text a code: its replies were no category, or went by the order of the list alone."
        )
    return pd.DataFrame([found.get(text) or (None, None) for text in cells], index, ["code", "probability"])


def _clear_best(chances: Chances) -> str | None:
    best = [option for option, chance in chances.items() if chance >= max(chances.values()) - _TIE]
    return best[0] if len(best) == 1 else None
