"""Importing a user's Python file, which holds a model or a back end."""

import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from llmabm.errors import InputError, unknown

USER_MODULE = "llmabm_user_"


def import_file(file: str | Path, prefix: str = USER_MODULE) -> ModuleType:
    path = Path(file).expanduser().resolve()
    spec = importlib.util.spec_from_file_location(prefix + path.stem.replace(".", "_"), path)
    if not path.is_file() or not spec or not spec.loader:
        raise InputError(f"There is no file {file}.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # So that it can import the files beside it.
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise InputError(f"Cannot import {file}: {user_fault(error) or error}") from error
    return module


def from_file(target: str, base: type, example: str, prefix: str = USER_MODULE) -> Any:
    """What "file.py:Name" names. A wrong name is answered with the file's subclasses of ``base``."""
    path_text, _, name = target.rpartition(":")
    if not path_text.endswith(".py"):
        raise InputError(f"Name the class too, as in {target.partition('.py')[0]}.py:{example}.")
    module = import_file(path_text, prefix)
    if not hasattr(module, name):
        classes = {key: value for key, value in vars(module).items() if inspect.isclass(value) and value is not base}
        raise unknown(
            f"class in {path_text}:", name, [key for key, value in classes.items() if issubclass(value, base)]
        )
    return getattr(module, name)


def user_fault(error: BaseException) -> str | None:
    """An error as one line that points into the user's own file, if it passed through one."""
    place, trace = None, error.__traceback__
    while trace:
        if trace.tb_frame.f_globals.get("__name__", "").startswith(USER_MODULE):
            place = f"{Path(trace.tb_frame.f_code.co_filename).name}, line {trace.tb_lineno}"
        trace = trace.tb_next
    return place and f"{type(error).__name__}: {error} ({place})"
