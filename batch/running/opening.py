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
from llmabm.batch.plans.plan import Plan, make_plan, recorded_plan, unrecorded
from llmabm.batch.plans.studies import NO_FILE, Study
from llmabm.files import held
from llmabm.llm.inputs import file_hash
from llmabm.versions import writer_of


def plan_for(study: Study, config: Config, out: Path | None, *, is_sweep: bool) -> Plan:
    """Where no LLM is named, a folder that was begun on one of the study's former defaults goes on with it.

    So does one whose other models, such as the debate's ``models``, were begun with none of the LLM options.
    One that is older than a parameter, or a prompt's wording, keeps to what it was begun with.
    """
    if out and (study.model._former_behaviour or study.model._reworded_prompts) and (out / MANIFEST).exists():
        config = _as_begun(study, config, RunFolder(out).manifest)
    if not (config.settings.get("llm") or "llm" in config.vary):
        for llm in study.model._former_default_llms:
            former = make_plan(study, replace(config, settings=config.settings | {"llm": llm}), is_sweep=is_sweep)
            if ((path := out or default_folder(former)) / MANIFEST).exists():
                folder = RunFolder(path)
                if folder.manifest["llm"] == former.settings["llm"] and (out or not folder.finished):
                    warnings.warn(f"{path} was begun on {llm}, and keeps that model.", stacklevel=3)
                    return former
    plan = make_plan(study, config, is_sweep=is_sweep)
    as_written = replace(plan, roster=plan.roster.as_written())
    if (specs := plan.roster.renamed().keys() - as_written.roster.renamed().keys()) and (
        (path := out or default_folder(plan)) / MANIFEST
    ).exists():
        folder = RunFolder(path)
        if "llms" not in folder.manifest and not holds_nothing(folder):
            warnings.warn(
                f"{path} was begun without these LLM options on {min(specs)}, and keeps to that.", stacklevel=3
            )
            return as_written
    return plan


def _as_begun(study: Study, config: Config, manifest: dict[str, Any]) -> Config:
    if manifest["study"].get("name") != study.name:
        return config
    now, reworded = study.model.load_prompts().templates, study.model._reworded_prompts
    older = {
        PROMPT + name: text for name, text in manifest["prompts"].items() if name in reworded and text != now[name]
    }
    given = config.settings.keys() | config.vary.keys()
    kept = {name: value for name, value in (older | unrecorded(study, manifest)).items() if name not in given}
    if kept:
        warnings.warn(f"The folder keeps what it was begun with for {', '.join(kept)}.", stacklevel=4)
    return replace(config, settings=kept | config.settings)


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
                raise InputError(f"{out} holds another run: {difference}. Choose another --out.")
            discard(out)
            earlier = None
        yield earlier


def plan_held(folder: RunFolder, plan: Plan) -> Plan:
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
    if plan.study.name not in (study.get("name"), f"{NO_FILE}{study.get('name')}"):  # Such a name once began with ":".
        return f"its study is {study.get('name')}"
    if study.get("behaviour_version") != plan.study.model.behaviour_version:
        return f"{writer_of(manifest)} wrote it, and the study's behaviour has changed since"
    if replay_of and manifest.get("replay_of") != replay_of:
        return "its replies come from elsewhere"
    for path, digest in manifest.get("inputs", {}).items():
        if not replay_of and Path(path).expanduser().is_file() and file_hash(path) != digest:
            return f"{path} has changed since it was read"
    try:
        had = plan_held(earlier, plan)
        if rebuild and manifest["status"] != "finished":  # A file of prompts is edited as code is.
            prompts = {name: text for name, text in plan.settings.items() if name.startswith(PROMPT)}
            had = replace(had, settings=had.settings | prompts)
        found = extension.difference(had, plan)
        can_rebuild = found and found.startswith("its prompt ") and manifest["status"] != "finished"
        return f"{found} (--rebuild would go on with the new one)" if can_rebuild else found
    except InputError as error:
        return f"its settings no longer fit the model ({error})"
