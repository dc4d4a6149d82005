"""``llmabm run``, ``sweep`` and ``replay`` as Python functions, and ``restore``."""

import logging
import os
import pkgutil
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from llmabm import InputError, LLMModel, NotRecorded
from llmabm.batch.cluster import Cluster
from llmabm.batch.folders.archive import RUN, SOURCE, unpacked
from llmabm.batch.folders.comparison import differences, table_files
from llmabm.batch.folders.folder import CALLS, PROBES, RunFolder, open_run
from llmabm.batch.plans.config import Config
from llmabm.batch.plans.forks import PROMPT, Change
from llmabm.batch.plans.imported_files import has_digest
from llmabm.batch.plans.plan import Plan, recorded_plan
from llmabm.batch.plans.studies import load_study
from llmabm.batch.running.opening import requested_plan
from llmabm.batch.running.reproduce import faults_among, not_reproduced, restored
from llmabm.batch.running.runner import execute
from llmabm.llm import Backend, Budget, Session, records
from llmabm.llm.replay import RecordedBackend, ask_llms_on_miss, replay_session
from llmabm.llm.spec import from_spec
from llmabm.models import STUDIES
from llmabm.versions import writer_of, written_by_another


def run(
    study: str | type[LLMModel],
    out: str | os.PathLike[str],
    /,
    *,
    budget: Budget | None = None,
    rebuild: bool = False,
    **settings: Any,
) -> RunFolder:
    """Run a model once into a folder, or resume it there.

    Args:
        study: A name from ``llmabm list``, "file.py:Class", or a model class.
        out: The folder. One that has finished is returned as it is, with a warning.
        budget: Caps on what the folder may spend, over all attempts.
        rebuild: Resume an unfinished folder although your edits change the rows that it has. All are made again.
        **settings: The model's parameters, and ``llm``, ``prompts``, ``claims`` and ``seed`` (by default, 0).

    Returns:
        The finished folder.

    Raises:
        InputError: A setting is wrong, ``out`` holds another run, or the code no longer gives its rows.
        BudgetExceeded: The next call could pass a cap. After any error, the same call resumes.

    Example::

        run("debate", "runs/cold", temperature=0.2, seed=1).model
    """
    config = Config()
    config.update(settings, {})
    plan = requested_plan(load_study(study), config, Path(out), is_sweep=False)
    return execute(plan, Path(out), lambda path: Session(path, budget), rebuild=rebuild)


def sweep(
    study: str | type[LLMModel],
    out: str | os.PathLike[str],
    /,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    runs: int = 1,
    runs_at_once: int | None = None,
    budget: Budget | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    rebuild: bool = False,
    **settings: Any,
) -> RunFolder:
    """Run every combination of some settings several times into one folder, or resume that.

    Args:
        study: A name from ``llmabm list``, "file.py:Class", or a model class.
        out: The folder. More runs, values or conditions than it holds are added to it.
        vary: The values of each varied parameter, of ``llm``, or of ``prompts.NAME``.
        runs: Runs of each combination. All combinations get the same seeds.
        runs_at_once: How many runs advance side by side, in each process. By default, enough to fill the LLM's batch.
        budget: Caps on what the folder may spend, over all attempts.
        workers: How many processes to start for the runs. By default they stay in this one.
        scheduler: A Dask scheduler's address or file, in place of ``workers``.
        rebuild: As for ``run``.
        **settings: What all runs share, as for ``run``. ``conditions`` gives settings by name, with the control first.

    Returns:
        The finished folder.

    Raises:
        InputError: A setting is wrong, ``out`` holds another sweep, or the code no longer gives its rows.
        LLMABMError: Some runs failed. The others are in the folder, whose manifest lists these under ``failed``.
            In one process, an exception from the model's own code is raised as it is, once the others have run.

    Example::

        sweep("debate", "runs/curve", vary={"temperature": [0.2, 1.5]}, runs=20).results
    """
    config = Config(runs=runs, runs_at_once=runs_at_once)
    config.update(settings, vary or {})
    plan = requested_plan(load_study(study), config, Path(out), is_sweep=True)
    cluster = Cluster.checked(workers, scheduler)
    return execute(plan, Path(out), lambda path: Session(path, budget), on_workers=cluster, rebuild=rebuild)


def replay(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str],
    /,
    *,
    model: str | type[LLMModel] | None = None,
    changes: Sequence[Change] = (),
    trust_code: bool = False,
    rebuild: bool = False,
) -> RunFolder:
    """Make a run or sweep again from its stored replies, with no LLM, and check that the tables are the same.

    Args:
        folder: What to rebuild, or a bundle. It is only read.
        out: Another folder, to rebuild it in.
        model: Your own class or "file.py:Class", unless the study ships with llmabm. A folder never decides
            which code runs.
        changes: For a fork that was given a function, that function; after any of the forks that it came from.
        trust_code: Run the model's source that a bundle holds.
        rebuild: The tables are meant to differ, because you have edited the model. Do not compare them.

    Returns:
        The new folder.

    Raises:
        NotRecorded: The model asked something that the folder does not hold.
        InputError: The folder is of another behaviour version, or needs ``model``. Or a stored value came out
            different; ``out`` then holds the new tables. A column or table that the model has gained is no difference.
    """
    if Path(folder).is_file():
        with unpacked(Path(folder)) as bundle:
            study = open_run(bundle / RUN).manifest["study"]
            if model is None and study.get("name") not in STUDIES:
                model = _bundled_model(Path(folder), bundle / SOURCE, study, trust_code)
            return replay(bundle / RUN, out, model=model, changes=changes, rebuild=rebuild)
    source = open_run(folder)
    if Path(out).resolve() == source.path.resolve():
        raise InputError("A replay needs another folder than the one it reads.")
    plan = plan_of(source, model, changes=changes)
    with source.store() as store:
        digest = records.digest(store)
    carried = "lacked_skills", "first_option_leans", "claims"
    known = {name: source.manifest[name] for name in carried if name in source.manifest}

    def open_session(path: Path) -> Session:
        if (source.path / PROBES).is_file():
            shutil.copyfile(source.path / PROBES, path.with_name(PROBES))
        return replay_session(source.path / CALLS, path)

    try:
        again = execute(plan, Path(out), open_session, replay_of=digest, known=known, rebuild=True)
    except NotRecorded as error:
        raise NotRecorded(f"{error}{written_by_another(source.manifest)}") from error
    if not rebuild:
        _compare(source, again)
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
    """The model of a run, replayed in memory up to some step. Its agents can then be asked new questions.

    Args:
        folder: A run or sweep. It is only read.
        run: Which run of a sweep.
        step: The step to stop after. By default, the last.
        model: As for ``replay``.
        llms: Each server that new questions may go to. A local LLM is found by its name.

    Returns:
        The live model.

    Raises:
        InputError: There is no such run or step, or the code no longer gives that run's rows.

    Example::

        restore("runs/town").interview("Rosa", "What are you doing tomorrow?")
    """
    source = open_run(folder)
    plan = plan_of(source, model)
    if not 0 <= run < len(plan):
        raise InputError(f"{folder} has the runs 0 to {len(plan) - 1}, not {run}.")
    backends = [from_spec(llm) if isinstance(llm, str) else llm for llm in llms]
    session = replay_session(source.path / CALLS)
    live = restored(source, plan, run, step, session)
    if step not in (None, live.current_step):
        end = f"ends at step {live.current_step}" if live.finished else "starts at step 0"
        raise InputError(f"That run has no step {step}: it {end}.")
    ask_llms_on_miss(session, backends)
    return live


def plan_of(
    source: RunFolder,
    model: str | type[LLMModel] | None,
    advice: str = "pass it as --model",
    changes: Sequence[Change] = (),
) -> Plan:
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
    functions = [fork["change"] for fork in manifest.get("forks", []) if fork["change"]]
    if len(functions) != len(changes):
        names = ", ".join(each["name"] for each in functions) or "none"
        raise InputError(f"{folder} was forked with these functions: {names}. A replay takes each as --change.")
    if not all(path.is_file() for path in study.model.prompt_files()):
        study = study.with_prompts(recorded_prompts(manifest))
    with source.store() as store:
        try:
            return recorded_plan(study, manifest, lambda llm: RecordedBackend(llm, store), changes)
        except InputError as error:
            problem = f"The settings of {folder} no longer fit the model. {error}"
            raise InputError(problem + written_by_another(manifest)) from None


def recorded_prompts(manifest: dict[str, Any]) -> dict[str, str]:
    """Each template, or for one that was varied, its first form."""
    first = {name: values[0] for name, values in manifest["vary"].items()}
    first |= next(iter(manifest.get("conditions", {}).values()), {})
    varied = {name.removeprefix(PROMPT): text for name, text in first.items() if name.startswith(PROMPT)}
    return dict(manifest["prompts"]) | varied


def _compare(source: RunFolder, again: RunFolder) -> None:
    found = differences(source.path, again.path, table_files(source, again.own_tables), None)
    if faults := faults_among(found, source, is_whole=source.manifest["status"] == "finished"):
        first_of_each = {each.table: each for each in reversed(faults)}
        remedy = f"{again.path} has the tables that it gives now. If you meant them to differ, add --rebuild."
        raise not_reproduced(source, *sorted(first_of_each.values(), key=faults.index), remedy=remedy)
    if more := [str(each) for each in found if each.kind == "added"]:
        logging.getLogger(__name__).info("Every stored value came out the same, but %s.", "; ".join(more))


def _bundled_model(name: Path, source: Path, record: dict[str, Any], is_trusted: bool) -> Any:
    file, _, model = (study := str(record.get("name"))).rpartition(":")
    if not (found := sorted(path for path in source.rglob("*.py") if path.name == file)):
        raise InputError(f"{name} lacks the source of its model, {study!r}. Pass that as --model file.py:Class.")
    if not is_trusted:
        raise InputError(
            f"{name} was made by the model {study!r}, and llmabm runs no code from a bundle unless told to. "
            f"Read what is in its folder {SOURCE}, and if you trust that, add --trust-code."
        )
    main = max(found, key=lambda path: has_digest(path.read_bytes(), record.get("source_sha256")))
    if main.parent == source:
        return f"{main}:{model}"
    module = ".".join(main.relative_to(source).with_suffix("").parts).removesuffix(".__init__")
    sys.path.insert(0, str(source))  # A package is imported by its name, for its own imports to work.
    try:
        return pkgutil.resolve_name(f"{module}:{model}")
    except Exception as error:
        raise InputError(f"Cannot import {module} from {name}: {error}") from error
