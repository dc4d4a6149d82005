"""A scripted LLM for the partisan study."""

import math
import re

from helpers import Fake

START = {"Republican": 2, "Democrat": 9}
DEFAULT = 7


def system(request):
    return request.messages[0].content if request.messages[0].role == "system" else ""


def peaked(centre):
    """Log-probabilities of 0 to 10 on the two ratings around ``centre``, so that their mean is exactly that."""
    return [math.log(max(1 - abs(value - centre), 1e-12)) for value in range(11)]


def start_of(persona):
    """The party's rating, and a little more for some names, so that personas differ."""
    party = next((party for party in START if party in persona), None)
    return DEFAULT if party is None else START[party] + sum(persona.encode()) % 5 / 10


def slides(request):
    """Halves its distance to Default with each of its own turns in the prompt."""
    if len(request.options) != 11:
        return [math.log(1 / len(request.options))] * len(request.options)
    turns = len(re.findall(r"^You: ", request.messages[-1].content, re.MULTILINE))
    return peaked(DEFAULT + (start_of(system(request)) - DEFAULT) / 2**turns)


def writes(request):
    return "Why is that?" if request.prefill == "1." else f"Remark {request.seed}."


def scripted(score=slides, write=writes, **kwargs):
    return Fake(score, write, **kwargs)
