"""LoRA on people's answer shares, as in SubPOP (Suh et al. 2025, arXiv 2502.16761)."""

import random
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from scipy.special import softmax

from llmabm.calibration.answers import Cell, Predictions, Tallies
from llmabm.calibration.layer_method import in_words
from llmabm.calibration.pollster import CELLS_A_BATCH, Pollster, Progress, in_batches
from llmabm.calibration.splits import Split, one_attribute_each
from llmabm.llm import LocalLLM
from llmabm.llm.calibrated.backend import with_adapter
from llmabm.llm.calibrated.record import ADAPTER, digest_of
from llmabm.llm.local.files import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from llmabm.training import Recipe
from llmabm.training.job import train_on_shares

RANK, LEARNING_RATE = 8, 3e-4
CHOOSING_SHARE = 0.25


class LoraMethod:
    """Training is slow, so there is one adapter. It leaves out whole folds, on which it meets the other methods."""

    def __init__(
        self, pollster: Pollster, llm: LocalLLM, split: Split, seed: int, out: Path, work: Path, progress: Progress
    ) -> None:
        """``work`` is a folder for this training alone."""
        self._pollster, self._split, self._out, self._work, self._progress = pollster, split, out, work, progress
        tallies = in_words(split.fitting)
        cells = one_attribute_each(tallies, seed)
        left_out = _folds_to_choose_on([split.fold_of[cell.question] for cell in cells], seed)
        self._choosing = [cell for cell in cells if split.fold_of[cell.question] in left_out]
        if not (work / ADAPTER_CONFIG).exists():
            trained_on = [cell for cell in cells if split.fold_of[cell.question] not in left_out]
            examples = [(pollster.lettered(cell).by_letter(), tallies[cell].shares) for cell in trained_on]
            recipe = Recipe(rank=RANK, learning_rate=LEARNING_RATE, quantize=False, seed=seed)
            train_on_shares(llm, examples, recipe, work, lambda done, total, _: progress(done / total, "training LoRA"))
        self._adapted = with_adapter(llm, work)

    def cross_validated(self) -> Predictions:
        return self._predicted(self._choosing)

    def tested(self) -> Predictions:
        return self._predicted(list(in_words(self._split.test)))

    def saved(self, also: Tallies) -> dict[str, Any]:
        shutil.copytree(self._work, self._out / ADAPTER, dirs_exist_ok=True)
        return {"weights_digest": digest_of(self._out / ADAPTER / ADAPTER_WEIGHTS)}

    def _predicted(self, cells: list[Cell]) -> Predictions:
        found = Predictions()
        for batch in in_batches(cells, CELLS_A_BATCH, self._progress, "asking the adapter"):
            requests = [self._pollster.lettered(cell).by_letter() for cell in batch]
            found |= zip(batch, map(softmax, self._pollster.stored_scores(self._adapted, requests)), strict=True)
        return found


def _folds_to_choose_on(folds: list[int], seed: int) -> list[int]:
    """At least one fold is left to train on."""
    sizes, found = Counter(folds), list[int]()
    for fold in random.Random(seed).sample(sorted(sizes), len(sizes) - 1):
        if sum(sizes[each] for each in found) < CHOOSING_SHARE * len(folds):
            found.append(fold)
    return found
