"""Predictions that need no LLM, or that waste part of what it knows. A useful LLM beats them."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from scipy import stats

from llmabm.calibration.answers import Cell, Predictions, Shares, Tallies, Tally, by_question


def distance(one: Shares, other: Shares) -> float:
    """Total variation: the share of answers that would have to change for the two to agree.

    >>> distance(np.array([0.5, 0.5]), np.array([0.75, 0.25]))
    0.25
    """
    return float(np.abs(one - other).sum() / 2)


def even_guess(cells: Iterable[Cell]) -> Predictions:
    return {cell: np.full(size := len(cell.question.options), 1 / size) for cell in cells}


def blind_to_the_question(cells: Iterable[Cell], known: Tallies) -> Predictions:
    """The mean share of each place in the list, over the other ``known`` questions that have as many options."""
    of_size: defaultdict[int, list[Shares]] = defaultdict(list)
    of_question: defaultdict[tuple[str, int], list[Shares]] = defaultdict(list)
    for cell, (shares, _) in known.items():
        of_size[len(shares)].append(shares)
        of_question[cell.question.mark, len(shares)].append(shares)
    sums = {size: np.sum(each, axis=0) for size, each in of_size.items()}
    found = even_guess(cells)
    for cell, even in found.items():
        own = of_question[cell.question.mark, len(even)]
        if others := len(of_size[len(even)]) - len(own):
            found[cell] = (sums[len(even)] - np.sum(own, axis=0)) / others
    return found


def blind_to_the_group(cells: Iterable[Cell], tallies: Tallies) -> Predictions:
    """People's own answers to the question, as the mean of all its groups. It has seen what it predicts."""
    means = {
        each: np.mean([tallies[cell].shares for cell in own], axis=0) for each, own in by_question(tallies).items()
    }
    return {cell: means[cell.question] for cell in cells}


def shuffled_distances(predicted: Predictions, tallies: Tallies) -> dict[Cell, float]:
    """Each group's mean distance from what was predicted for the other groups of its attribute, where there are any."""
    found = {}
    for cells in by_question(predicted).values():
        for cell in cells:
            if others := [each for each in cells if each != cell and each.attribute == cell.attribute]:
                found[cell] = float(np.mean([distance(predicted[each], tallies[cell].shares) for each in others]))
    return found


def sample_noise(tally: Tally) -> float:
    """How far a sample of this size is expected to lie from the truth, by de Moivre's mean absolute deviation.

    >>> sample_noise(Tally(np.array([0.5, 0.5]), 2))
    0.25
    """
    people = max(1, round(tally.people))
    above = np.floor(people * tally.shares) + 1
    return round(float((above * (1 - tally.shares) * stats.binom.pmf(above, people, tally.shares)).sum() / people), 12)
