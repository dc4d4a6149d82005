"""Finding the source that a bundle is to hold: the files that the run imported, and no others."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from llmabm import InputError, LLMModel
from llmabm.batch.api import plan_of
from llmabm.batch.folders.folder import RunFolder
from llmabm.batch.plans.imported_files import has_digest, home_of, imports, module_name, reached
from llmabm.batch.running.reproduce import reproduce
from llmabm.llm.keys import keys_among
from llmabm.llm.store import InputRecord
from llmabm.models import STUDIES

_WITHIN_THE_BUNDLE = re.compile(r"(\w[^/\\:]*/)*\w[^/\\:]*\.py")


@dataclass
class Source:
    """Each file by its name in the bundle.

    Where they are not the files that the manifest names, ``study`` has their hashes, and ``inputs`` what they read.
    """

    files: dict[str, Path] = field(default_factory=dict)
    study: dict[str, Any] = field(default_factory=dict)
    inputs: dict[tuple[str, str], InputRecord] = field(default_factory=dict)

    @property
    def homes(self) -> set[Path]:
        """The folders that they were imported from."""
        return {home_of(path, module_name(name)) for name, path in self.files.items()}


def source_of(run: RunFolder, given: str | type[LLMModel] | None) -> Source:
    """A folder never decides which code runs, so edited code is run only if its class is ``given``."""
    study = run.manifest["study"]
    if study["name"] in STUDIES:
        return Source()
    if not (name := study["name"].rpartition(":")[0]).endswith(".py"):
        warnings.warn("This model has no file, so the bundle lacks its source. Send the notebook along.", stacklevel=3)
        return Source()
    names_a_class = given is not None and not (isinstance(given, str) and given.endswith(".py"))
    if names_a_class and not any(each["change"] for each in run.manifest.get("forks", [])):
        found = reproduce(run, plan := plan_of(run, given))
        files = {name: file.path for name, file in plan.study.source.files().items()}
        return Source(files, plan.study.record(), found.inputs)
    places = [run.path / run.manifest.get("source", name), Path(name)]
    for main in [Path(given.partition(".py")[0] + ".py")] if isinstance(given, str) else places:
        if _has_hash(main, study.get("source_sha256")) and (files := _with_its_imports(run, main.resolve())):
            return Source(files)
    raise InputError(
        f"Cannot find {name}, with the files that it imports, as they were when {run.path} was run. If it has moved or "
        "has been edited, pass it as --model file.py:Class. It is then packed if it still gives the folder's tables."
    )


def named_secrets(source: bytes) -> Iterator[str]:
    """The names in a Python file that are given a text which looks like a key or a password.

    >>> list(named_secrets(b"LAB_PASSWORD = 'Hunter2-and-more'; connect(api_key='abc123xyz'); secret = 'I like Bo'"))
    ['LAB_PASSWORD', 'api_key']
    """
    for node in ast.walk(ast.parse(source)):
        match node:
            case (
                ast.Assign(targets=[name, *_], value=ast.Constant(value=str(text)))
                | ast.AnnAssign(target=name, value=ast.Constant(value=str(text)))
            ):
                yield from dict(keys_among({ast.unparse(name): text}, for_llm=False))
            case ast.keyword(arg=str(keyword), value=ast.Constant(value=str(text))):
                yield from dict(keys_among({keyword: text}, for_llm=False))


def _with_its_imports(run: RunFolder, main: Path) -> dict[str, Path]:
    """Nothing, unless each is there unedited: beside the model, or else where the manifest says that it was."""
    recorded, elsewhere = run.manifest["study"].get("imports_sha256", {}), run.manifest.get("source_paths", {})
    digests = {name: each for name, each in recorded.items() if _WITHIN_THE_BUNDLE.fullmatch(name)}
    if own := next((name for name in elsewhere if name not in digests), None):
        home = home_of(main, module_name(own))
    else:  # A model in a package is imported from a folder above its own.
        home = max(main.parents, key=lambda each: sum(_has_hash(each / name, digests[name]) for name in digests))
    found = {
        name: path.resolve()
        for name, digest in digests.items()
        for path in (run.path / elsewhere.get(name, name), home / name)
        if _has_hash(path, digest)
    }
    if len(found) < len(digests):
        return {}
    files = {(own := main.relative_to(home).as_posix()): main} | found
    return files if "source_paths" in run.manifest else _imported(own, files)


def _imported(main: str, files: dict[str, Path]) -> dict[str, Path]:
    """A manifest with no ``source_paths`` lists whole packages, with files that nothing imports."""
    by_module = {module_name(name): name for name in files}

    def imported_by(name: str) -> list[str]:
        return [by_module[module] for module in imports(name, files[name].read_bytes()) if module in by_module]

    return {name: files[name] for name in reached(main, imported_by)}


def _has_hash(path: Path, digest: str | None) -> bool:
    return path.suffix == ".py" and path.is_file() and has_digest(path.read_bytes(), digest)
