"""Making sure that what a model last collected is the state in which it ended."""

import ast
import functools
import inspect
import textwrap
from typing import Any

import mesa
import numpy as np

from llmabm.errors import UsageError

_RESETS = "clear", "dict", "list", "set", "Counter"


def check_collected_last(model: Any) -> None:
    """Raise if the last step went on to change what it had collected, as one does that collects at its start."""
    collector = getattr(model, "datacollector", None)
    if not isinstance(collector, mesa.DataCollector) or _ends_by_collecting(type(model).step):
        return
    try:
        now, again = _latest(_collected_anew(model)), _latest(_collected_anew(model))
    except Exception:  # A reporter that works only within a step.
        return
    for name, then in _latest(collector).items():
        if name in now and _equal(now[name], again.get(name)) and not _equal(now[name], then):  # Not a random one.
            raise UsageError(
                f"{type(model).__name__}.step() changes {name} after it has collected, so each row would hold the step "
                "before. Put self.datacollector.collect(self) last in step(), and at the end of __init__ for step 0. "
                "Then repeat the run or sweep with --rebuild, which keeps its stored replies."
            )


def _collected_anew(model: Any) -> mesa.DataCollector:
    collector = mesa.DataCollector(model.datacollector.model_reporters, model.datacollector.agent_reporters)
    collector.collect(model)
    return collector


def _latest(collector: Any) -> dict[str, Any]:
    """Each reporter's last value. An agent reporter's is a list."""
    latest = {str(name): values[-1] for name, values in collector.model_vars.items() if values}
    if (rows := next(reversed(collector._agent_records.values()), None)) is not None:
        for place, name in enumerate(collector.agent_reporters, 2):
            latest[f"the agents' {name}"] = [row[place] for row in rows]
    return latest


def _equal(first: Any, second: Any) -> bool:
    """Mesa copies what it collects, so other objects cannot be compared, and count as equal."""
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_equal, first, second))
    plain = str | int | float | np.generic | None
    return not (isinstance(first, plain) and isinstance(second, plain)) or str(first) == str(second)


@functools.lru_cache(maxsize=256)
def _ends_by_collecting(step: Any) -> bool:
    """Whether its source shows that after the last ``collect`` it at most resets counters. No reporter is then run."""
    try:
        (function,) = ast.parse(textwrap.dedent(inspect.getsource(step))).body
    except (OSError, TypeError, SyntaxError, ValueError):
        return False
    for statement in reversed(getattr(function, "body", [])):
        if isinstance(statement, ast.Expr) and _called(statement.value) == "collect":
            return True
        if not _only_resets(statement):
            return False
    return False


def _only_resets(statement: ast.stmt) -> bool:
    """
    >>> [_only_resets(ast.parse(line).body[0]) for line in ("m.births = 0", "m.seen.clear()", "m.day += 1", "m.go()")]
    [True, True, False, False]
    """
    if isinstance(statement, ast.If | ast.For):
        return all(map(_only_resets, statement.body + statement.orelse))
    if isinstance(statement, ast.Assign) and any(getattr(each, "attr", "") == "running" for each in statement.targets):
        return True
    return isinstance(statement, ast.Assign | ast.Expr) and _is_empty(statement.value)


def _is_empty(value: ast.expr) -> bool:
    if isinstance(value, ast.Tuple) and value.elts:
        return all(map(_is_empty, value.elts))
    if isinstance(value, ast.Call):
        return _called(value) in _RESETS and not value.args
    return ast.unparse(value) in ("0", "0.0", "None", "False", "''", "[]", "{}", "()")


def _called(value: ast.expr) -> str | None:
    return getattr(value.func, "attr", getattr(value.func, "id", None)) if isinstance(value, ast.Call) else None
