"""Predicted shares beside people's: their distance, the baselines', and whether the gaps between groups are right."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from llmabm.calibration import baselines
from llmabm.calibration.answers import Cell, Predictions, Tallies, by_question
from llmabm.errors import counted
from llmabm.intervals import Estimate, as_numbers, jackknife, means, share

CLEAR_GAP = 0.1
CLEAR_IN_ERRORS = 3
"""A gap is clear if it is at least ``CLEAR_GAP``, and this many standard errors."""
FEWEST_QUESTIONS = 5
"""Two groups are compared only if they have a clear gap on this many questions."""

EVEN = "an even guess"
BLIND_TO_QUESTION = "a predictor blind to the question"
BLIND_TO_GROUP = "people's own answers, blind to the group"
SHUFFLED = "itself with shuffled personas"

Distances = Mapping[Cell, float]


class Baseline(NamedTuple):
    """``lead`` is by how much the LLM is nearer to people, on the same questions and groups."""

    distance: Estimate
    lead: Estimate

    @property
    def is_beaten(self) -> bool:
        return self.lead.sign > 0


class Gap(NamedTuple):
    """``right`` is the share of clear gaps with the right direction, and ``size`` their size as a share of people's."""

    groups: str
    questions: int
    right: Estimate
    size: Estimate


@dataclass(frozen=True)
class Comparison:
    """An LLM's predicted shares beside people's. Every interval is a 95% interval over the questions.

    Attributes:
        questions: How many questions were compared.
        distance: The mean total variation from people, over each question and group.
        baselines: For each baseline by name, its ``distance``, the LLM's ``lead`` over it, and ``is_beaten``.
        noise: The distance that a perfect predictor would still have, because people were only sampled.
        gaps: For each two ``groups`` of one attribute, the number of ``questions`` on which people's gap is clear,
            the share of those with the ``right`` direction, and the predicted ``size`` as a share of people's.
    """

    questions: int
    distance: Estimate
    baselines: dict[str, Baseline]
    noise: float
    gaps: list[Gap]

    @property
    def is_useful(self) -> bool:
        """Whether it beats both of the baselines that know nothing of the question."""
        return self.baselines[EVEN].is_beaten and self.baselines[BLIND_TO_QUESTION].is_beaten

    @property
    def verdict(self) -> str:
        """A few sentences, which begin with whatever it does not beat."""
        beaten = [name for name, each in self.baselines.items() if each.is_beaten]
        unbeaten = [name for name in self.baselines if name not in beaten]
        opening = "does not beat" if self.is_useful else "is no better than the baselines: it does not beat"
        sentences = [f"The LLM {opening} {_listed(unbeaten, 'or')}."] if unbeaten else []
        sentences += [f"{'It' if unbeaten else 'The LLM'} beats {_listed(beaten, 'and')}."] if beaten else []
        return (
            f"{' '.join(sentences)} Its distance from people is {self.distance.value:.3f} on "
            f"{counted(self.questions, 'question')}, where an even guess has {self.baselines[EVEN].distance.value:.3f}."
        )

    def as_json(self) -> dict[str, Any]:
        """Its numbers and its verdict, as plain values."""
        rows = [{"baseline": name, **each._asdict(), "beaten": each.is_beaten} for name, each in self.baselines.items()]
        return {
            "verdict": self.verdict,
            "beats_the_baselines": self.is_useful,
            **as_numbers([{"questions": self.questions, "distance": self.distance, "noise": self.noise}])[0],
            "baselines": as_numbers(rows),
            "gaps": as_numbers([each._asdict() for each in self.gaps]),
        }


def compare(predicted: Predictions, tallies: Tallies, known: Tallies) -> Comparison:
    """The predictor that is blind to the question learns from ``known``. Each predicted cell must have a tally."""
    own = distances(predicted, tallies)
    others = {
        EVEN: distances(baselines.even_guess(own), tallies),
        BLIND_TO_QUESTION: distances(baselines.blind_to_the_question(own, known), tallies),
    }
    if shuffled := baselines.shuffled_distances(predicted, tallies):
        others |= {BLIND_TO_GROUP: distances(baselines.blind_to_the_group(own, tallies), tallies), SHUFFLED: shuffled}
    return Comparison(
        questions=len(by_question(predicted)),
        distance=mean_of(own),
        baselines={name: Baseline(mean_of(each), lead_of(own, each)) for name, each in others.items()},
        noise=float(np.mean([baselines.sample_noise(tallies[cell]) for cell in own])),
        gaps=_gaps(predicted, tallies),
    )


def distances(predicted: Predictions, tallies: Tallies) -> dict[Cell, float]:
    return {cell: baselines.distance(shares, tallies[cell].shares) for cell, shares in predicted.items()}


def mean_of(values: Distances) -> Estimate:
    """A question's groups are not independent, and nor are its repeats in other waves."""
    units = [cell.question.mark for cell in values]
    return jackknife(means(list(values.values()), units, list(dict.fromkeys(units))))


def lead_of(own: Distances, other: Distances) -> Estimate:
    """By how much ``own`` is nearer, on the cells that both have. Rounding error is no lead."""
    return mean_of({cell: round(other[cell] - own[cell], 9) for cell in own if cell in other})


def _gaps(predicted: Predictions, tallies: Tallies) -> list[Gap]:
    """Each question counts once for two groups, by the option on which people's shares differ most."""
    found: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for cells in by_question(predicted).values():
        for one, other in itertools.combinations(sorted(cells), 2):
            if one.attribute == other.attribute:
                gaps = tallies[one].shares - tallies[other].shares
                place = int(np.abs(gaps).argmax())
                variances = (shares * (1 - shares) / people for shares, people in (tallies[one], tallies[other]))
                if abs(gaps[place]) >= max(CLEAR_GAP, CLEAR_IN_ERRORS * np.sqrt(np.sum(list(variances), 0)[place])):
                    guess = (predicted[one] - predicted[other])[place] * np.sign(gaps[place])
                    found[f"{one.group} and {other.group}"].append((round(guess, 9), abs(gaps[place])))
    most_first = sorted(found.items(), key=lambda item: -len(item[1]))
    return [_gap(groups, *np.transpose(pairs)) for groups, pairs in most_first if len(pairs) >= FEWEST_QUESTIONS]


def _gap(groups: str, guessed: Any, real: Any) -> Gap:
    """Where no difference is predicted, every second gap counts as right, as it would for a coin."""
    units = range(len(real))
    is_right = np.where(guessed == 0, np.cumsum(guessed == 0) % 2 == 0, guessed > 0)
    size = jackknife(means(guessed, units, units) / means(real, units, units))
    return Gap(groups, len(real), share(is_right), size)


def _listed(names: list[str], last: str) -> str:
    return names[0] if len(names) == 1 else f"{'; '.join(names[:-1])}; {last} {names[-1]}"
