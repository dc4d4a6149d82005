"""The files that a worker may need for a user's model: its own, and all beside it that it could import."""

import importlib.util
from pathlib import Path
from typing import NamedTuple

from llmabm.batch.plans.imported_files import home_of, imports
from llmabm.user_code.fingerprints import is_users_file


class UserCode(NamedTuple):
    """``home`` is the folder that ``modules`` are imported from, and ``files`` are by their path from there."""

    home: Path
    files: dict[str, bytes]
    main: str
    modules: frozenset[str]


def user_code(file: Path, module: str) -> UserCode | None:
    """Every module and package that the file imports from its home, however indirectly. None if it is installed."""
    if not is_users_file(file):
        return None
    file = file.resolve()
    home = home_of(file, module)
    paths, modules, names = {file}, set(), [module.partition(".")[0], *_imports(file)]
    while names:
        if (name := names.pop()) in modules or name in ("llmabm", "__main__"):
            continue
        for place in _places(name):
            if place.parent == home and place.exists():
                sources = [path for path in place.rglob("*.py") if path.is_file()] if place.is_dir() else [place]
                modules.add(name)
                paths.update(sources)
                names += [each for source in sources if source.suffix == ".py" for each in _imports(source)]
    files = {path.relative_to(home).as_posix(): path.read_bytes() for path in sorted(paths)}
    return UserCode(home, files, file.relative_to(home).as_posix(), frozenset(modules))


def _places(name: str) -> list[Path]:
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # A module that was made in memory.
        return []
    if not spec:
        return []
    places = spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else [])
    return [Path(place).resolve() for place in places]


def _imports(file: Path) -> set[str]:
    """The top-level modules that it names."""
    return {name.partition(".")[0] for name in imports(file.name, file.read_bytes())}
