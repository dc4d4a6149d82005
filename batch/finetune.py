"""Having an LLM write its own examples, and training an adapter on them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from llmabm import InputError
from llmabm.batch.plans.config import Config
from llmabm.batch.plans.plan import make_plan
from llmabm.batch.plans.studies import load_study
from llmabm.batch.running.runner import execute
from llmabm.errors import unknown
from llmabm.llm import Session
from llmabm.llm.spec import from_spec
from llmabm.training import Example, Recipe, Training, read_examples

STUDY = "selftuning"
DATA = "data"


def finetune(
    config: Config,
    out: Path,
    examples: Path | None,
    held_out: Path | None,
    progress: Callable[[float, str], None],
    on_examples: Callable[[dict[str, Any]], None],
) -> dict[str, Any]:
    """Returns what ``Training.run`` does. The settings are a ``Recipe``'s, and those of the study that writes examples.

    ``progress`` is given a share done and some words, and ``on_examples`` that study's summary.
    """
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

    def on_step(done: int, total: int, loss: float) -> None:
        progress(done / total, f"step {done}/{total}, loss {loss:.3f}")

    if examples is not None:
        if rest:
            raise InputError(f"{min(rest)} is for writing examples, but --examples gives them.")
        given = read_examples(examples)
        return Training(base, out, recipe, held_out).run(given, on_step)
    if (recipe.method == "dpo") != bool(rest.get("against")):
        raise InputError("DPO needs answers to reject. Set method=dpo and against=GROUP together, or neither.")
    plan = make_plan(study, Config(rest | {"llm": base, "seed": recipe.seed}), is_sweep=False)
    training = Training(base, out, recipe, held_out)
    with training.claim():
        data = execute(plan, out / DATA, Session, lambda done, _: progress(done, "writing examples"), quiet=True)
        on_examples(data.summary)
        return training.run([Example(*row) for row in data.table("examples").itertuples(index=False)], on_step)
