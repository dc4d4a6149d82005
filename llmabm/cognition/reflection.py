"""Reflection: recent memories give questions, and each question gives insights that cite their evidence."""

import re
from datetime import datetime

from llmabm.agent.asking import CutOff
from llmabm.cognition.memory import Memory
from llmabm.cognition.mind import Mind
from llmabm.cognition.quotation import QUESTION_MARKS
from llmabm.cognition.wording import items, whole_sentences, within
from llmabm.errors import InputError
from llmabm.model.thinking import must_be_awaited, together

RECENT = 100
_CITATION = re.compile(r"\s*[(\[](?:[a-z]+:? )*(\d+(?:(?:,| and) ?(?:[a-z]+ )*\d+)*)[)\]]", re.IGNORECASE)


@must_be_awaited("agent.model")
async def reflect(mind: Mind, now: datetime, *, questions: int = 3, insights: int = 5, about: str = "") -> list[Memory]:
    """Draw insights from recent memories, and store them. Call it when ``mind.unreflected`` is high.

    The questions come from the most important of the last 100 memories, plans aside, that fit twice the mind's
    budget. An insight's evidence is what it cites, or everything that it was shown if it cites nothing.

    Args:
        mind: Its ``unreflected`` goes back to 0, and what has no usable answer joins its ``failures``.
        now: The time of the reflection, on the model's clock.
        questions: The most questions for the LLM to raise. The paper has 3.
        insights: The most insights from each question. The paper has 5.
        about: A question of your own, such as "What kind of person is Tom?" With one, ``questions`` may be 0.

    Returns:
        Up to ``insights`` new memories of the kind "reflection" for each question. With amnesia, none.

    Raises:
        InputError: There would be no question, or ``insights`` is below 1.
    """
    if questions < (not about) or insights < 1:
        raise InputError(f"Reflection needs at least one question and one insight, not {questions} and {insights}.")
    mind.unreflected = 0
    recent = [memory for memory in mind.memories.held() if memory.kind != "plan"][-RECENT:]
    if mind.amnesia or not recent:
        return []
    asked = [about] * bool(about) + (await _raise_questions(mind, recent, now, questions) if questions else [])
    found = await together(*(_insights(mind, question, now, insights) for question in asked))
    distinct = {text: evidence for group in found for text, evidence in group}
    return await together(
        *(mind.remember(text, now, kind="reflection", source="self", evidence=why) for text, why in distinct.items())
    )


async def _raise_questions(mind: Mind, recent: list[Memory], now: datetime, count: int) -> list[str]:
    shown = within(sorted(recent, key=lambda memory: (-(memory.importance or 1), -memory.id)), 2 * mind.tokens)
    with mind.attempt("reflection", now):
        reply = await mind.agent.say(
            mind.prompts("mind_questions", memories=mind.show(shown, now), count=count),
            max_tokens=20 * count,
            stop=f"\n{count + 1}.",
            allow_cut=True,
            prefill="1.",
            check=_questions,
            purpose="reflect",
        )
        return list(dict.fromkeys(_questions(reply)))[:count]
    return []


async def _insights(mind: Mind, question: str, now: datetime, count: int) -> list[tuple[str, list[Memory]]]:
    shown = await mind.recall(question, now, without=["plan"])
    with mind.attempt("reflection", now):
        memories = mind.show(shown, now, numbered=True)
        reply = await mind.agent.say(
            mind.prompts("mind_insights", memories=memories, question=question, count=count),
            max_tokens=20 + 25 * count,
            stop="\n" if count == 1 else "\n\n",
            allow_cut=True,
            prefill=mind._words("llmabm_insight_prefill"),
            check=lambda text: _read_insights(text, shown),
            purpose="reflect",
        )
        return _read_insights(reply, shown)[:count]
    return []


def _questions(reply: str) -> list[str]:
    return [question[0] for item in items(reply) if (question := re.match(rf".*?[{QUESTION_MARKS}]", item))]


def _read_insights(reply: str, shown: list[Memory]) -> list[tuple[str, list[Memory]]]:
    """Only the last line of a reply that was cut off can be unfinished. A line that ends in a colon is a heading."""
    found, lines = [], reply.splitlines()
    for place, line in enumerate(lines, 1):
        numbers = {int(number) for cited in _CITATION.findall(line) for number in re.findall(r"\d{1,9}", cited)}
        text = re.sub(r"^\s*(\d+[.)]|[-*]) ", "", _CITATION.sub("", line)).strip()
        ends_citing = numbers and line.rstrip().endswith((")", "]"))
        if isinstance(reply, CutOff) and place == len(lines) and not ends_citing:
            text = whole_sentences(text)
        if any(map(str.isalpha, text)) and not text.rstrip("*").endswith((":", "\uff1a")):
            cited = [memory for number, memory in enumerate(shown, 1) if number in numbers]
            found.append((text[0].upper() + text[1:], cited or shown))
    return found
