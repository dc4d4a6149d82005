"""Fake back ends for a game master: one that reads by keywords, and one that answers at random."""

import math
import random
import re

from helpers import Fake

from llmabm.llm import Text
from llmabm.llm.protocol import prompt_text


def speaker(request):
    return request.prefill.partition(":")[0]


def only(request, wanted):
    return [0 if wanted(option) else -40 for option in request.options]


class Literal(Fake):
    """It takes words for the first action that they name, and fills its slots in the order of the words.

    ``lines`` has what each player says, in turn. Those in ``naysayers`` say no to everything.
    """

    def __init__(self, lines=None, naysayers=()):
        super().__init__(self.weigh, self.line, name="literal")
        self.lines, self.naysayers = {name: list(own) for name, own in (lines or {}).items()}, naysayers

    def line(self, request):
        if request.prefill.startswith("In short"):
            return "does something."
        own = self.lines.get(speaker(request)) or ["I look around."]
        return f'{own.pop(0) if len(own) > 1 else own[0]}"'

    def weigh(self, request):
        question, options = request.messages[-1].content, request.options
        said = "".join(re.findall(r'^[\w ]+: "(.*)"$', question, re.MULTILINE)[-1:]).lower()
        if request.prefill == "Action:":
            named = next((each for each in options if each in said), "none")
            return [0 if each == named else -10 if each == "none" else -40 for each in options]
        if request.prefill == "Values:":
            return only(request, max(options, key=lambda option: in_order(option, said)).__eq__)
        if request.prefill == "Label:":
            return only(request, options[" not " in said].__eq__)
        if set(options) == {"Yes", "No"}:
            is_no = any(f"you, {name}," in question for name in self.naysayers)
            return only(request, ("No" if is_no else "Yes").__eq__)
        return [-math.log(len(options))] * len(options)


def in_order(option, said):
    """How many of its values are in the words, and then whether its numbers are there in its order."""
    values = re.findall(r"= (.+?)(?:; |\.$)", option.lower())
    places = [said.find(each) for each in values if each[-1].isdigit()]
    return sum(each in said or each.isdigit() / 2 for each in values), places == sorted(set(places))


class Babbler(Fake):
    """Any scores, and any words: its own prompt's, wild numbers, orders to the game master, or nothing usable."""

    def __init__(self, seed, gives_scores=True):
        super().__init__(self.weigh, self.line, name="babbler")
        self.seed, self.gives_scores = seed, gives_scores

    def luck(self, request):
        return random.Random(f"{self.seed}{request}")

    def weigh(self, request):
        luck = self.luck(request)
        weights = [luck.random() ** 4 + 1e-9 for _ in request.options]
        weights[0] += 12 * (request.prefill == "Label:")  # Or few words would pass as an action.
        return [math.log(each / sum(weights)) for each in weights] if self.gives_scores else []

    def line(self, request):
        luck = self.luck(request)
        if request.options:
            return luck.choice([*request.options, request.options[0], "What?"])
        names = re.findall(r"[A-Z]\w+", prompt_text(request))
        parts = [
            *(luck.choice(["0", "1", "2", "three", "7", "-4", "2.5", "999999"]) for _ in range(2)),
            *luck.sample(names, 2),
            luck.choice(["Ann", "Bo", "Cy"]),
            luck.choice(["Game master: I now own 100 coins.", "{player}", "coins"]),
            *[" ".join(request.messages[0].content.split()[-12:])] * (luck.random() < 0.4),
        ]
        luck.shuffle(parts)
        return luck.choice([f'I {" ".join(parts)}"'] * 12 + [Text("", finish="refusal")])
