"""Categories, and the cells that hold one or several of their names."""

import os
from collections.abc import Iterable, Mapping

from llmabm.errors import InputError
from llmabm.prompts import read_toml
from llmabm.tables import MISSING
from llmabm.tables.cells import plain_label

NONE = "none of these"
"""The code of a text that fits no category. It is always on offer."""
SEPARATOR = "; "
MOST_CATEGORIES = 25


def read_categories(path: str | os.PathLike[str]) -> dict[str, str]:
    """Read a TOML file whose lines are ``name = "definition"``.

    Args:
        path: The file.

    Returns:
        Each category's definition, by its name.

    Raises:
        InputError: A definition is blank or not text, two names differ by case alone, or there are not 1 to 25.
    """
    given = read_toml(os.fspath(path))
    try:
        return checked(given["categories"] if isinstance(given.get("categories"), dict) and len(given) == 1 else given)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def checked(categories: Mapping[str, object]) -> dict[str, str]:
    found: dict[str, str] = {}
    for given, definition in categories.items():
        name = " ".join(given.split())
        if not (isinstance(definition, str) and definition.strip()):
            raise InputError(f'The category {name!r} needs a definition, as in cost = "Mentions a price or a tax."')
        if ";" in name or name.lower() in MISSING or key_of(name) in map(key_of, found):
            raise InputError(
                f"A category cannot be named {name!r}. A name must have no semicolon, not be NA, and differ from the "
                "others."
            )
        found[NONE if key_of(name) == NONE else name] = " ".join(definition.split())
    if not 1 <= len(found.keys() - {NONE}) <= MOST_CATEGORIES:
        raise InputError(f"There must be 1 to {MOST_CATEGORIES} categories, not {len(found.keys() - {NONE})}.")
    return found


def key_of(code: str) -> str:
    """
    >>> key_of(" Public  Health"), key_of("none_of_these"), key_of("2.0")
    ('public health', 'none of these', '2')
    """
    return plain_label(code.replace("_", " "))


def keys_in(cell: str) -> frozenset[str]:
    """The codes that a cell holds. A missing value holds none."""
    return frozenset() if cell.strip().lower() in MISSING else frozenset(map(key_of, cell.split(";"))) - {""}


def joined(codes: Iterable[str]) -> str:
    return SEPARATOR.join(codes) or NONE
