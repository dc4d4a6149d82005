"""``llmabm run``, ``sweep`` and ``replay`` as Python functions, and ``restore``."""

import filecmp
import itertools
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from llmabm import InputError, LLMModel
from llmabm.batch.claim import plan_for
from llmabm.batch.cluster import Cluster
from llmabm.batch.config import Config
from llmabm.batch.folder import CALLS, RunFolder, open_run
from llmabm.batch.plan import Plan, recorded_plan
from llmabm.batch.runner import execute
from llmabm.batch.studies import load_study
from llmabm.batch.versions import writer_of
from llmabm.llm import Backend, Budget, Session, records
from llmabm.llm.replay import Recorded, Replay, Sequel
from llmabm.llm.spec import from_spec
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
    plan = plan_for(load_study(study), config, Path(out), is_sweep=False)
    return execute(plan, Path(out), lambda path: Session(path, budget))


def sweep(
    study: str | type[LLMModel],
    out: str | os.PathLike[str],
    /,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    runs: int = 1,
    budget: Budget | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> RunFolder:
    """Run every combination of the values in ``vary``, ``runs`` times each, with the same seeds for all.

    The runs go to that many new ``workers``, or to those of a Dask ``scheduler``; or else stay in this process.

    Example::

        sweep("debate", "runs/curve", vary={"temperature": [0.2, 1.5]}, runs=20).results
    """
    config = Config(runs=runs)
    config.update(settings, vary or {})
    plan = plan_for(load_study(study), config, Path(out), is_sweep=True)
    return execute(plan, Path(out), lambda path: Session(path, budget), cluster=Cluster.checked(workers, scheduler))


def replay(
    folder: str | os.PathLike[str], out: str | os.PathLike[str], /, *, model: str | type[LLMModel] | None = None
) -> RunFolder:
    """Rebuild a run or sweep in ``out`` from its stored replies, with no LLM.

    A folder never decides which code runs: unless its study ships with llmabm, pass the class as ``model``.
    """
    source = open_run(folder)
    if Path(out).resolve() == source.path.resolve():
        raise InputError("A replay needs another folder than the one it reads.")
    plan = plan_of(source, model)
    with source.store() as store:
        digest = records.digest(store)
    known = {name: source.manifest[name] for name in ["lacked_skills"] if name in source.manifest}
    again = execute(plan, Path(out), lambda path: Replay(path, source.path / CALLS), replay_of=digest, known=known)
    for table in (
        "model.csv",
        "agents.csv",
        *(f"{name}.jsonl" for name in source.own_tables if name in again.own_tables),
    ):
        if source.finished and not filecmp.cmp(source.path / table, again.path / table, shallow=False):
            warnings.warn(
                f"The replay's {table} differs from the original's. Either that file or the model's code has changed, "
                "or the model draws on something other than self.random.",
                stacklevel=2,
            )
    return again


def restore(
    folder: str | os.PathLike[str],
    /,
    *,
    run: int = 0,
    step: int | None = None,
    model: str | type[LLMModel] | None = None,
    llms: Iterable[str | Backend] = (),
) -> Any:
    """The model of a run as it was after ``step`` (by default, the last), replayed in memory. The folder is only read.

    Its agents can be asked new questions. If the run used a server, name that in ``llms``. Example::

        restore("runs/town").interview("Rosa", "What are you doing tomorrow?")
    """
    source = open_run(folder)
    plan = plan_of(source, model)
    if not 0 <= run < len(plan):
        raise InputError(f"{folder} has the runs 0 to {len(plan) - 1}, not {run}.")
    backends = [from_spec(llm) if isinstance(llm, str) else llm for llm in llms]
    session = Sequel(source.path / CALLS)
    restored = plan.build(*next(itertools.islice(plan, run, None)), session)
    while not restored.finished and (step is None or restored.current_step < step):
        restored.step()
    if step not in (None, restored.current_step):
        end = f"ends at step {restored.current_step}" if restored.finished else "starts at step 0"
        raise InputError(f"That run has no step {step}: it {end}.")
    session.go_live(backends)
    return restored


def plan_of(source: RunFolder, model: str | type[LLMModel] | None, advice: str = "pass it as --model") -> Plan:
    """The plan that made a folder, on back ends that cannot be asked anything."""
    folder, manifest, name = source.path, source.manifest, str(source.manifest["study"].get("name"))
    if model is None and name not in STUDIES:
        raise InputError(
            f"{folder} was made by the model {name!r}, and llmabm runs no code that a folder names. "
            f"If you trust that file, {advice} file.py:Class."
        )
    study = load_study(name if model is None else model)
    if (recorded := manifest["study"].get("behaviour_version")) != study.model.behaviour_version:
        raise InputError(
            f"{folder} has behaviour version {recorded} of {name}, and this is version "
            f"{study.model.behaviour_version}. It still opens, but to replay it use {writer_of(manifest)}."
        )
    with source.store() as store:
        return recorded_plan(study, manifest, lambda llm: Recorded(llm, store))
