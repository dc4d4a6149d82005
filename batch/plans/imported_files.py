"""The user's files that a model's run has imported. A manifest has their hashes, and a bundle packs them."""

import ast
import contextlib
import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from llmabm.files import relative_path
from llmabm.user_code.fingerprints import source_digest
from llmabm.user_code.importing import file_of, is_edited, source_as_imported


class SourceFile(NamedTuple):
    path: Path
    content: bytes
    digest: str
    imports: list[str]


class SourceThatRan:
    """Each file is read once, when it is first seen, so that a later edit does not pass for the code that ran.

    Files go by their path from the folder that they are imported from, wherever that is on ``sys.path``.
    """

    def __init__(self, file: Path | None, module: str) -> None:
        self._module, self._on_workers = module, set[str]()
        self._files: dict[str, SourceFile] = {}
        self.main = ""
        if file:
            self._home = home_of(file := file.resolve(), module)
            self.main = file.relative_to(self._home).as_posix()
            self._add(self.main, file)

    def add_modules(self, names: Iterable[str]) -> None:
        """Say that workers have imported these, which this process may not have."""
        self._on_workers.update(names)

    def files(self) -> dict[str, SourceFile]:
        """The model's own file, and each module of the user's that it leads to and that has been imported."""
        return {name: self._files[name] for name in reached(self.main, self._imported_by)} if self.main else {}

    def edited(self) -> list[str]:
        """The files that no longer hold the code which this process imported from them."""
        return [name for name in self.files() if is_edited(self._module_of(name))]

    def hashes(self) -> dict[str, Any]:
        """For the manifest's ``study``. It is empty where the model has no file of the user's."""
        digests = {name: file.digest for name, file in self.files().items()}
        return {"source_sha256": digests.pop(self.main), "imports_sha256": digests} if digests else {}

    def places(self, out: Path) -> dict[str, Any]:
        """For the manifest: where the files lie, from the folder ``out``."""
        paths = {name: relative_path(file.path, out) for name, file in self.files().items()}
        return {"source": paths[self.main], "source_paths": paths} if paths else {}

    def matches(self, record: dict[str, Any]) -> bool:
        digests = record.get("imports_sha256", {}) | {self.main: record["source_sha256"]}
        return all(has_digest(file.content, digests.get(name)) for name, file in self.files().items())

    def _imported_by(self, name: str) -> Iterator[str]:
        module = sys.modules.get(self._module_of(name))
        held = [] if hasattr(module, "__path__") else list(getattr(module, "__dict__", {}).values())
        by_a_computed_name = [each.__name__ for each in held if inspect.ismodule(each)]
        for imported in *self._files[name].imports, *by_a_computed_name:
            if path := self._path_of(imported):
                ending = "/__init__.py" if path.name == "__init__.py" else ".py"
                if (file := imported.replace(".", "/") + ending) not in self._files:
                    self._add(file, path)
                yield file

    def _path_of(self, module: str) -> Path | None:
        if module in sys.modules:
            return (file := file_of(module)) and file.resolve()
        place = self._home.joinpath(*module.split("."))
        candidates = [place / "__init__.py", place.with_suffix(".py")] if module in self._on_workers else []
        return next((path.resolve() for path in candidates if path.is_file()), None)

    def _module_of(self, name: str) -> str:
        return self._module if name == self.main else module_name(name)

    def _add(self, name: str, path: Path) -> None:
        as_imported = source_as_imported(self._module_of(name))
        content = path.read_bytes() if as_imported is None else as_imported
        self._files[name] = SourceFile(path, content, source_digest(content), imports(name, content))


def has_digest(content: bytes, digest: str | None) -> bool:
    """A manifest may have the hash of a file's code, or of its very bytes."""
    return digest in (hashlib.sha256(content).hexdigest(), source_digest(content))


def reached(first: str, imported_by: Callable[[str], Iterable[str]]) -> list[str]:
    found = [first]
    for name in found:  # The list grows as it is read.
        found += [each for each in dict.fromkeys(imported_by(name)) if each not in found]
    return sorted(found)


def home_of(file: Path, module: str) -> Path:
    """The folder from which a module was imported."""
    return file.parents[min(module.count(".") + (file.name == "__init__.py"), len(file.parents) - 1)]


def module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def imports(file: str, content: bytes) -> list[str]:
    """Every module that a file's statements could import, with the packages of each and of the file itself.

    >>> imports("lab/model.py", b"from . import rules\\nimport os.path")
    ['lab', 'lab.rules', 'os', 'os.path']
    """
    package = file.rpartition("/")[0].replace("/", ".")
    names = [package]
    with contextlib.suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(content)):
            match node:
                case ast.Import(names=aliases):
                    names += [alias.name for alias in aliases]
                case ast.ImportFrom(module=module, names=aliases, level=level) if package or not level:
                    with contextlib.suppress(ImportError):
                        parent = importlib.util.resolve_name("." * level + (module or ""), package)
                        names += [f"{parent}.{alias.name}" for alias in aliases]
                case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                    names += [name] if ast.unparse(function).endswith(("import_module", "__import__")) else []
    return sorted({name.rsplit(".", cut)[0] for name in names if name for cut in range(name.count(".") + 1)})
