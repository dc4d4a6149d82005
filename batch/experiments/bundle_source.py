"""Finding the source that a bundle is to hold: the files that the run imported, and no others."""

import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from llmabm import InputError, LLMModel
from llmabm.batch.api import plan_of
from llmabm.batch.folders.folder import RunFolder
from llmabm.batch.plans.source import has_digest, imports, module_name, reached
from llmabm.batch.plans.user_code import home_of
from llmabm.batch.running.reproduce import reproduce
from llmabm.models import STUDIES


class Source(NamedTuple):
    """``hashes`` are for the manifest's ``study``, where the files are not those that it names."""

    files: dict[str, bytes]
    hashes: dict[str, Any]


def source_of(run: RunFolder, given: str | type[LLMModel] | None) -> Source:
    """A folder never decides which code runs, so edited code is run only if its class is ``given``."""
    study = run.manifest["study"]
    if study["name"] in STUDIES:
        return Source({}, {})
    if not (name := study["name"].rpartition(":")[0]).endswith(".py"):
        warnings.warn("This model has no file, so the bundle lacks its source. Send the notebook along.", stacklevel=3)
        return Source({}, {})
    names_a_class = given is not None and not (isinstance(given, str) and given.endswith(".py"))
    if names_a_class and not any(each["change"] for each in run.manifest.get("forks", [])):
        reproduce(run, plan := plan_of(run, given))
        source = plan.study.source
        return Source(
            {name: file.content for name, file in source.files().items()}, source.hashes() | {"name": plan.study.name}
        )
    mains = (
        [Path(given.partition(".py")[0] + ".py")]
        if isinstance(given, str)
        else [run.path / run.manifest.get("source", name), Path(name)]
    )
    for main in (path.resolve() for path in mains):
        if _has_hash(main, study.get("source_sha256")) and (files := _with_its_imports(run, main)):
            return Source(files, {})
    raise InputError(
        f"Cannot find {name}, with the files that it imports, as they were when {run.path} was run. If it has moved or "
        "has been edited, pass it as --model file.py:Class. It is then packed if it still gives the folder's tables."
    )


def _with_its_imports(run: RunFolder, main: Path) -> dict[str, bytes] | None:
    """None unless each is there unedited: beside the model, or else where the manifest says that it was."""
    recorded, elsewhere = run.manifest["study"].get("imports_sha256", {}), run.manifest.get("source_paths", {})
    digests = {name: each for name, each in recorded.items() if re.fullmatch(r"(\w[^/\\:]*/)*\w[^/\\:]*\.py", name)}
    if own := next((name for name in elsewhere if name not in digests), None):
        home = home_of(main, module_name(own))
    else:  # A model in a package is imported from a folder above its own.
        home = max(main.parents, key=lambda each: sum(_has_hash(each / name, digests[name]) for name in digests))
    found = {
        name: path.read_bytes()
        for name, digest in digests.items()
        for path in (run.path / elsewhere.get(name, name), home / name)
        if _has_hash(path, digest)
    }
    if len(found) < len(digests):
        return None
    files = {(own := main.relative_to(home).as_posix()): main.read_bytes()} | found
    return files if "source_paths" in run.manifest else _imported(own, files)


def _imported(main: str, files: dict[str, bytes]) -> dict[str, bytes]:
    """A manifest with no ``source_paths`` lists whole packages, with files that nothing imports."""
    by_module = {module_name(name): name for name in files}

    def imported_by(name: str) -> list[str]:
        return [by_module[module] for module in imports(name, files[name]) if module in by_module]

    return {name: files[name] for name in reached(main, imported_by)}


def _has_hash(path: Path, digest: str | None) -> bool:
    return path.suffix == ".py" and path.is_file() and has_digest(path.read_bytes(), digest)
