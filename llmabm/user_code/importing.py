"""Importing a user's Python file, which holds a model or a back end."""

import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from llmabm.errors import InputError, LLMABMError, unknown
from llmabm.user_code.fingerprints import is_users_module, source_digest

USER_MODULE = "llmabm_user_"


_as_imported: dict[str, tuple[object, bytes]] = {}
"""The user's modules that have been seen, each with its ``__spec__``, which a reload replaces, and its source then."""
_brought_in: set[str] = set()
"""Those that ``import_file`` caused to be imported."""
_homes: set[str] = set()


def import_file(file: str | Path, prefix: str = USER_MODULE) -> ModuleType:
    """Run a file afresh. Modules of the user's that have been edited since they were imported are run afresh too."""
    path = Path(file).expanduser().resolve()
    spec = importlib.util.spec_from_file_location(prefix + path.stem.replace(".", "_"), path)
    if not path.is_file() or not spec or not spec.loader:
        raise InputError(f"There is no file {file}.")
    _forget_stale_modules(path.parent)
    _search_before_earlier_homes(str(path.parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    before = set(sys.modules)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise InputError(f"Cannot import {file}: {user_fault(error) or error}") from error
    finally:
        _brought_in.update(name for name in sys.modules.keys() - before if source_as_imported(name) is not None)
    return module


def source_as_imported(name: str) -> bytes | None:
    """A user's module as it was when llmabm first saw it imported. None if it is no Python file of the user's."""
    if not (file := file_of(name)):
        return None
    spec = sys.modules[name].__spec__
    if name not in _as_imported or _as_imported[name][0] is not spec:
        _as_imported[name] = spec, file.read_bytes()
    return _as_imported[name][1]


def is_edited(name: str) -> bool:
    """Whether a module's file has other code than it had when it was imported."""
    if not (file := file_of(name)) or (then := source_as_imported(name)) is None:
        return False
    return then != (now := file.read_bytes()) and source_digest(then) != source_digest(now)


def file_of(name: str) -> Path | None:
    """Of a module of the user's that was imported by its name."""
    file = getattr(sys.modules.get(name), "__file__", None) if is_users_module(name) else None
    is_own = isinstance(file, str) and name != "__main__" and not name.startswith(USER_MODULE)
    return path if is_own and (path := Path(str(file))).suffix == ".py" and path.is_file() else None


def _forget_stale_modules(home: Path) -> None:
    """One that is edited, or is another project's of the same name. Others may hold its values, and go with it."""
    stale = {name for name in list(_as_imported) if is_edited(name)}
    for name in _brought_in:
        namesakes = {each for each in (home / f"{name}.py", home / name / "__init__.py") if each.is_file()}
        if name in sys.modules and namesakes - {(file_of(name) or Path()).resolve()}:
            stale.add(name)
    if stale:
        for name in stale | _brought_in:
            sys.modules.pop(name, None)
        _brought_in.clear()
        importlib.invalidate_caches()


def _search_before_earlier_homes(home: str) -> None:
    """So that a file can import those beside it. Installed packages still come first."""
    others = [entry for entry in sys.path if entry != home or home not in _homes]
    place = next((place for place, entry in enumerate(others) if entry in _homes), len(others))
    if home not in others:
        _homes.add(home)
        sys.path[:] = [*others[:place], home, *others[place:]]


def from_file(target: str, base: type, example: str, prefix: str = USER_MODULE) -> Any:
    """What "file.py:Name" names. A wrong name is answered with the file's subclasses of ``base``."""
    path_text, _, name = target.rpartition(":")
    if not path_text.endswith(".py"):
        raise InputError(f"Name the class too, as in {target.partition('.py')[0]}.py:{example}.")
    module = import_file(path_text, prefix)
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if inspect.isclass(value) and base in value.__mro__[1:]]
        raise unknown(f"class in {path_text}:", name, own)
    return getattr(module, name)


def in_a_line(error: BaseException) -> str:
    """Any error, with its place if it passed through the user's own file."""
    return str(error) if isinstance(error, LLMABMError) else user_fault(error) or f"{type(error).__name__}: {error}"


def user_fault(error: BaseException) -> str | None:
    """An error as one line that points into the user's own file, if it passed through one."""
    place, trace = None, error.__traceback__
    while trace:
        if trace.tb_frame.f_globals.get("__name__", "").startswith(USER_MODULE):
            place = f"{Path(trace.tb_frame.f_code.co_filename).name}, line {trace.tb_lineno}"
        trace = trace.tb_next
    return place and f"{type(error).__name__}: {error} ({place})"
