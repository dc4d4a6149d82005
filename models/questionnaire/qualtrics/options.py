"""A question's choices as options, and whether they are a scale."""

import itertools
import re
from collections.abc import Mapping, Sequence

from llmabm.models.questionnaire.design import Condition, Option, negated
from llmabm.models.questionnaire.qualtrics.payloads import Payload, in_order, mapping
from llmabm.models.questionnaire.qualtrics.references import Place
from llmabm.respondents import sounds_like_no_answer

_NUMBER_FIRST = re.compile(r"\(?(?P<number>[-+]?\d+)(?:$|[\s:.)=\u2013\u2014-]+(?P<label>\D.*|$))")
_NUMBER_LAST = re.compile(r"(?P<label>\D*?)[\s:=]*\(?(?P<number>[-+]?\d+)\)?")
_GRADED = re.compile(
    r"\b(strongly|somewhat|very|extremely|slightly|moderately|fairly|definitely|probably|neither|not at all|not too|"
    r"a little|a lot|a great deal|never|rarely|sometimes|often|always|much (?:more|less))\b",
    re.IGNORECASE,
)
_NO_ANSWER = re.compile(
    r"n/?a|not sure|unsure|other\b.*|i (?:don.t|do not) know.*|does not apply|can.t say", re.IGNORECASE
)
Choices = dict[str, tuple[Payload, Condition | None]]


def choices_of(payload: Payload, place: Place) -> Choices:
    """Its own, after any that are carried forward from another question. Each comes with when it is shown."""
    found: Choices = {}
    if locator := mapping(payload.get("DynamicChoices")).get("Locator"):
        qid, *_, group = str(locator).removeprefix("q://").partition("?")[0].split("/")
        for key, choice in in_order(place.names.questions.get(qid, {}), "Choice").items():
            found[f"x{key}"] = choice, carried_if(place, qid, key, group)
        found = found or {"x": ({"Display": "?"}, place.test(locator, "carried forward"))}
    own = in_order(payload, "Choice").items()
    return found | {key: (choice, place.condition(choice.get("DisplayLogic"))) for key, choice in own}


def carried_if(place: Place, qid: str, key: str, group: str) -> Condition | None:
    selected = place.test(f"q://{qid}/SelectableChoice/{key}", "Selected")
    known = {"AllChoices": None, "SelectedChoices": selected, "UnselectedChoices": negated(selected)}
    return known[group] if group in known else place.test(f"q://{qid}/ChoiceGroup/{group}", "carried forward")


def options_of(choices: Choices, payload: Payload, place: Place, may_be_scale: bool) -> list[Option]:
    """They are a scale if they are numbered in steps of one, are a matrix's columns, or are graded in English words."""
    texts = {key: " ".join(place.text(choice.get("Display")).split()) for key, (choice, _) in choices.items()}
    unanalysed = [key for key, is_used in mapping(payload.get("AnalyzeChoices")).items() if is_used in ("No", False)]
    scale = {key: text for key, text in texts.items() if key not in unanalysed and not _is_no_answer(text)}
    numbered = _numbered(scale) if may_be_scale else {}
    is_graded = payload["QuestionType"] == "Matrix" or sum(bool(_GRADED.search(text)) for text in scale.values()) >= 2
    places = {key: at for at, key in enumerate(scale, 1)} if may_be_scale and is_graded and len(scale) > 2 else {}
    codes, options = _codes(list(choices), mapping(payload.get("RecodeValues"))), []
    for key, (choice, show_if) in choices.items():
        number, label = numbered.get(key, (None, ""))
        options.append(
            Option(
                key=key,
                text=texts[key] if list(texts.values()).count(texts[key]) == 1 and texts[key] else str(number or key),
                code=codes[key],
                reply=texts[key] if number is None else str(number),
                label=label,
                value=places.get(key) if number is None else number,
                is_exclusive=bool(choice.get("ExclusiveAnswer")),
                show_if=show_if,
            )
        )
    return options


def _is_no_answer(text: str) -> bool:
    is_a_number = re.fullmatch(r"\(\d+\)", text)
    return not is_a_number and (sounds_like_no_answer(text) or bool(_NO_ANSWER.fullmatch(text)))


def _numbered(texts: Mapping[str, str]) -> dict[str, tuple[int, str]]:
    """Each point's number and label. A scale with words at its ends alone is numbered from 1.

    >>> _numbered({"a": "1: Not at all", "b": "2", "c": "Very (3)"})
    {'a': (1, 'Not at all'), 'b': (2, ''), 'c': (3, 'Very')}
    >>> _numbered({"a": "18-24", "b": "25-34", "c": "35 or more"})
    {}
    """
    if len(texts) < 3:
        return {}
    plain = [text.replace("\u2212", "-") for text in texts.values()]
    found = [_NUMBER_FIRST.fullmatch(text) or _NUMBER_LAST.fullmatch(text) for text in plain]
    if all(found):
        points = [(int(each["number"]), (each["label"] or "").strip()) for each in found if each]
        are_names = len({label for _, label in points}) == 1 and points[0][1]  # "Option 1", "Option 2", "Option 3"
        is_scale = _in_steps_of_one([number for number, _ in points]) and not are_names
        return dict(zip(texts, points, strict=True)) if is_scale else {}
    if not all(any(map(str.isalpha, text)) for text in plain) and all(
        text in (str(at), "", ".", "-") or not any(map(str.isdigit, text)) for at, text in enumerate(plain, 1)
    ):
        return {key: (at, text * any(map(str.isalpha, text))) for at, (key, text) in enumerate(texts.items(), 1)}
    return {}


def _in_steps_of_one(numbers: Sequence[int]) -> bool:
    return {second - first for first, second in itertools.pairwise(numbers)} in ({1}, {-1})


def _codes(keys: Sequence[str], recoded: Mapping[str, object]) -> dict[str, int]:
    """What Qualtrics' export has for each, or else its place."""
    given = [str(recoded.get(key, key)).strip() for key in keys]
    are_whole = all(re.fullmatch(r"-?\d{1,9}", each) for each in given)
    return dict(zip(keys, map(int, given) if are_whole else itertools.count(1), strict=False))
