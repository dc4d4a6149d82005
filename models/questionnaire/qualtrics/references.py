"""How one part of a survey refers to another: the names of answers, piped text and logic."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from llmabm.models.questionnaire.design import Condition, Logic, Rule, escaped, negated
from llmabm.models.questionnaire.qualtrics.payloads import Payload, in_order, mapping, plain_text
from llmabm.tables import column_name

NO_ANSWER = "DB", "Timing", "Meta", "Captcha"
_PIPED = re.compile(r"(\$e\{(?:[^{}]|\{[^{}]*\})*\}|\$\{[^{}]*\})")
_OPERATORS = {
    **{"EqualTo": "==", "GreaterThan": ">", "GreaterThanOrEqual": ">=", "LessThan": "<", "LessThanOrEqual": "<="},
    **{
        "Selected": "selected",
        "Displayed": "shown",
        "Empty": "empty",
        "Contains": "contains",
        "MatchesRegex": "matches",
    },
}


def has_rows(payload: Payload) -> bool:
    """Whether each of its choices is a question of its own."""
    return payload["QuestionType"] in ("Matrix", "Slider") or payload.get("Selector") == "FORM"


class Names:
    """Each answer is named as its column in Qualtrics' export is. Two that are alike get their ids too."""

    def __init__(self, questions: Mapping[str, Payload], used: Iterable[str]) -> None:
        self.questions = questions
        answered = [qid for qid in used if questions[qid]["QuestionType"] not in NO_ANSWER]
        rows = {qid: in_order(questions[qid], "Choice") if has_rows(questions[qid]) else [""] for qid in answered}
        self._uses = Counter(column_name(self.exported(qid, row)) for qid, own in rows.items() for row in own)
        self._uses.update(["id", "arm", "run"])

    def exported(self, qid: str, row: str) -> str:
        payload = self.questions[qid]
        tag = str(payload.get("DataExportTag") or qid)
        name = mapping(payload.get("ChoiceDataExportTags")).get(row) or f"{tag}_{row}" if row else tag
        return re.sub(r"[{}]", "", str(name)).strip()

    def of(self, qid: str, row: str) -> str:
        if qid not in self.questions or self.questions[qid]["QuestionType"] in NO_ANSWER:
            return qid
        name = self.exported(qid, row if has_rows(self.questions[qid]) else "")
        return name if self._uses[column_name(name)] <= 1 else f"{name}_{qid}"


@dataclass(frozen=True)
class Place:
    """Where a text or a rule stands. In a loop, ``looped`` are its questions and ``merged`` its fields."""

    names: Names
    loop: str = ""
    looped: Collection[str] = ()
    merged: Mapping[str, str] = field(default_factory=dict)

    def answer(self, qid: str, row: str = "") -> str:
        return f"{self.loop}_" * (qid in self.looped) + self.names.of(qid, row)

    def html(self, html: object) -> str:
        """With the loop's own fields put in, which may hold a picture or other pipes."""
        text = "" if html is None else str(html)
        return re.sub(r"\$\{lm://([^{}]*)\}", lambda pipe: self.merged.get(pipe[1], "" if self.loop else pipe[0]), text)

    def text(self, html: object) -> str:
        parts = _PIPED.split(plain_text(self.html(html)))
        return "".join(self._pipe(part) if place % 2 else escaped(part) for place, part in enumerate(parts))

    def condition(self, logic: Any) -> Condition | None:
        """In Qualtrics, "and" binds more tightly than "or"."""
        groups = _numbered(logic)
        if not (groups := [group for group in groups if _numbered(group)]):
            return None

        def group_of(group: Payload) -> Condition:
            return _joined([(each.get("Conjuction") == "Or", self._expression(each)) for each in _numbered(group)])

        return _joined([(group.get("Type") == "ElseIf", group_of(group)) for group in groups])

    def rule(self, locator: str, operator: str, value: object = "") -> Condition:
        """Of the answer that a locator such as q://QID3/SelectableChoice/2 points to."""
        op, is_negated = _operator(operator)
        qid, what, *keys = [*locator.removeprefix("q://").split("/"), ""][: max(2, locator.count("/") - 1)]
        payload = self.names.questions.get(qid, {"QuestionType": ""})
        match what, keys, op:
            case "SelectableChoice", [key], "selected" if payload["QuestionType"] == "MC":
                rule = Rule(source="answer", subject=self.answer(qid), op="selected", value=key)
            case "SelectableAnswer", [row, key], "selected":
                rule = Rule(source="answer", subject=self.answer(qid, row), op="selected", value=key)
            case "QuestionDisplayed", [], "shown" if not has_rows(payload):
                rule = Rule(source="answer", subject=self.answer(qid), op="shown")
            case _ if op and op not in ("selected", "shown") and (entry := self._entry(qid, what, keys)):
                rule = self._comparison("answer", entry, op, value)
            case _:
                rule = _unknown(f"the rule {locator} {operator}, which llmabm cannot follow")
        return negated(rule) if is_negated else rule

    def _expression(self, expression: Payload) -> Condition:
        kind, left = expression.get("LogicType"), str(expression.get("LeftOperand") or "")
        operator, right = str(expression.get("Operator")), expression.get("RightOperand", "")
        if kind == "Question":
            return self.rule(left or str(expression.get("ChoiceLocator")), operator, right)
        if kind == "BooleanValue":
            return Logic(join="all" if expression.get("Value") in (True, "true", 1) else "any", parts=[])
        op, is_negated = _operator(operator)
        if kind == "LoopAndMerge" and op == "==" and left.removeprefix("lm://") in self.merged:
            is_equal = self.merged[left.removeprefix("lm://")] == str(right)
            return Logic(join="all" if is_equal != is_negated else "any", parts=[])
        if kind != "EmbeddedField" or op in (None, "selected", "shown"):
            return _unknown(f"a rule of the kind {kind}, which llmabm cannot follow")
        rule = self._comparison("field", left, str(op), right)
        return negated(rule) if is_negated else rule

    def _comparison(self, source: str, subject: str, op: str, value: object) -> Rule:
        if op != "matches":
            return Rule.model_validate({"source": source, "subject": subject, "op": op, "value": self.text(value)})
        pattern = re.sub(r"^/(.*)/i?$", r"\1", str(value))
        try:
            re.compile(pattern)
        except re.error:
            return _unknown(f"the pattern {pattern}, which llmabm cannot read")
        return Rule.model_validate({"source": source, "subject": subject, "op": op, "value": escaped(pattern)})

    def _entry(self, qid: str, what: str, keys: list[str]) -> str | None:
        """The name of a typed answer, or of a slider's. What is typed beside an option has none."""
        payload = self.names.questions.get(qid)
        if payload and payload["QuestionType"] in ("TE", "Slider") and what.endswith("EntryValue"):
            return self.answer(qid, next(iter(keys), ""))
        return None

    def _pipe(self, piped: str) -> str:
        scheme, _, rest = piped[2:-1].partition("://")
        qid, *path = rest.split("/")
        payload = self.names.questions.get(qid, {})
        match scheme, path:
            case "e", [_, *_] if qid == "Field":
                return f"{{field:{'/'.join(path)}}}"
            case "rand", [span] if qid == "int" and (ends := re.fullmatch(r"(\d+):(\d+)", span)):
                return "{{random:{}:{}}}".format(*sorted(map(int, ends.groups())))
            case "q", ["ChoiceGroup", "SelectedChoices"] if payload.get("QuestionType") == "MC":
                return f"{{answer:{self.answer(qid)}}}"
            case "q", ["ChoiceGroup", "SelectedAnswers", row]:
                return f"{{answer:{self.answer(qid, row)}}}"
            case "q", ["QuestionText"] if payload and "${q:" not in str(payload.get("QuestionText")):
                return self.text(payload.get("QuestionText"))
            case "q", [what, *keys] if entry := self._entry(qid, what, keys):
                return f"{{answer:{entry}}}"
        return f"{{unknown:the piped text {re.sub('[${}]', '', piped)}, which llmabm cannot fill in}}"


def _operator(name: str) -> tuple[str | None, bool]:
    """Its meaning, and whether that is negated."""
    if name == "DoesNotContain":
        return "contains", True
    return _OPERATORS.get(name.removeprefix("Not")), name.startswith("Not")


def _unknown(what: str) -> Rule:
    return Rule(source="unknown", subject=what)


def _numbered(logic: Any) -> list[Payload]:
    parts = mapping(logic)
    return [parts[key] for key in sorted(filter(str.isdecimal, parts), key=int)]


def _joined(parts: list[tuple[bool, Condition]]) -> Condition:
    """Each part comes with whether "or" stands before it."""
    alternatives: list[list[Condition]] = []
    for is_or, part in parts:
        if is_or or not alternatives:
            alternatives.append([])
        alternatives[-1].append(part)
    return Logic(join="any", parts=[Logic(join="all", parts=each) for each in alternatives])
