"""Catching questions whose answers follow the first option's place in the list, and not what it says.

Where the first option mostly wins, the log alone cannot tell why. So a few of those questions are asked again with
their options reversed. The replies are stored and booked like any others, and no agent sees them.
"""

import dataclasses
import itertools
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple

from llmabm import LLMABMError
from llmabm.agent.questions import Line, listing
from llmabm.draws import probabilities
from llmabm.llm import Message, Scores, Session, Text, parse, reasoning
from llmabm.llm.encoding import decode, decode_request
from llmabm.llm.protocol import Prompted, Reply
from llmabm.llm.source import USABLE, Call
from llmabm.llm.store import CallStore
from llmabm.prompts import Prompts

MOSTLY = 0.7
FEWEST_ANSWERS, MOST_ASKED_AGAIN, MOST_KINDS = 5, 8, 5
_STRETCHES, _CALLS_A_STRETCH = 20, 100

Answers = list[tuple[Prompted, float]]
"""Each question, with the chance of its first option."""


class _Listed(NamedTuple):
    """A question that lists its options. A balanced one is put in several orders, which share an ``asking``."""

    llm: str
    purpose: str
    asking: tuple[Any, ...]
    question: Prompted
    chance: float


def first_option_leans(session: Session, prompts: Prompts) -> list[dict[str, Any]]:
    """For the manifest. ``reversed`` is the chance of the last option when it comes first, or None if not known."""
    line = listing(prompts)
    leaning = {kind: own for kind, own in _answers_by_kind(session.store, line).items() if _mean(own) >= MOSTLY}
    found = []
    for (llm, purpose, options), answers in itertools.islice(leaning.items(), MOST_KINDS):
        distinct = list(dict(answers))
        again = distinct[:: -(-len(distinct) // MOST_ASKED_AGAIN)]
        after = _chance_of_first_in(session, llm, purpose, [_reversed(question, line) for question in again])
        if after is None or (after > 0.5 and fmean([after, _mean(answers)]) >= MOSTLY):
            lean = {"llm": llm, "purpose": purpose, "options": list(options), "as_listed": _mean(answers)}
            found.append(lean | {"reversed": after, "asked_again": len(again)})
    return found


def _answers_by_kind(store: CallStore, line: Line) -> dict[tuple[str, str, tuple[str, ...]], Answers]:
    """By LLM, purpose and options. Questions whose options are seldom the same count as one kind."""
    answered = list(_listed_questions(store, line))
    orders = Counter(asking for asking, _ in {(each.asking, each.question.options) for each in answered})
    answered = [each for each in answered if orders[each.asking] == 1]
    uses = Counter(frozenset(each.question.options) for each in answered)
    kinds: defaultdict[tuple[str, str, tuple[str, ...]], Answers] = defaultdict(list)
    for llm, purpose, _, question, chance in answered:
        options = tuple(sorted(question.options)) if uses[frozenset(question.options)] >= FEWEST_ANSWERS else ()
        kinds[llm, purpose, options].append((question, chance))
    return {kind: answers for kind, answers in kinds.items() if len(answers) >= FEWEST_ANSWERS}


def _listed_questions(store: CallStore, line: Line) -> Iterator[_Listed]:
    """From stretches that are spread over the log, which may have millions of calls."""
    length = store.log_length()
    for skip in range(0, length, max(_CALLS_A_STRETCH, length // _STRETCHES)):
        stretch = itertools.islice(store.encoded_calls(examples=False, skip=skip), _CALLS_A_STRETCH)
        for run, step, agent, purpose, llm, outcome, kind, request, reply in stretch:
            question = decode_request(kind, request)
            if outcome in USABLE and isinstance(question, Prompted) and len(options := question.options) > 1:
                is_listed = question.messages[-1].content.endswith(line(options))
                if is_listed and (chance := _chance_of_first(question, decode(kind, reply))) is not None:
                    yield _Listed(llm, purpose, (run, step, agent, purpose, frozenset(options)), question, chance)


def _reversed(question: Prompted, line: Line) -> Prompted:
    *before, (role, text) = question.messages
    options = question.options[::-1]
    last = Message(role, text.removesuffix(line(question.options)) + line(options))
    return dataclasses.replace(question, messages=(*before, last), options=options)


def _chance_of_first_in(session: Session, llm: str, purpose: str, questions: list[Prompted]) -> float | None:
    try:
        calls = [Call(session.source(llm), question, sys.maxsize, 0, purpose) for question in questions]
        session.answer(calls)
    except LLMABMError:  # Such as a cap. The runs themselves are whole.
        return None
    chances = [_chance_of_first(question, call.reply) for question, call in zip(questions, calls, strict=True)]
    return fmean(known) if (known := [each for each in chances if each is not None]) else None


def _chance_of_first(question: Prompted, reply: Reply) -> float | None:
    if isinstance(reply, Text):
        text = reasoning.separate(reply.text).answer
        picked = parse.read_option(text, question.options, question.prefill)
        return None if picked is None else float(picked == 0)
    return probabilities(reply.logprobs, 1.0, 1.0)[0] if isinstance(reply, Scores) and reply.logprobs else None


def _mean(answers: Answers) -> float:
    return fmean(chance for _, chance in answers)
