"""``llmabm run``, ``sweep`` and ``replay``, as Python functions."""

import filecmp
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from llmabm import InputError, LLMModel
from llmabm.batch.config import Config
from llmabm.batch.folder import CALLS, RunFolder, open_run
from llmabm.batch.plan import make_plan, recorded_plan
from llmabm.batch.runner import execute
from llmabm.batch.studies import load_study
from llmabm.batch.versions import writer_of
from llmabm.llm import Budget, Session, records
from llmabm.llm.replay import Recorded, Replay
from llmabm.models import STUDIES


def run(
    study: str | type[LLMModel], out: str | os.PathLike[str], /, *, budget: Budget | None = None, **settings: Any
) -> RunFolder:
    """Run a model once into the folder ``out``, or resume it there.

    ``settings`` are the model's parameters, and ``llm``, ``prompts`` and ``seed``. Example::

        run("debate", "runs/cold", temperature=0.2, seed=1).model
    """
    config = Config()
    config.update(settings, {})
    plan = make_plan(load_study(study), config, is_sweep=False)
    return execute(plan, Path(out), lambda path: Session(path, budget))


def sweep(
    study: str | type[LLMModel],
    out: str | os.PathLike[str],
    /,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    runs: int = 1,
    budget: Budget | None = None,
    **settings: Any,
) -> RunFolder:
    """Run every combination of the values in ``vary``, ``runs`` times each, with the same seeds for all.

    Example::

        sweep("debate", "runs/curve", vary={"temperature": [0.2, 1.5]}, runs=20).results
    """
    config = Config(runs=runs)
    config.update(settings, vary or {})
    plan = make_plan(load_study(study), config, is_sweep=True)
    return execute(plan, Path(out), lambda path: Session(path, budget))


def replay(
    folder: str | os.PathLike[str], out: str | os.PathLike[str], /, *, model: str | type[LLMModel] | None = None
) -> RunFolder:
    """Rebuild a run or sweep in ``out`` from its stored replies, with no LLM.

    A folder never decides which code runs: unless its study ships with llmabm, pass the class as ``model``.
    """
    source = open_run(folder)
    manifest, name = source.manifest, str(source.manifest["study"].get("name"))
    if Path(out).resolve() == source.path.resolve():
        raise InputError("A replay needs another folder than the one it reads.")
    if model is None and name not in STUDIES:
        raise InputError(
            f"{folder} was made by the model {name!r}, and replay runs no code that a folder names. "
            "If you trust that file, pass it as --model file.py:Class."
        )
    study = load_study(name if model is None else model)
    if (recorded := manifest["study"].get("behaviour_version")) != study.model.behaviour_version:
        raise InputError(
            f"{folder} has behaviour version {recorded} of {name}, and this is version "
            f"{study.model.behaviour_version}. It still opens, but to replay it use {writer_of(manifest)}."
        )
    with source.store() as store:
        plan = recorded_plan(study, manifest, lambda llm: Recorded(llm, store))
        digest = records.digest(store)
    again = execute(plan, Path(out), lambda path: Replay(path, source.path / CALLS), replay_of=digest)
    for table in "model.csv", "agents.csv":
        if source.finished and not filecmp.cmp(source.path / table, again.path / table, shallow=False):
            warnings.warn(
                f"The replay's {table} differs from the original's. Either that file or the model's code has changed, "
                "or the model draws on something other than self.random.",
                stacklevel=2,
            )
    return again
