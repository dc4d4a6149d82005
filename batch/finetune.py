"""``llmabm finetune``: have an LLM write its own examples, and train an adapter on them."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from llmabm import InputError
from llmabm.batch import display
from llmabm.batch.config import Config
from llmabm.batch.plan import make_plan
from llmabm.batch.runner import execute
from llmabm.batch.studies import load_study
from llmabm.errors import unknown
from llmabm.llm import Session
from llmabm.llm.spec import from_spec
from llmabm.training import Example, Recipe, Training, read_examples

STUDY = "selftuning"
DATA = "data"


def finetune(config: Config, out: Path, examples: Path | None, held_out: Path | None) -> Iterator[str]:
    """Lines that say what came of it. The settings are a ``Recipe``'s, and those of the study that writes examples."""
    study = load_study(STUDY)
    if config.vary or config.runs is not None:
        raise InputError("finetune trains one adapter, so it cannot vary a setting or make several runs.")
    known = ["llm", *Recipe.model_fields, *study.model.Params.model_fields]
    for name in config.settings:
        if name not in known and not name.startswith("prompts."):
            raise unknown("setting", name, known)
    recipe = Recipe.checked({name: value for name, value in config.settings.items() if name in Recipe.model_fields})
    rest = {name: value for name, value in config.settings.items() if name not in Recipe.model_fields}
    base: Any = from_spec(str(rest.pop("llm", study.model.default_llm)), config.llm_options)

    if examples is not None:
        if rest:
            raise InputError(f"{min(rest)} is for writing examples, but --examples gives them.")
        given = read_examples(examples)
        record = _train(Training(base, out, recipe, held_out), given)
    else:
        if (recipe.method == "dpo") != bool(rest.get("against")):
            raise InputError("DPO needs answers to reject. Set method=dpo and against=GROUP together, or neither.")
        plan = make_plan(study, Config(rest | {"llm": base, "seed": recipe.seed}), is_sweep=False)
        training = Training(base, out, recipe, held_out)
        with training.claim():
            with display.progress(1) as progress:
                data = execute(plan, out / DATA, Session, progress, quiet=True)
            yield from data.summary["statements"] + [f"Caution: {line}" for line in data.summary["cautions"]]
            record = _train(training, [Example(*row) for row in data.table("examples").itertuples(index=False)])
    yield from _in_words(record)
    yield f"Use it as: --llm hf:{out}"


def _train(training: Training, examples: list[Example]) -> dict[str, Any]:
    with display.meter("loading the model") as show:
        return training.run(
            examples, lambda done, total, loss: show(done / total, f"step {done}/{total}, loss {loss:.3f}")
        )


def _in_words(record: dict[str, Any]) -> Iterator[str]:
    losses, settings = record["losses"], record["settings"]
    tenth = max(1, len(losses) // 10)
    yield (
        f"{'QLoRA' if settings['quantized'] else 'LoRA'} of rank {settings['rank']} by {settings['method'].upper()}, "
        f"on {record['device']}: {record['trained_on']} examples in {len(losses)} steps. The loss went from "
        f"{fmean(losses[:tenth]):.3f} in the first tenth of them to {fmean(losses[-tenth:]):.3f} in the last."
    )
    for name, what in ("general", "general text"), ("answers", "answers to held-out questions"):
        if found := record["perplexity"][name]:
            interval = "" if found["low"] is None else f" (95% interval {found['low']:.3f} to {found['high']:.3f})"
            yield (
                f"Perplexity on {what}: {found['before']:.2f} before and {found['after']:.2f} after, "
                f"a ratio of {found['ratio']:.3f}{interval}."
            )
