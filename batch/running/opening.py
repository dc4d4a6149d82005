"""Taking a folder for a plan: a new one, or one that the same plan began."""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from llmabm import InputError
from llmabm.batch.folders.folder import CALLS, MANIFEST, RunFolder, remove_tables
from llmabm.batch.plans import extension
from llmabm.batch.plans.config import Config
from llmabm.batch.plans.forks import PROMPT
from llmabm.batch.plans.plan import Plan, make_plan, recorded_plan
from llmabm.batch.plans.studies import Study
from llmabm.files import held
from llmabm.llm.inputs import file_hash
from llmabm.llm.local.backend import LocalOptions
from llmabm.llm.replay import spec_and_options
from llmabm.llm.spec import options_class
from llmabm.versions import written_by_another


def requested_plan(study: Study, config: Config, out: Path | None, *, is_sweep: bool) -> Plan:
    """An upgrade may change a study's defaults. So its unfinished folder resumes with the settings in its manifest."""
    plan = make_plan(study, config, is_sweep=is_sweep)
    if not (study.built_in and out and (out / MANIFEST).exists()):
        return plan
    manifest = (folder := RunFolder(out)).manifest
    if manifest["status"] == "finished" or manifest["study"].get("name") != study.name or holds_nothing(folder):
        return plan
    if not written_by_another(manifest):  # No default has changed, so the user has left out a setting or changed one.
        return plan
    now = plan.settings | ({"llm": study.model.default_llm} if "llm" in plan.settings else {})
    had = _safe_settings(manifest)
    if kept := {
        name: had[name] for name in had if name not in config.settings and now.get(name, had[name]) != had[name]
    }:
        warnings.warn(
            f"{out} keeps what it was begun with for {', '.join(kept)}, although the default has changed. To use the "
            "new default, choose another --out.",
            stacklevel=3,
        )
        return make_plan(study, replace(config, settings=config.settings | kept), is_sweep=is_sweep)
    return plan


def _safe_settings(manifest: dict[str, Any]) -> dict[str, Any]:
    """Its prompts, its numbers and a local LLM. Other text could name code to run, or a server to send a key to."""
    numbers = {name: value for name, value in manifest["parameters"].items() if isinstance(value, int | float)}
    prompts = {PROMPT + name: text for name, text in manifest["prompts"].items()}
    spec, _ = spec_and_options(str(manifest.get("llm")), {})
    return numbers | prompts | ({"llm": spec} if options_class(spec) is LocalOptions else {})


def default_folder(plan: Plan) -> Path:
    """Named after the settings."""
    return Path("runs", f"{plan.study.name.rpartition(':')[2].lower()}-{plan.digest()}")


@contextlib.contextmanager
def hold_folder(out: Path, plan: Plan, replay_of: str | None, rebuild: bool) -> Iterator[RunFolder | None]:
    """Hold ``out`` against other processes. Yields what is already there, if it is worth resuming or extending."""
    if not (out / MANIFEST).exists() and any(out.glob("[!.]*")):
        raise InputError(f"{out} holds other files and is not a run folder. Choose another --out.")
    with held(out, "running"):
        earlier = RunFolder(out) if (out / MANIFEST).exists() else None
        if earlier and (difference := _difference(earlier, plan, replay_of, rebuild)):
            if not holds_nothing(earlier):
                problem = f"{out} holds another run: {difference}. To start afresh, choose another --out."
                raise InputError(problem + written_by_another(earlier.manifest))
            discard(out)
            earlier = None
        yield earlier


def plan_in_folder(folder: RunFolder, plan: Plan) -> Plan:
    """The folder's own plan, as far as ``plan`` must keep to it."""
    had = recorded_plan(plan.study, folder.manifest, str)
    return extension.to_build_on(had, plan, folder.manifest["status"] == "finished")


def holds_nothing(folder: RunFolder) -> bool:
    """Whether a run ended before its first reply, and before it had taken a step."""
    if folder.manifest["status"] == "finished" or len(folder.model) > 1 or any(folder.agents.get("step", [])):
        return False
    if (folder.path / "results.csv").exists():
        return False
    if not (folder.path / CALLS).exists():
        return True
    with folder.store() as store:
        return not store.has_replies()


def discard(out: Path) -> None:
    remove_tables(out, RunFolder(out).own_tables)
    for name in CALLS, f"{CALLS}-wal", f"{CALLS}-shm", MANIFEST:
        (out / name).unlink(missing_ok=True)


def _difference(earlier: RunFolder, plan: Plan, replay_of: str | None, rebuild: bool) -> str | None:
    manifest = earlier.manifest
    study = manifest["study"]
    if study.get("name") != plan.study.name:
        return f"its study is {study.get('name')}"
    if study.get("behaviour_version") != plan.study.model.behaviour_version:
        return "the study's behaviour has changed since it was written"
    if replay_of and manifest.get("replay_of") != replay_of:
        return "its replies come from elsewhere"
    for path, digest in manifest.get("inputs", {}).items():
        is_read_by_runs = not replay_of and path != str(plan.study.reference)
        if is_read_by_runs and Path(path).expanduser().is_file() and file_hash(path) != digest:
            return f"{path} has changed since it was read"
    try:
        had = plan_in_folder(earlier, plan)
        if rebuild and manifest["status"] != "finished":  # A file of prompts is edited as code is.
            prompts = {name: text for name, text in plan.settings.items() if name.startswith(PROMPT)}
            had = replace(had, settings=had.settings | prompts)
        found = extension.difference(had, plan)
        can_rebuild = found and found.startswith("its prompt ") and manifest["status"] != "finished"
        return f"{found} (--rebuild would go on with the new one)" if can_rebuild else found
    except InputError as error:
        return f"its settings no longer fit the model ({error})"
