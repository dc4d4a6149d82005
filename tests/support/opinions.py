"""A made-up opinion poll, and back ends that know its answers. All its words are model-written."""

import math
import random
import re
from pathlib import Path

import pandas as pd

from llmabm.llm import Backend, Scores, Text

OPTIONS = [("Yes", "No"), ("Often", "Rarely", "None"), ("Agree strongly", "Agree", "Disagree", "Disagree strongly")]
GROUPS = {"party": ["Blue", "Green", "Red"], "age": ["Young", "Old"]}
PEOPLE = 2000


def true_shares(number, group):
    """Each option has an appeal to everyone, and a smaller one to this group."""
    options = OPTIONS[number % 3]
    weights = [
        math.exp(
            random.Random(f"{number} {each}").gauss(0, 0.9) + random.Random(f"{number} {each} {group}").gauss(0, 0.5)
        )
        for each in options
    ]
    return {option: weight / sum(weights) for option, weight in zip(options, weights, strict=True)}


def counts(numbers=range(40), groups=GROUPS):
    return pd.DataFrame(
        [f"Q{number}", f"W{number % 5}", f"What of matter {number}?", attribute, group, option, round(PEOPLE * share)]
        for number in numbers
        for attribute, own in groups.items()
        for group in own
        for option, share in true_shares(number, group).items()
    ).set_axis(["question", "wave", "text", "attribute", "group", "option", "count"], axis=1)


def saved(name="opinions.csv", *arguments):
    counts(*arguments).to_csv(name, index=False)
    return name


def normalised(weights):
    return Scores(tuple(math.log(each / sum(weights)) for each in weights))


class Truthful(Backend):
    def weights(self, shares, request):
        return shares

    def score(self, requests):
        return [normalised(self.weights(self.shares(request), request)) for request in requests]

    def generate(self, requests):
        return [Text(f"Free text {request.seed}") for request in requests]

    def shares(self, request):
        number = int(re.search(r"matter (\d+)", request.messages[-1].content)[1])
        shares = true_shares(number, request.messages[0].content.removesuffix(".").split()[-1])
        return [shares[option] for option in request.options]


class Planted(Truthful):
    """Three times too sure, and with four times the odds for whichever option the prompt lists first."""

    def weights(self, shares, request):
        first = re.search(r"one of: ([\w ]+)", request.messages[-1].content)[1]
        return [share**3 * (4 if option == first else 1) for option, share in zip(request.options, shares, strict=True)]


class Habitual(Truthful):
    """Three times too sure, and a quarter of the time it gives the first option whatever it is."""

    def weights(self, shares, request):
        total = sum(share**3 for share in shares)
        return [0.75 * share**3 / total + 0.25 * (place == 0) for place, share in enumerate(shares)]


class Noise(Truthful):
    def weights(self, shares, request):
        return [math.exp(random.Random(f"{request} {option}").gauss(0, 2)) for option in request.options]


class BlindToGroups(Truthful):
    def shares(self, request):
        number = int(re.search(r"matter (\d+)", request.messages[-1].content)[1])
        each = [true_shares(number, group) for own in GROUPS.values() for group in own]
        return [sum(shares[option] for shares in each) for option in request.options]


class Writer(Truthful):
    """It gives no scores."""

    scores = False

    def generate(self, requests):
        return [Text(random.Random(each.seed).choices(each.options, self.shares(each))[0]) for each in requests]


def spec(name):
    return f"{Path(__file__)}:{name}"
