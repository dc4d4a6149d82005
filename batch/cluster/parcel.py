"""A plan packed for a worker that shares no disk, with the code and prompts of a user's model."""

import ast
import importlib
import importlib.util
import os
import pickle
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import cloudpickle

import llmabm
from llmabm import InputError
from llmabm.batch.plan import Plan
from llmabm.batch.studies import USER_MODULE, import_file

_LIBRARY = Path(llmabm.__file__).resolve().parent


@dataclass(frozen=True)
class Parcel:
    """Paths are the sender's. ``home`` is the folder that the model and its own ``modules`` are imported from."""

    version: str
    plan: bytes
    files: dict[Path, bytes] = field(default_factory=dict)
    home: Path = Path()
    modules: frozenset[str] = frozenset()
    main: Path | None = None

    @classmethod
    def pack(cls, plan: Plan) -> Self:
        try:
            packed = cloudpickle.dumps(plan)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"The model or its back end cannot be sent to workers: {error}.") from None
        study, module = plan.study, plan.study.model.__module__
        if study.built_in or not study.file or "site-packages" in study.file.parts:
            return cls(llmabm.__version__, packed)
        file = study.file.resolve()
        home = file.parents[module.count(".") + (file.name == "__init__.py")]
        paths, modules = _own_code(file, home, module.partition(".")[0])
        paths |= {path for path in map(Path.resolve, study.model.prompt_files()) if _LIBRARY not in path.parents}
        main = file if module.startswith(USER_MODULE) else None
        return cls(llmabm.__version__, packed, {path: path.read_bytes() for path in paths}, home, modules, main)

    def unpack(self, scratch: Path) -> Plan:
        """Unless this machine has the very same files, they are copied into ``scratch``."""
        if self.version != llmabm.__version__:
            raise InputError(f"A worker has llmabm {llmabm.__version__}, but the sweep has {self.version}.")
        if self.files:
            root = there = Path(os.path.commonpath([self.home, *(path.parent for path in self.files)]))
            if not all(os.access(path, os.R_OK) and path.read_bytes() == data for path, data in self.files.items()):
                root = scratch
                for path, data in self.files.items():
                    (root / path.relative_to(there)).parent.mkdir(parents=True, exist_ok=True)
                    (root / path.relative_to(there)).write_bytes(data)
            # A worker outlives a sweep, and may have imported an older copy.
            for name in [name for name in sys.modules if name.partition(".")[0] in self.modules]:
                del sys.modules[name]
            sys.path.insert(0, str(root / self.home.relative_to(there)))
            importlib.invalidate_caches()
            if self.main:
                import_file(root / self.main.relative_to(there))
        try:
            plan: Plan = pickle.loads(self.plan)
        except (ImportError, AttributeError) as error:
            raise InputError(f"A worker cannot load the model or its back end: {error}.") from None
        return plan


def _own_code(file: Path, home: Path, package: str) -> tuple[set[Path], frozenset[str]]:
    """The file, and every module and package in ``home`` that it imports, however indirectly. Also their names."""
    paths, modules, names = {file}, set(), [package, *_imports(file)]
    while names:
        name = names.pop()
        if name in modules or name in ("llmabm", "__main__") or not (spec := importlib.util.find_spec(name)):
            continue
        for place in (Path(each).resolve() for each in spec.submodule_search_locations or [spec.origin or "."]):
            if place.parent == home and place.exists():
                sources = list(place.rglob("*.py")) if place.is_dir() else [place]
                modules.add(name)
                paths.update(sources)
                names += [each for source in sources if source.suffix == ".py" for each in _imports(source)]
    return paths, frozenset(modules)


def _imports(file: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
