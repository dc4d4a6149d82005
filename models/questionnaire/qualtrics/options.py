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
_DEGREES = re.compile(
    r"\b(strongly|somewhat|very|extremely|slightly|moderately|fairly|quite|completely|definitely|probably|neither|"
    r"neutral|not at all|not too|a little|a lot|a great deal|a moderate amount|none at all|about the same|much|"
    r"might or might not|never|rarely|sometimes|often|always|excellent|good|average|fair|poor|terrible)\b"
)
_NO_ANSWER = re.compile(
    r"n/?a|not sure|unsure|other\b.*|i (don.t|do not) know.*|does not apply|can.t (say|choose)|decline to .*"
)
_MOST_WORDS_OF_A_POINT = 5
Choices = dict[str, tuple[Payload, Condition | None]]


def choices_of(payload: Payload, place: Place) -> Choices:
    """Its own, after any that are carried forward from another question. Each comes with when it is shown."""
    found: Choices = {}
    if locator := mapping(payload.get("DynamicChoices")).get("Locator"):
        qid, *_, group = str(locator).removeprefix("q://").partition("?")[0].split("/")
        for key, choice in in_order(place.names.questions.get(qid, {}), "Choice").items():
            found[f"x{key}"] = choice, carried_if(place, qid, key, group)
        found = found or {"x": ({"Display": "?"}, place.rule(locator, "carried forward"))}
    own = in_order(payload, "Choice").items()
    return found | {key: (choice, place.condition(choice.get("DisplayLogic"))) for key, choice in own}


def carried_if(place: Place, qid: str, key: str, group: str) -> Condition | None:
    selected = place.rule(f"q://{qid}/SelectableChoice/{key}", "Selected")
    known = {"AllChoices": None, "SelectedChoices": selected, "UnselectedChoices": negated(selected)}
    return known[group] if group in known else place.rule(f"q://{qid}/ChoiceGroup/{group}", "carried forward")


def options_of(choices: Choices, payload: Payload, place: Place, may_be_scale: bool) -> list[Option]:
    """They are a scale if they are numbered in steps of one, or are all graded in English words."""
    texts = {key: " ".join(place.text(choice.get("Display")).split()) for key, (choice, _) in choices.items()}
    unanalysed = [key for key, is_used in mapping(payload.get("AnalyzeChoices")).items() if is_used in ("No", False)]
    scale = {key: text for key, text in texts.items() if key not in unanalysed and not _is_no_answer(text)}
    numbered = _numbered(scale) if may_be_scale else {}
    places = {key: at for at, key in enumerate(scale, 1)} if may_be_scale and _are_graded(list(scale.values())) else {}
    codes, options = _codes(list(choices), mapping(payload.get("RecodeValues"))), []
    for key, (choice, show_if) in choices.items():
        number, label = numbered.get(key, (None, ""))
        label = texts[key] if re.match(r"\d+ [a-z]", texts[key]) else label  # As in "4 or more".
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
    return not is_a_number and (sounds_like_no_answer(text) or bool(_NO_ANSWER.fullmatch(text.lower())))


def _are_graded(texts: Sequence[str]) -> bool:
    """Each is short, and has a word of degree or is part of one that has, as "Agree" is of "Strongly agree".

    >>> _are_graded(["Strongly agree", "Agree", "Strongly disagree"]), _are_graded(["Never", "Often", "I have no TV"])
    (True, False)
    """
    words = [text.lower().split() for text in texts]
    graded = {word for own in words if _DEGREES.search(" ".join(own)) for word in own}
    return len(texts) > 2 and all(0 < len(own) <= _MOST_WORDS_OF_A_POINT and graded.issuperset(own) for own in words)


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
