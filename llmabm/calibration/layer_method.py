"""Fitting the layer: ridge regressions on the hidden states, and then weights that join them with the scores."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from llmabm.calibration.answers import Cell, Predictions, Question, Tallies, by_question
from llmabm.calibration.methods import softmax_weights
from llmabm.calibration.pollster import Pollster, Progress, in_batches
from llmabm.calibration.splits import Split, one_attribute_each
from llmabm.files import write_whole
from llmabm.llm import LocalLLM, ScoreRequest
from llmabm.llm.calibrated import layer
from llmabm.llm.calibrated.correction import Array
from llmabm.llm.calibrated.layer import Layer, Reading
from llmabm.llm.calibrated.listing import MOST_LETTERED, can_be_lettered
from llmabm.llm.calibrated.record import PROBES, digest_of
from llmabm.llm.encoding import call_key

STATES = "states"
CELLS_A_BATCH = 27
RIDGE = 2.0
"""The penalty, where the states are scaled to a mean square length of 1."""
FLOOR = 0.05
"""It is added to a share before its logarithm is taken, so that the rarest options do not rule the fit."""


class LayerMethod:
    def __init__(
        self, pollster: Pollster, llm: LocalLLM, split: Split, seed: int, out: Path, progress: Progress
    ) -> None:
        self._pollster, self._llm, self._split, self._out, self._progress = pollster, llm, split, out, progress
        self._tallies = in_words(split.fitting)
        self._groups = _groups_in(self._tallies)
        self._readings = self._read(one_attribute_each(self._tallies, seed))
        self._test_readings: dict[Cell, Reading] = {}

    def cross_validated(self) -> Predictions:
        split, found = self._split, Predictions()
        terms = self._terms_out_of_fold(self._readings, self._tallies, split.fold_of)
        for fold in {split.fold_of[cell.question] for cell in terms}:
            others = split.outside(fold, list(terms))
            weights = _weights({cell: terms[cell] for cell in others}, self._tallies)
            found |= {cell: softmax(terms[cell] @ weights) for cell in split.inside(fold, list(terms))}
        return found

    def tested(self) -> Predictions:
        self._test_readings = self._read(list(in_words(self._split.test)))
        fitted = self._fitted({})
        return {cell: softmax(fitted.logits(reading)) for cell, reading in self._test_readings.items()}

    def saved(self, also: Tallies) -> dict[str, Any]:
        fitted = self._fitted(in_words(also))
        np.save(content := io.BytesIO(), fitted.probes.astype(np.float32))
        write_whole(path := self._out / PROBES, content.getvalue())
        return {"groups": self._groups, "weights": fitted.weights.tolist(), "weights_digest": digest_of(path)}

    def _fitted(self, also: Tallies) -> Layer:
        """The weights are fitted on probes that did not see the question, or they would trust the probes too far."""
        tallies = {**self._tallies, **also}
        readings = self._readings | {cell: self._test_readings[cell] for cell in also}
        fold_of = self._split.fold_of | {cell.question: -1 for cell in also}
        weights = _weights(self._terms_out_of_fold(readings, tallies, fold_of), tallies)
        return Layer(_probes(_states_in(readings), tallies, self._groups), weights)

    def _terms_out_of_fold(
        self, readings: dict[Cell, Reading], tallies: Tallies, fold_of: dict[Question, int]
    ) -> dict[Cell, Array]:
        states, terms = _states_in(readings), dict[Cell, Array]()
        for fold in sorted({fold_of[question] for question in states}):
            probes = _probes(
                {each: own for each, own in states.items() if fold_of[each] != fold}, tallies, self._groups
            )
            terms |= {
                cell: layer.terms(each, probes) for cell, each in readings.items() if fold_of[cell.question] == fold
            }
        return terms

    def _read(self, cells: list[Cell]) -> dict[Cell, Reading]:
        found: dict[Cell, Reading] = {}
        for batch in in_batches(cells, CELLS_A_BATCH, self._progress, "reading the LLM's hidden states"):
            questions = [self._pollster.lettered(cell) for cell in batch]
            readings = layer.read(questions, self._groups, self._kept_scores, self._kept_states)
            found |= zip(batch, readings, strict=True)
        return found

    def _kept_scores(self, requests: Sequence[ScoreRequest]) -> list[Array]:
        return self._pollster.stored_scores(self._llm, requests)

    def _kept_states(self, requests: Sequence[ScoreRequest]) -> list[Array]:
        """A file for each question, so that the work resumes."""
        (folder := self._out / STATES).mkdir(exist_ok=True)
        identity = self._llm.identity() | {"depth": layer.DEPTH}
        paths = {request: folder / f"{call_key(identity, request)[:32]}.npy" for request in requests}
        new = [request for request, path in paths.items() if not path.exists()]
        for request, states in zip(new, self._llm._states(new, layer.DEPTH) if new else [], strict=True):
            np.save(content := io.BytesIO(), states.astype(np.float32))
            write_whole(paths[request], content.getvalue())
        loaded = {request: np.load(path).astype(float) for request, path in paths.items()}
        return [loaded[request] for request in requests]


def in_words(tallies: Tallies) -> Tallies:
    return {cell: tally for cell, tally in tallies.items() if can_be_lettered(cell.question.options)}


def _weights(terms: dict[Cell, Array], tallies: Tallies) -> Array:
    """Only a place in the list may count against an option.

    Where there is nothing to learn, a probe that left a fold out runs against that fold. A weight below 0 would
    profit from that in choosing, and then be wrong on every new question.
    """
    least = [-np.inf if term in ("first", "second", "last") else 0 for term in layer.TERMS]
    return softmax_weights(list(terms.values()), [tallies[cell].shares for cell in terms], least)


def _groups_in(tallies: Tallies) -> dict[str, list[str]]:
    """An attribute with more groups than can be lettered gets no probes, and acts through the scores alone."""
    found: dict[str, set[str]] = {}
    for cell in tallies:
        found.setdefault(_attribute(cell), set()).add(cell.group)
    return {name: sorted(own - {""}) for name, own in sorted(found.items()) if 1 < len(own - {""}) < MOST_LETTERED}


def _attribute(cell: Cell) -> str:
    return cell.attribute_in_words or "group"


def _states_in(readings: dict[Cell, Reading]) -> dict[Question, Array]:
    return {cell.question: reading.states for cell, reading in readings.items()}


def _probes(states: dict[Question, Array], tallies: Tallies, groups: layer.Groups) -> Array:
    """The first predicts everyone's log-shares, and each of the others how one group's differ from those."""
    everyone, differences = {}, dict[tuple[str, str], dict[Question, Array]]()
    for question, cells in by_question(tallies).items():
        if question in states:
            shares, people = zip(*(tallies[cell] for cell in cells), strict=True)
            everyone[question] = np.log(np.average(shares, axis=0, weights=people) + FLOOR)
            for cell, own in zip(cells, shares, strict=True):
                key = _attribute(cell), cell.group
                differences.setdefault(key, {})[question] = np.log(own + FLOOR) - everyone[question]
    means, ends = (_Ridge({question: own[:, kind] for question, own in states.items()}) for kind in (0, 1))
    of_groups = (ends.weights(differences.get((name, each), {})) for name, own in groups.items() for each in own)
    return np.array([means.weights(everyone), *of_groups])


class _Ridge:
    """Only the differences among a question's options count, so each question's mean is taken out."""

    def __init__(self, states: dict[Question, Array]) -> None:
        rows = np.concatenate([own - own.mean(0) for own in states.values()])
        self._scales = (rows.std(0) + 1e-6) * np.sqrt(rows.shape[1])
        self._rows = rows / self._scales
        self._products = self._rows @ self._rows.T
        self._questions = {question: len(own) for question, own in states.items()}

    def weights(self, targets: dict[Question, Array]) -> Array:
        used = np.repeat([question in targets for question in self._questions], list(self._questions.values()))
        wanted = [targets[each] - targets[each].mean() for each in self._questions if each in targets]
        system = self._products[np.ix_(used, used)] + RIDGE * np.eye(used.sum())
        return np.asarray(self._rows[used].T @ np.linalg.solve(system, np.concatenate([[], *wanted])) / self._scales)
