"""Arithmetic in a scenario, such as "2 * amount", and texts with names in braces."""

import ast
import functools
import math
import re
from collections.abc import Collection, Mapping
from typing import Any

import simpleeval

from llmabm.errors import unknown
from llmabm.models.scenario.mistakes import Mistake, Place

LONGEST = 500
FUNCTIONS = {"min": min, "max": max, "abs": abs, "round": round}
SLOT = re.compile(r"\{\{|\}\}|\{([^\W\d]\w*(?:\.\w+)?)\}")
_PARTS = (
    *(ast.Expression, ast.Constant, ast.Name, ast.Attribute, ast.Load, ast.Call, ast.IfExp, ast.Compare, ast.BoolOp),
    *(ast.BinOp, ast.UnaryOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.USub, ast.Not),
    *(ast.boolop, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)
Formula = bool | int | float | str


def key(name: str) -> str:
    """How a name is written in a formula.

    >>> key("Mary Ann"), key("O'Neil")
    ('mary_ann', 'o_neil')
    """
    return re.sub(r"\W+", "_", name.casefold()).strip("_")


def check_formula(formula: Formula, known: Collection[str], place: Place) -> None:
    for name in names_in(formula, place):
        _check_name(name, known, place)


def check_text(text: str, known: Collection[str], place: Place) -> None:
    for name in slots_in(text):
        _check_name(name, known, place)


def slots_in(text: str) -> list[str]:
    return list(dict.fromkeys(name.casefold() for name in SLOT.findall(text) if name))


def names_in(formula: Formula, place: Place) -> list[str]:
    if not isinstance(formula, str):
        return []
    if (tree := _parsed(formula)) is None:
        raise Mistake(
            place,
            f"{formula[:80]!r} is not a number or a formula. A formula has up to {LONGEST} characters, and may use "
            f"names, + - * / // %, comparisons such as == and <=, and, or, not, and {', '.join(FUNCTIONS)}.",
        )
    called = [part.func for part in ast.walk(tree) if isinstance(part, ast.Call)]
    return [part.id for part in ast.walk(tree) if isinstance(part, ast.Name) and part not in called]


def value_of(formula: Formula, values: Mapping[str, Any], place: Place) -> Any:
    """A number, or true or false."""
    if not isinstance(formula, str):
        return formula
    try:
        value = simpleeval.SimpleEval(names=values, functions=FUNCTIONS).eval(formula, _parsed(formula))
        if isinstance(value, str) or not math.isfinite(value):
            raise ValueError("it does not give a number")
    except (ArithmeticError, TypeError, ValueError, simpleeval.InvalidExpression) as error:
        raise Mistake(place, f"The formula {formula!r} cannot be worked out: {error}.") from error
    return value


def filled(text: str, values: Mapping[str, Any]) -> str:
    """
    >>> filled("{Player} has {fund.coins} {{sic}}.", {"player": "Ann", "fund.coins": 2.50})
    'Ann has 2.5 {sic}.'
    """

    def shown(slot: re.Match[str]) -> str:
        value = values[slot[1].casefold()] if slot[1] else slot[0][0]
        return f"{value:.10g}" if isinstance(value, float) else str(value)

    return SLOT.sub(shown, text)


def _check_name(name: str, known: Collection[str], place: Place) -> None:
    if name not in known:
        raise Mistake(place, unknown("name", name, known))


class _Flattened(ast.NodeTransformer):
    """``Ann.coins`` becomes one name, "ann.coins", so that a formula can reach no attribute of any object."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.Name:
        return ast.Name(ast.unparse(node).casefold(), ast.Load())

    def visit_Name(self, node: ast.Name) -> ast.expr:
        name = node.id.casefold()
        return ast.Constant(name == "true") if name in ("true", "false") else ast.Name(name, ast.Load())


@functools.lru_cache(maxsize=1024)
def _parsed(formula: str) -> ast.expr | None:
    try:
        tree = _Flattened().visit(ast.parse(formula.strip(), mode="eval")) if len(formula) <= LONGEST else None
    except (SyntaxError, ValueError, RecursionError):
        return None
    if tree is None or not all(isinstance(part, _PARTS) for part in ast.walk(tree)):
        return None
    calls = (part.func for part in ast.walk(tree) if isinstance(part, ast.Call))
    body: ast.expr = tree.body
    return body if all(isinstance(each, ast.Name) and each.id in FUNCTIONS for each in calls) else None
