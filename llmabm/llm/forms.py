"""Reading a form out of a reply, and the ways in which JSON can fit a form and yet not be the LLM's answer."""

import contextlib
import dataclasses
import functools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from llmabm.errors import InputError
from llmabm.parameters import check_size

Schema = TypeVar("Schema", bound=BaseModel)

_STRING = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?')


def read_json(text: str, schema: type[Schema]) -> Schema | None:
    """The one JSON object in ``text`` that fits ``schema``, fenced or not.

    Other keys are dropped. But an object that has such a key, at any depth, and leaves a field to its default, is no
    answer: that key may have been meant for that field. Nor is a copy of the schema.
    """
    decoder, found, position = json.JSONDecoder(), [], 0
    while (start := text.find("{", position)) >= 0:
        try:
            data, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            return None  # An object nested in a broken one is not the answer.
        with contextlib.suppress(InputError, ValidationError):
            check_size("A reply", data)
            schema.model_validate_json(own := text[start:position])  # A schema may forbid other keys.
            if not _echoes(data, schema) and not _has_wrong_keys(own, schema):
                found.append(schema.model_validate_json(own, extra="ignore"))
    return found[0] if found and all(other == found[0] for other in found) else None


def reaches_a_limit(text: str, schema: str) -> bool:
    """Whether a text in some JSON is just as long as a ``maxLength`` of the schema, and so may have been cut short."""
    if "maxLength" not in schema:
        return False
    limits = {rules["maxLength"] for rules in _objects(json.loads(schema)) if _can_cut(rules)}
    for string, as_a_key in _STRING.findall(text):
        with contextlib.suppress(ValueError):
            if not as_a_key and len(json.loads(string)) in limits:
                return True
    return False


def without_limits(schema: str) -> str:
    """A JSON Schema under which no back end ends a text by force."""
    whole = json.loads(schema)
    for rules in filter(_can_cut, list(_objects(whole))):
        del rules["maxLength"]
    return json.dumps(whole, ensure_ascii=False)


def _can_cut(rules: dict[str, Any]) -> bool:
    """A code of a fixed length always reaches its limit."""
    return isinstance(rules.get("maxLength"), int) and rules["maxLength"] != rules.get("minLength")


def _objects(data: Any) -> Iterator[dict[str, Any]]:
    if isinstance(data, dict):
        yield data
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from _objects(item)


def _echoes(data: Any, schema: type[BaseModel]) -> bool:
    """Whether an object in it copies the schema, or a schema inside that."""
    return any(_copies(each, part) for each in _objects(data) for part in _parts(schema))


def _copies(given: dict[str, Any], part: dict[str, Any]) -> bool:
    """It repeats two or more entries, or fills a field of free text with that field's own title or description."""
    fields = {name: rules for name, rules in part.get("properties", {}).items() if not {"enum", "const"} & set(rules)}
    repeated = sum(key in part and (key == "properties" or value == part[key]) for key, value in given.items())
    return repeated > 1 or any(
        isinstance(given.get(name), str) and given[name] in (rules.get("title"), rules.get("description"))
        for name, rules in fields.items()
    )


@functools.lru_cache(maxsize=256)
def _parts(schema: type[BaseModel]) -> list[dict[str, Any]]:
    whole = schema.model_json_schema()
    return [whole, *whole.get("$defs", {}).values()]


def _has_wrong_keys(text: str, schema: type[BaseModel]) -> bool:
    """Whether an object in some valid JSON has an unknown key, and leaves a field to its default."""
    try:
        return _with_wrong_keys(schema.model_validate_json(text, extra="allow"))
    except AttributeError:  # A dataclass with slots has no room for an unknown key, so we cannot tell what it lacks.
        return True


def _with_wrong_keys(value: Any) -> bool:
    if isinstance(value, BaseModel):
        names = type(value).model_fields.keys()
        # Another key can bear the name of a field that has an alias, and pydantic then counts that field as set.
        given = value.model_fields_set - (value.model_extra or {}).keys()
        return bool(value.model_extra and names - given) or _with_wrong_keys([vars(value)[name] for name in names])
    if dataclasses.is_dataclass(value):
        fields = {field: getattr(value, field.name, None) for field in dataclasses.fields(value)}
        others = getattr(value, "__dict__", {}).keys() - {field.name for field in fields}
        return bool(others and any(map(_is_default, fields, fields.values()))) or _with_wrong_keys([*fields.values()])
    items = value.values() if isinstance(value, Mapping) else value
    return isinstance(value, Mapping | list | tuple | set | frozenset) and any(map(_with_wrong_keys, items))


def _is_default(field: "dataclasses.Field[Any]", value: Any) -> bool:
    factory = field.default_factory
    return bool(value == (field.default if factory is dataclasses.MISSING else factory()))
