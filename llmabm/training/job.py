"""One adapter's folder: what was asked for, a checkpoint while it trains, and at last the adapter."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from llmabm.errors import InputError
from llmabm.files import held, write_whole
from llmabm.llm.local.backend import LocalLLM, require, share_cores, unload
from llmabm.llm.local.files import ADAPTER_CONFIG, TRAINING_RECORD, locate
from llmabm.llm.local.memory import exhaustion_explained
from llmabm.llm.local.precision import QUANTISED
from llmabm.llm.protocol import ScoreRequest
from llmabm.training.examples import PASSAGES, Example, hold_out, read_passages
from llmabm.training.recipe import Recipe

FORMAT = 1
CHECKPOINT = "checkpoint.pt"

Progress = Callable[[int, int, float], None]
"""Called after each step with the steps done, their total, and the step's loss."""


class Training:
    """The training of one LoRA adapter, in a folder that then loads as "hf:FOLDER".

    It checks all that it can at once, so that a mistake shows before examples are made.

    Args:
        base: A whole causal language model, in a dtype that is not quantised.
        out: The adapter's folder. It is new or empty, or holds this same training, which then resumes.
        recipe: How to train. By default, ``Recipe()``.
        held_out: A text file on whose paragraphs general perplexity is measured. Blank lines separate them. By
            default, twelve model-written ones.

    Raises:
        InputError: The LLM cannot be trained, the extra ``train`` is missing, ``held_out`` is unusable, or ``out``
            holds other files or another training.

    Example::

        Training(LocalLLM("HuggingFaceTB/SmolLM2-360M-Instruct"), "adapters/mine").run(examples)
    """

    def __init__(
        self,
        base: LocalLLM,
        out: str | os.PathLike[str],
        recipe: Recipe | None = None,
        held_out: str | os.PathLike[str] | None = None,
    ) -> None:
        if not isinstance(base, LocalLLM):
            raise InputError(f"Only a local LLM can be trained: give hf:NAME_OR_FOLDER, not {base}.")
        if (dtype := base.options.dtype) in QUANTISED:
            raise InputError(f"An LLM cannot be trained in {dtype}. Leave dtype out: the adapter can run in it later.")
        require("Training needs", ["torch", "transformers", "peft"], "train")
        share_cores()
        self.base, self.out, self.recipe = base, Path(out), recipe or Recipe()
        self.passages = read_passages(Path(held_out or PASSAGES))
        self.files = locate(base.model, base.options.revision)
        if self.files.adapter or not self.files.is_causal:
            raise InputError(f"{base} is an adapter or an encoder. Train on a whole causal language model.")
        self.wanted = {"base_revision": self.files.revision, **self.recipe.model_dump(), "text": _digest(self.passages)}
        self._earlier(self.wanted)

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        """Hold the folder against other processes for a ``with`` block, and mark it as an adapter's.

        ``run`` does this itself. Claim the folder earlier to write files in it, such as the examples.

        Raises:
            InputError: Another process holds the folder, or it cannot be used for this training.
        """
        with held(self.out, "training", reentrant=True):
            if not self._earlier(self.wanted):
                self._write({"format": FORMAT, "status": "new"})
            yield

    def run(self, examples: Sequence[Example], progress: Progress | None = None) -> dict[str, Any]:
        """Train, or go on from the last checkpoint. A finished training is not run again.

        Args:
            examples: Those of one question in twenty are held out, to measure perplexity on.
            progress: Called after each step with the steps done, their total, and the step's loss.

        Returns:
            The record, which is also in ``training.json``: ``format``, ``status``, ``base``, ``settings``, ``device``,
            the counts ``trained_on`` and ``held_out``, each step's ``losses``, and ``perplexity``. That has
            ``general`` and ``answers`` (None if none were held out), each with ``before``, ``after``, their ``ratio``,
            and its 95% interval from ``low`` to ``high``.

        Raises:
            InputError: There are no examples, DPO lacks a rejected answer, or the folder is in use or holds another
                training.
            BackendError: Memory runs out, or the loss is not finite.
        """
        if not examples:
            raise InputError("There are no examples to train on.")
        if self.recipe.method == "dpo" and not all(example.rejected for example in examples):
            raise InputError("DPO needs a rejected answer in every example.")
        wanted = self.wanted | {"examples": _digest(examples)}
        four_bits = "quantize=true, " if self.recipe.quantize is False else ""
        advice = f"Try a lower batch or rank, {four_bits}or a smaller LLM."
        with self.claim(), exhaustion_explained(f"Training {self.base}", advice):
            earlier = self._earlier(wanted)
            if earlier.get("status") == "finished" and (self.out / ADAPTER_CONFIG).exists():
                return earlier
            return self._train(examples, wanted, progress)

    def _train(self, examples: Sequence[Example], wanted: dict[str, Any], progress: Progress | None) -> dict[str, Any]:
        from llmabm.training.ability import compare
        from llmabm.training.learner import Learner
        from llmabm.training.loop import train

        unload()
        learner = Learner(self.base, self.files, self.recipe)
        wanted = wanted | learner.precision
        self._earlier(wanted)
        seen, unseen = (learner.encode(part) for part in hold_out(examples, self.recipe.seed))
        passages = learner.encode_text(self.passages)
        record = {"format": FORMAT, "status": "training", "base": str(self.base), "settings": wanted}
        self._write(record)
        losses = train(learner, seen, self.out / CHECKPOINT, progress)
        record |= {"status": "finished", "trained_on": len(seen), "held_out": len(unseen), "device": learner.device}
        record["perplexity"] = {
            "general": compare(learner, [[passage] for passage in passages]),
            "answers": compare(learner, learner.by_question(unseen)),
        }
        learner.save(self.out)
        self._write(record := record | {"losses": losses})
        (self.out / CHECKPOINT).unlink(missing_ok=True)
        return record

    def _earlier(self, wanted: dict[str, Any]) -> dict[str, Any]:
        """The folder's record, if it is of this training or holds no work yet."""
        path = self.out / TRAINING_RECORD
        if not path.exists():
            if self.out.is_dir() and any(not each.name.startswith(".") for each in self.out.iterdir()):
                raise InputError(f"{self.out} holds other files. Choose another --out.")
            return {}
        try:
            record: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
            had, version = dict(record.get("settings", {})), record["format"]
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"Cannot read {path}. Choose another --out.") from None
        if version != FORMAT:
            raise InputError(f"{path} has format {version}, which needs a later llmabm.")
        has_work = any((self.out / name).exists() for name in (CHECKPOINT, ADAPTER_CONFIG))
        if has_work and (changed := [name for name in wanted if had.get(name) != wanted[name]]):
            name = changed[0]
            how = "differ" if name == "examples" else f"is {had.get(name)!r}, not {wanted[name]!r}"
            raise InputError(f"{self.out} holds another training: its {name} {how}. Choose another --out.")
        return record

    def _write(self, record: dict[str, Any]) -> None:
        write_whole(self.out / TRAINING_RECORD, (json.dumps(record, indent=2) + "\n").encode())


def train_on_shares(
    base: LocalLLM, examples: Sequence[tuple[ScoreRequest, Any]], recipe: Recipe, out: Path, progress: Progress
) -> None:
    """Train an adapter to give each question's options their shares. It goes on from any checkpoint in ``out``."""
    from llmabm.training.loop import train
    from llmabm.training.shares import SharesLearner

    unload()
    out.mkdir(parents=True, exist_ok=True)
    with exhaustion_explained(f"Training {base}", "Try a smaller LLM."):
        learner = SharesLearner(base, base._files, recipe)
        train(learner, [learner.encode_shares(*each) for each in examples], out / CHECKPOINT, progress)
        learner.save(out)
    (out / CHECKPOINT).unlink()


def _digest(values: Sequence[Any]) -> str:
    return f"sha256:{hashlib.sha256(json.dumps(list(values)).encode()).hexdigest()}"
