"""A survey's flow and its blocks, with their loops and skip logic."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from llmabm import InputError
from llmabm.models.questionnaire.design import (
    LOOP_COUNT,
    Assign,
    Branch,
    Condition,
    Design,
    End,
    Logic,
    Rule,
    Step,
    negated,
    only_if,
)
from llmabm.models.questionnaire.qualtrics.options import carried_if
from llmabm.models.questionnaire.qualtrics.payloads import Payload, in_order, mapping, media_in
from llmabm.models.questionnaire.qualtrics.questions import UNSEEN, fields_set, has_picture, steps_of
from llmabm.models.questionnaire.qualtrics.randomising import as_randomised, randomiser
from llmabm.models.questionnaire.qualtrics.references import Names, Place
from llmabm.tables import read_text

MOST_MEGABYTES, MOST_STEPS, MOST_ARMS_OF_A_NUMBER = 50, 20_000, 12
_BLOCKS, _GROUPS = ("Block", "Standard", "Default"), ("Group", "Root", "Authenticator", "TableOfContents")


def read_qsf(path: Path) -> Design:
    if path.is_file() and path.stat().st_size > MOST_MEGABYTES * 10**6:
        raise InputError(f"{path} is larger than the limit of {MOST_MEGABYTES} MB.")
    text = read_text(path)
    try:
        return _Survey(json.loads(text)["SurveyElements"]).design()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(
            f"{path} is not a whole Qualtrics survey ({type(error).__name__}: {str(error)[:100]}). In Qualtrics, "
            "choose Tools, Import/Export, Export survey."
        ) from None


class _Survey:
    def __init__(self, elements: Sequence[Payload]) -> None:
        def payloads(kind: str) -> list[Any]:
            return [each["Payload"] for each in elements if each.get("Element") == kind]

        self._questions = {each["QuestionID"]: each for each in payloads("SQ") if each}
        self._blocks = {each["ID"]: each for own in payloads("BL") for each in mapping(own).values()}
        self._flow: Payload = payloads("FL")[0]
        self._place = Place(Names(self._questions, dict.fromkeys(self._used(self._flow))))
        self._unseen: dict[str, dict[str, None]] = {}
        self._notes, self._count = list[str](), 0

    def design(self) -> Design:
        steps = self._steps(self._flow)
        unseen = [f"Left out, as {what}: {', '.join(tags)}." for what, tags in self._unseen.items()]
        return Design(steps=steps, notes=[*unseen, *dict.fromkeys(self._notes)])

    def _used(self, element: Payload) -> Iterator[str]:
        if element.get("Type") in _BLOCKS:
            yield from (
                each["QuestionID"] for each in self._elements(self._blocks[element["ID"]]) if "QuestionID" in each
            )
        for each in mapping(element.get("Flow")).values():
            yield from self._used(each)

    def _elements(self, block: Payload) -> list[Payload]:
        return list(mapping(block.get("BlockElements")).values())

    def _steps(self, element: Payload) -> list[Step]:
        return [self._step(each) for each in mapping(element.get("Flow")).values()]

    def _step(self, element: Payload) -> Step:
        match kind := element.get("Type"):
            case _ if kind in _BLOCKS:
                return self._block(self._blocks[element["ID"]])
            case _ if kind in _GROUPS:
                return Branch(steps=self._steps(element))
            case "Branch":
                return Branch(condition=self._place.condition(element.get("BranchLogic")), steps=self._steps(element))
            case "EndSurvey":
                return End()
            case "EmbeddedData":
                return self._embedded(element)
            case "BlockRandomizer" | "Randomizer":
                children, steps = mapping(element.get("Flow")).values(), self._steps(element)
                titles = [mapping(self._blocks.get(each.get("ID"), each)).get("Description") or "" for each in children]
                pick = int(element.get("SubSet") or len(steps))
                return randomiser(steps, pick, element["FlowID"], [" ".join(str(each).split()) for each in titles])
            case "WebService":
                self._notes.append("Left out: a call to a web service.")
                names = (each["value"] for each in mapping(element.get("ResponseMap")).values())
                return Assign(fields=dict.fromkeys(names, "{unknown:a web service, which llmabm does not call}"))
        raise InputError(f"Its flow has an element of the type {kind}, which llmabm cannot follow. Take it out.")

    def _embedded(self, element: Payload) -> Step:
        """A field with no value comes from the survey's link or a panel. Here it can come from the population."""
        given = {
            each["Field"]: each["Value"]
            for each in element.get("EmbeddedData") or []
            if each.get("Value") not in (None, "")
        }
        picture = "{unknown:a picture, which llmabm cannot show}"
        fields = {name: picture if media_in(value) else self._place.text(value) for name, value in given.items()}
        steps = [self._dealt(name, text, element) or Assign(fields={name: text}) for name, text in fields.items()]
        return Assign(fields=fields) if all(isinstance(each, Assign) for each in steps) else Branch(steps=steps)

    def _dealt(self, name: str, text: str, element: Payload) -> Step | None:
        """A random number with few values is a way to deal arms."""
        ends = re.fullmatch(r"\{random:(\d+):(\d+)\}", text)
        if not ends or not 0 < int(ends[2]) - int(ends[1]) < MOST_ARMS_OF_A_NUMBER:
            return None
        values = [str(each) for each in range(int(ends[1]), int(ends[2]) + 1)]
        return randomiser([Assign(fields={name: each}) for each in values], 1, f"{element['FlowID']} {name}", values)

    def _block(self, block: Payload) -> Step:
        options, name = mapping(block.get("Options")), " ".join(str(block.get("Description") or "").split())
        if not name or sum(each.get("Description") == block["Description"] for each in self._blocks.values()) > 1:
            name = f"{name} {block['ID']}".strip()  # It may name a factor.
        if options.get("Looping") not in ("Static", "Question"):
            return Branch(steps=self._pages(block, self._place, name))
        return self._loop(block, mapping(options.get("LoopingOptions")), name)

    def _loop(self, block: Payload, loop: Payload, name: str) -> Step:
        """A copy of the block for each round. Its rounds are listed, or are the choices of an earlier question."""
        rows = {
            key: {f"Field/{at}": str(cell) for at, cell in mapping(row).items()}
            for key, row in mapping(loop.get("Static")).items()
        }
        conditions: dict[str, Condition | None] = dict.fromkeys(rows)
        if block["Options"]["Looping"] == "Question":
            qid, *_, group = str(loop.get("Locator")).removeprefix("q://").partition("?")[0].split("/")
            choices = in_order(self._questions.get(qid, {}), "Choice") or {"1": {}}
            rows = {key: rows.get(key, {}) | {"Field/1": str(each.get("Display"))} for key, each in choices.items()}
            conditions = {key: carried_if(self._place, qid, key, group) for key in rows}
        looped, counter = [each.get("QuestionID", "") for each in self._elements(block)], LOOP_COUNT + block["ID"]
        rounds: dict[str, Step] = {}
        for key, row in rows.items():
            merged = row | {"CurrentLoopNumber": f"${{e://Field/{counter}}}", "TotalLoops": str(len(rows))}
            pages = self._pages(block, Place(self._place.names, key, looped, merged), f"{name} {key}")
            rounds[key] = Branch(
                condition=conditions[key], steps=[Assign(fields={counter: f"{{count:{counter}}}"}), *pages]
            )
        return Branch(
            steps=as_randomised(rounds, loop | {"Type": loop.get("Randomization")}, name, {key: key for key in rounds})
        )

    def _pages(self, block: Payload, place: Place, name: str) -> list[Step]:
        steps: dict[str, Step] = {}
        skips: list[tuple[Condition, str]] = []
        follows_picture = False
        for element in self._elements(block):
            if element.get("Type") != "Question":
                follows_picture = False
                continue
            if (count := self._count + 1) > MOST_STEPS:
                raise InputError(f"With its loops, it has more than the limit of {MOST_STEPS:,} questions.")
            self._count, payload = count, self._questions[qid := element["QuestionID"]]
            skips = [(condition, goal) for condition, goal in skips if goal != qid]
            if what := UNSEEN.get(payload["QuestionType"]):
                self._unseen.setdefault(what, {})[place.names.exported(qid, "")] = None
                own = fields_set(payload)
            else:
                own = [steps_of(payload, place, follows_picture)]
                follows_picture |= payload["QuestionType"] == "DB" and has_picture(payload, place)
            is_not_skipped = Logic(join="none", parts=[condition for condition, _ in skips]) if skips else None
            for condition, goal in _skip_rules(element, payload, place):
                if goal == "ENDOFSURVEY":
                    own.append(Branch(condition=condition, steps=[End()]))
                else:
                    skips.append((condition, goal))
            if own:
                steps[qid] = only_if(is_not_skipped, own)
        options = mapping(block.get("Options"))
        settings = mapping(options.get("Randomization")) | {"Type": options.get("RandomizeQuestions")}
        return as_randomised(steps, settings, name, {qid: place.names.exported(qid, "") for qid in steps})


def _skip_rules(element: Payload, payload: Payload, place: Place) -> Iterator[tuple[Condition, str]]:
    """Each rule with where it leads. It applies only if its question was shown, and no earlier rule of it did."""
    earlier: list[Condition] = []
    for skip in mapping(element.get("SkipLogic")).values():
        locator = str(skip.get("ChoiceLocator") or skip.get("Locator"))
        rule = place.rule(locator, str(skip.get("Condition")), skip.get("Value", ""))
        row = re.search(r"/(?:SelectableAnswer|Choice\w+EntryValue)/(\w+)", locator)
        shown = Rule(source="answer", subject=place.answer(payload["QuestionID"], row[1] if row else ""), op="shown")
        yield Logic(join="all", parts=[shown, rule, *map(negated, earlier)]), str(skip.get("SkipToDestination"))
        earlier.append(rule)
