"""From a questionnaire in TOML to its flow."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from llmabm import InputError
from llmabm.errors import unknown
from llmabm.models.questionnaire.design import (
    ARM,
    PIPE,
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
    negated,
    only_if,
    points,
)
from llmabm.models.questionnaire.route import compares
from llmabm.models.questionnaire.toml_form import Entry, File, read_form
from llmabm.tables import column_name

_SLOT = re.compile(r"\{\{|\}\}|\{([^{}]+)\}|[{}]")
_COMPARISON = re.compile(r"(<=|>=|<|>)\s*(-?\d+(?:\.\d+)?)")


def read_toml_design(path: Path) -> Design:
    file, entries = read_form(path)
    try:
        return _Builder(file, entries).design()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


class _Builder:
    """Makes the whole flow for each arm, or with ``within`` for each order of the arms."""

    def __init__(self, file: File, entries: Sequence[Entry]) -> None:
        self._entries, self._arms = {entry.id: entry for entry in entries}, file.arms
        self._within = list(self._entries) if file.within is True else file.within or []
        self._shuffled = file.shuffled
        self._earlier: dict[str, Question] = {}
        self._may_be_blank: set[str] = set()
        self._check(entries)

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

    def _asking(self, entries: Sequence[Entry], arm: str) -> list[Step]:
        """None of these can refer to another of them."""
        steps, made = list[Step](), list[Question]()
        for entry in entries:
            try:
                made += (own := list(self._questions(entry, arm)))
                rows: list[Step] = [Shuffle(steps=[*own])] if entry.shuffle_rows else [*own]
                condition = self._condition(entry, arm, own)
                steps += [only_if(condition, rows)] if own else []
                if (
                    condition
                    or entry.kind == "multiple"
                    or (isinstance(entry.text, dict) and "" in entry.text.values())
                ):
                    self._may_be_blank |= {each.id for each in own}
            except InputError as error:
                raise InputError(f"Question {entry.id}: {error}") from None
        self._earlier |= {each.id: each for each in made if each.kind != "info"}
        return steps

    def _questions(self, entry: Entry, arm: str) -> Iterator[Question]:
        if not (text := self._piped(self._wording(entry, arm), arm)):
            return
        low, high = entry.range or (None, None)
        options = list(self._options(entry, arm))
        own_arm = arm if entry.id in self._within else ""
        for row, words in (entry.rows or {"": ""}).items():
            measure = f"{entry.id}_{row}" if row else entry.id
            yield Question(
                id=_in_arm(measure, own_arm),
                kind=entry.asked_as,
                text=f"{text}\n{self._piped(words, arm)}".strip(),
                options=options,
                low=low,
                high=high,
                measure=measure,
                arm=own_arm,
                names=[entry.id],
                columns=[_in_arm(measure, own_arm)],
            )

    def _options(self, entry: Entry, arm: str) -> Iterator[Option]:
        if entry.range and entry.is_short_range:
            yield from points(*entry.range, [self._piped(each, arm) for each in entry.ends or ("", "")])
            for code, given in enumerate(entry.off_scale, entry.range[1] + 1):
                yield Option(key=str(code), text=(text := self._piped(given, arm)), code=code, reply=text)
        scale = [each for each in entry.options if entry.ordered and each not in entry.off_scale]
        are_numbers = all(re.fullmatch(r"-?\d+", each) for each in entry.options)
        for code, given in enumerate(entry.options, 1):
            text, value = self._piped(given, arm), scale.index(given) + 1 if given in scale else None
            code, value = (int(given), value and int(given)) if are_numbers else (code, value)
            yield Option(
                key=str(code), text=text, code=code, reply=text, value=value, is_exclusive=given in entry.exclusive
            )

    def _wording(self, entry: Entry, arm: str) -> str:
        if isinstance(entry.text, str):
            return entry.text.strip()
        if not arm:
            raise InputError(
                "It has a text for each arm, so the file needs `arms`. If the file has `within`, list it there too."
            )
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

    def _condition(self, entry: Entry, arm: str, questions: Sequence[Question]) -> Condition | None:
        """Its ``show_if``, and that no answer which it pipes is blank."""
        texts = (text for each in questions for text in (each.text, *(option.text for option in each.options)))
        piped = {name for text in texts for source, name in PIPE.findall(text) if source == "answer"}
        parts: list[Condition] = [
            Logic(
                join="any",
                parts=[self._rule(name, each, arm) for each in ([wanted] if isinstance(wanted, str) else wanted)],
            )
            for name, wanted in entry.show_if.items()
        ]
        parts += [
            negated(Rule(source="answer", subject=name, op="empty")) for name in sorted(piped & self._may_be_blank)
        ]
        return Logic(join="all", parts=parts) if parts else None

    def _rule(self, name: str, wanted: str, arm: str) -> Rule:
        question = self._named(name, arm)
        keys = {each.text.casefold(): each.key for each in question.options} if question else {}
        source: Any = "answer" if question else "field"
        subject = question.id if question else name
        if wanted.casefold() in keys:
            return Rule(source=source, subject=subject, op="selected", value=keys[wanted.casefold()])
        about = {"source": source, "subject": subject, "must_be_met": not question and name != ARM}
        if compared := _COMPARISON.fullmatch(wanted):
            rule = Rule.model_validate(about | {"op": compared[1], "value": compared[2]})
            if not keys or any(compares(text, rule) for text in keys):
                return rule
        if keys or (name == ARM and wanted not in self._arms):
            raise unknown(f"value of {name}:", wanted, keys or self._arms)
        return Rule.model_validate(about | {"op": "==", "value": escaped(wanted)})

    def _named(self, name: str, arm: str) -> Question | None:
        """An earlier question, which in a repeated part is this arm's. Any other name is taken for an attribute."""
        found = self._earlier.get(_in_arm(name, arm) if self._within else name) or self._earlier.get(name)
        if not found and name in self._entries:
            raise InputError(f"It refers to {name}, which is not one question that is sure to be answered before it.")
        return found

    def _columns(self, entry: Entry) -> list[str]:
        measures = [f"{entry.id}_{row}" for row in entry.rows]
        arms = self._arms if entry.id in self._within else []
        return [entry.id, *measures, *(_in_arm(each, arm) for each in measures or [entry.id] for arm in arms)]

    def _check(self, entries: Sequence[Entry]) -> None:
        columns = Counter(column_name(name) for entry in entries for name in self._columns(entry))
        for name in (name for name in columns if columns[name] > 1 or name in ("id", ARM, "run")):
            raise InputError(f"The id {name!r} is used twice, or is that of a column that every table has.")
        if len(self._arms) == 1 or len({arm.casefold() for arm in self._arms}) < len(self._arms):
            raise InputError("`arms` must list two or more different names.")
        if self._within and not self._arms:
            raise InputError("`within` needs `arms`.")
        for group in [self._within] * bool(self._within) + self._shuffled:
            self._check_adjacent(group)
        if len(shuffled := [name for group in self._shuffled for name in group]) > len(set(shuffled)):
            raise InputError("A question is in `random_order` twice.")
        if any(0 < len(set(group) & set(self._within)) < len(group) for group in self._shuffled):
            raise InputError("A group in `random_order` must lie wholly inside `within`, or wholly outside.")

    def _check_adjacent(self, group: Sequence[str]) -> None:
        for name in set(group) - self._entries.keys():
            raise unknown("question", name, self._entries)
        places = sorted(map(list(self._entries).index, group))
        if not places or places != list(range(places[0], places[0] + len(group))):
            raise InputError(f"These must stand next to each other in the file, each once: {', '.join(group)}.")


def _in_arm(name: str, arm: str) -> str:
    return f"{name}_{column_name(arm)}" if arm else name
