"""Reading a questionnaire in TOML. Each error names its question."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from llmabm import InputError, Parameters
from llmabm.errors import unknown
from llmabm.models.questionnaire.design import (
    ARM,
    MOST_OPTIONS,
    MOST_POINTS,
    MOST_TICKS,
    Arms,
    Assign,
    Branch,
    Condition,
    Design,
    Logic,
    Option,
    Question,
    Rule,
    Shuffle,
    Step,
    escaped,
    only_if,
    points,
)
from llmabm.prompts import read_toml
from llmabm.tables import column_name

MOST_QUESTIONS, MOST_ARMS = 1000, 100
_SLOT = re.compile(r"\{\{|\}\}|\{([^{}]+)\}|[{}]")
_COMPARISON = re.compile(r"(<=|>=|<|>)\s*(-?\d+(?:\.\d+)?)")


def _as_words(value: object) -> object:
    return " ".join(str(value).split()) if isinstance(value, str | int | float) and value is not True else value


Words = Annotated[str, BeforeValidator(_as_words), Field(min_length=1)]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class _Entry(BaseModel, extra="forbid", allow_inf_nan=False):
    id: Name
    text: str | dict[str, str]
    kind: Literal["multiple", "ranking", "number", "info"] | None = None
    options: list[Words] = []
    ordered: bool = False
    off_scale: list[Words] = []
    exclusive: list[Words] = []
    range: tuple[int, int] | None = None
    ends: tuple[Words, Words] | None = None
    rows: dict[Name, Words] = {}
    shuffle_rows: bool = False
    show_if: dict[str, Words | list[Words]] = {}

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        has_options, is_single = bool(self.options), self.kind is None
        low, high = self.range or (0, 1)
        Parameters.refuse(
            {
                "it needs options": self.kind in ("multiple", "ranking") and not has_options,
                f"a question of the kind {self.kind} has no options": self.kind in ("number", "info") and has_options,
                "give options or a range, not both": self.range and has_options and self.kind != "multiple",
                "an info has no range or rows": self.kind == "info" and (self.range or self.rows),
                "a range runs from low to high": low > high or (low == high and self.kind != "multiple"),
                "the range of how many to tick must fit the options": self.kind == "multiple"
                and not 0 <= low <= len(self.options),
                "two options are the same": len({each.casefold() for each in self.options}) < len(self.options),
                "it needs two or more options": "options" in self.model_fields_set and len(self.options) < 2,
                f"it can have {MOST_OPTIONS} options, or {MOST_TICKS} to tick or rank": len(self.options)
                > (MOST_OPTIONS if is_single else MOST_TICKS),
                "ordered is for a question with one answer from options": self.ordered
                and not (is_single and has_options),
                "off_scale lists some of an ordered question's options": self.off_scale
                and not (
                    self.ordered
                    and set(self.off_scale) < set(self.options)
                    and len(self.options) > len(self.off_scale) + 1
                ),
                "exclusive lists some of the options of a multiple question": self.exclusive
                and not (self.kind == "multiple" and set(self.exclusive) < set(self.options)),
                f"ends are for a range of up to {MOST_POINTS} points": self.ends and not self.is_short_range,
                "shuffle_rows needs rows": self.shuffle_rows and not self.rows,
                "its text is blank": not "".join(
                    self.text if isinstance(self.text, str) else self.text.values()
                ).strip(),
            }
        )
        return self

    @property
    def is_short_range(self) -> bool:
        return self.kind is None and self.range is not None and self.range[1] - self.range[0] < MOST_POINTS


class _File(BaseModel, extra="forbid"):
    arms: list[Words] = Field(default=[], max_length=MOST_ARMS)
    within: bool | list[Name] = False
    random_order: list[Name] | list[list[Name]] = []
    questions: list[dict[str, Any]] = Field(min_length=1, max_length=MOST_QUESTIONS)


def read_toml_design(path: Path) -> Design:
    file = _checked(_File, read_toml(path), f"{path}")
    entries = [
        _checked(_Entry, each, f"{path}, question {each.get('id', number)}")
        for number, each in enumerate(file.questions, 1)
    ]
    try:
        return _Builder(file, entries).design()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _checked(form: type[Any], values: Mapping[str, Any], where: str) -> Any:
    for name in values.keys() - form.model_fields.keys():
        above = " Write it above the first [[questions]]." * (name in _File.model_fields)
        raise InputError(f"{where}: {unknown('key', name, form.model_fields)}{above}")
    try:
        return form.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        problem = "use letters, digits and underscores alone" if first["type"] == "string_pattern_mismatch" else problem
        raise InputError(": ".join([where, *map(str, first["loc"][:1]), problem]) + ".") from None


class _Builder:
    """Makes the whole flow for each arm, or with ``within`` for each order of the arms."""

    def __init__(self, file: _File, entries: Sequence[_Entry]) -> None:
        self._entries, self._arms = {entry.id: entry for entry in entries}, file.arms
        self._within = list(self._entries) if file.within is True else file.within or []
        is_nested = file.random_order and isinstance(file.random_order[0], list)
        self._shuffled: list[Any] = (
            list(file.random_order) if is_nested else [file.random_order] * bool(file.random_order)
        )
        self._earlier: dict[str, Question] = {}
        columns = [column_name(name) for entry in entries for name in self._columns(entry)]
        for name in (name for name in columns if columns.count(name) > 1 or name in ("id", ARM, "run")):
            raise InputError(f"The id {name!r} is used twice, or is that of a column that every table has.")
        if len(file.arms) == 1 or len({arm.casefold() for arm in file.arms}) < len(file.arms):
            raise InputError("`arms` must list two or more different names.")
        if self._within and not file.arms:
            raise InputError("`within` needs `arms`.")
        for group in [self._within] * bool(self._within) + self._shuffled:
            self._check_adjacent(group)
        if len(shuffled := [name for group in self._shuffled for name in group]) > len(set(shuffled)):
            raise InputError("A question is in `random_order` twice.")
        if any(0 < len(set(group) & set(self._within)) < len(group) for group in self._shuffled):
            raise InputError("A group in `random_order` must lie wholly inside `within`, or wholly outside.")

    def design(self) -> Design:
        ids, arms = list(self._entries), self._arms
        if not arms:
            return Design(steps=self._steps(ids, ""))
        if not self._within:
            flows: list[Step] = [self._in_arm(ids, arm) for arm in arms]
            return Design(steps=[Arms(key=ARM, factor=ARM, levels=arms, steps=flows)])
        first = min(map(ids.index, self._within))
        last = first + len(self._within)
        before, parts = self._steps(ids[:first], ""), {arm: self._in_arm(ids[first:last], arm) for arm in arms}
        orders = [arms[place:] + arms[:place] for place in range(len(arms))]
        flows = [Branch(steps=[parts[arm] for arm in order]) for order in orders]
        dealt = Arms(key=ARM, factor=ARM, levels=[", then ".join(order) for order in orders], steps=flows)
        return Design(steps=[*before, dealt, *self._steps(ids[last:], "")], within=arms)

    def _in_arm(self, ids: Sequence[str], arm: str) -> Branch:
        return Branch(steps=[Assign(fields={ARM: escaped(arm)}), *self._steps(ids, arm)])

    def _steps(self, ids: Sequence[str], arm: str) -> list[Step]:
        steps: list[Step] = []
        for name in ids:
            group = next((group for group in self._shuffled if name in group), None)
            if group is None:
                steps += self._asking([self._entries[name]], arm)
            elif name == min(group, key=list(self._entries).index):
                steps.append(Shuffle(steps=self._asking([self._entries[each] for each in group], arm)))
        return steps

    def _asking(self, entries: Sequence[_Entry], arm: str) -> list[Step]:
        """None of these can refer to another of them."""
        steps, made = list[Step](), list[Question]()
        for entry in entries:
            try:
                made += (own := list(self._questions(entry, arm)))
                rows: list[Step] = [Shuffle(steps=[*own])] if entry.shuffle_rows else [*own]
                steps += [only_if(self._condition(entry, arm), rows)] if own else []
            except InputError as error:
                raise InputError(f"Question {entry.id}: {error}") from None
        self._earlier |= {each.id: each for each in made if each.kind != "info"}
        return steps

    def _questions(self, entry: _Entry, arm: str) -> Iterator[Question]:
        if not (text := self._piped(self._wording(entry, arm), arm)):
            return
        low, high = entry.range or (None, None)
        kind: Any = entry.kind or (
            "single" if entry.options or entry.is_short_range else "number" if entry.range else "open"
        )
        options = (
            points(*entry.range, [self._piped(each, arm) for each in entry.ends or ("", "")])
            if entry.range and entry.is_short_range
            else list(self._options(entry, arm))
        )
        own_arm = arm if entry.id in self._within else ""
        for row, words in (entry.rows or {"": ""}).items():
            measure = f"{entry.id}_{row}" if row else entry.id
            yield Question(
                id=_in_arm(measure, own_arm),
                kind=kind,
                text=f"{text}\n{self._piped(words, arm)}".strip(),
                options=options,
                low=low,
                high=high,
                measure=measure,
                arm=own_arm,
                names=[entry.id],
                columns=[_in_arm(measure, own_arm)],
            )

    def _options(self, entry: _Entry, arm: str) -> Iterator[Option]:
        scale = [each for each in entry.options if entry.ordered and each not in entry.off_scale]
        are_numbers = all(re.fullmatch(r"-?\d+", each) for each in entry.options)
        for code, given in enumerate(entry.options, 1):
            text, value = self._piped(given, arm), scale.index(given) + 1 if given in scale else None
            code, value = (int(given), value and int(given)) if are_numbers else (code, value)
            yield Option(
                key=str(code), text=text, code=code, reply=text, value=value, is_exclusive=given in entry.exclusive
            )

    def _wording(self, entry: _Entry, arm: str) -> str:
        if isinstance(entry.text, str):
            return entry.text.strip()
        if not arm:
            raise InputError("It has a text for each arm, so it needs `arms`, and a place in any `within`.")
        for name in entry.text.keys() - set(self._arms):
            raise unknown("arm", name, self._arms)
        if arm not in entry.text:
            raise InputError(f'It has no text for the arm {arm!r}. To show that arm nothing, write {arm} = "".')
        return entry.text[arm].strip()

    def _piped(self, text: str, arm: str) -> str:
        def pipe(slot: re.Match[str]) -> str:
            if slot[0] in "{}":
                raise InputError("It has an unmatched brace. Write {{ or }} for one.")
            if not slot[1]:
                return slot[0]
            question = self._named(slot[1].strip(), arm)
            return f"{{answer:{question.id}}}" if question else f"{{field:{slot[1].strip()}}}"

        return _SLOT.sub(pipe, text)

    def _condition(self, entry: _Entry, arm: str) -> Condition | None:
        parts: list[Condition] = [
            Logic(
                join="any",
                parts=[self._test(name, each, arm) for each in ([wanted] if isinstance(wanted, str) else wanted)],
            )
            for name, wanted in entry.show_if.items()
        ]
        return Logic(join="all", parts=parts) if parts else None

    def _test(self, name: str, wanted: str, arm: str) -> Rule:
        question = self._named(name, arm)
        keys = {each.text.casefold(): each.key for each in question.options} if question else {}
        source: Any = "answer" if question else "field"
        subject = question.id if question else name
        if wanted.casefold() in keys:
            return Rule(source=source, subject=subject, op="selected", value=keys[wanted.casefold()])
        if (compared := _COMPARISON.fullmatch(wanted)) and all(re.fullmatch(r"-?\d+", each) for each in keys):
            return Rule.model_validate({"source": source, "subject": subject, "op": compared[1], "value": compared[2]})
        if keys or (name == ARM and wanted not in self._arms):
            raise unknown(f"value of {name}:", wanted, keys or self._arms)
        return Rule(source=source, subject=subject, op="==", value=escaped(wanted))

    def _named(self, name: str, arm: str) -> Question | None:
        """An earlier question, which in a repeated part is this arm's. Any other name is taken for an attribute."""
        found = self._earlier.get(_in_arm(name, arm) if self._within else name) or self._earlier.get(name)
        if not found and name in self._entries:
            raise InputError(f"It refers to {name}, which is not one question that is sure to be answered before it.")
        return found

    def _columns(self, entry: _Entry) -> list[str]:
        measures = [f"{entry.id}_{row}" for row in entry.rows]
        arms = self._arms if entry.id in self._within else []
        return [entry.id, *measures, *(_in_arm(each, arm) for each in measures or [entry.id] for arm in arms)]

    def _check_adjacent(self, group: Sequence[str]) -> None:
        for name in set(group) - self._entries.keys():
            raise unknown("question", name, self._entries)
        places = sorted(map(list(self._entries).index, group))
        if not places or places != list(range(places[0], places[0] + len(group))):
            raise InputError(f"These must stand next to each other in the file, each once: {', '.join(group)}.")


def _in_arm(name: str, arm: str) -> str:
    return f"{name}_{column_name(arm)}" if arm else name
