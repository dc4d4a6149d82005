"""One Qualtrics question as steps. A matrix, a form or a set of sliders gives a question for each row."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from llmabm.models.questionnaire.design import (
    MOST_OPTIONS,
    MOST_POINTS,
    MOST_TICKS,
    Assign,
    Branch,
    Question,
    Step,
    only_if,
    points,
)
from llmabm.models.questionnaire.qualtrics.options import Choices, choices_of, options_of
from llmabm.models.questionnaire.qualtrics.payloads import Payload, in_order, mapping, media_in
from llmabm.models.questionnaire.qualtrics.randomising import as_randomised
from llmabm.models.questionnaire.qualtrics.references import Place, has_rows

UNSEEN = {"Timing": "a timer", "Captcha": "a captcha", "Meta": "a record of the browser"}
"""These show a respondent nothing of the study, so they can be left out of any arm."""
_SETS_FIELD = re.compile(r"""set(?:JS)?EmbeddedData\(\s*(?:["']([^"']+)["'])?""")
_CHANGES_PAGE = re.compile(
    r"Math\.random|\.(innerHTML|innerText|textContent)\s*\+?=[^=]|\.(html|text|append)\(\s*[^\s)]"
)
_COMMENT = re.compile(r"/\*.*?\*/|(?<![:\w])//[^\n]*", re.DOTALL)
_EMPTY_HANDLER = re.compile(r"Qualtrics\.SurveyEngine\.add\w+\(\s*function\s*\(\w*\)\s*\{\s*\}\s*\);?")


def has_picture(payload: Payload, place: Place) -> bool:
    choices = [*in_order(payload, "Choice").values(), *in_order(payload, "Answer").values()]
    texts = [payload.get("QuestionText"), *(each.get("Display") for each in choices)]
    is_graphic = payload.get("Selector") in ("GRB", "FLB") or any(each.get("Image") for each in choices)
    return is_graphic or any(media_in(place.html(text)) for text in texts)


def steps_of(payload: Payload, place: Place, follows_picture: bool) -> Step:
    """With its display logic. A question below a picture on its page is taken to be about that picture."""
    qid, script = payload["QuestionID"], _script(payload)
    text = place.text(payload.get("QuestionText"))
    stem = Question(id=place.answer(qid), kind="info", text=text, names=[place.names.exported(qid, ""), qid])
    remarks = ["its script"] * bool(script) + ["the box for typing beside an option"] * _has_a_box(payload)
    stem = stem.changed(remark=" and ".join(remarks))
    if _CHANGES_PAGE.search(script) or any("${" in tag for tag in media_in(place.html(payload.get("QuestionText")))):
        stem = stem.changed(text=f"{text}{{unknown:a script or a piped picture, which llmabm cannot show}}")
        steps: list[Step] = [stem]
    elif payload["QuestionType"] == "DB":
        picture = stem.changed(id=f"{stem.id} picture", left_out="it has a picture, a video or a file")
        steps = [stem] if text and payload.get("Selector") != "GRB" else []
        steps += [picture] if has_picture(payload, place) else []
    elif has_picture(payload, place) or follows_picture:
        steps = [stem.changed(left_out="it follows a picture on its page" if follows_picture else "it has a picture")]
    else:
        steps = list(_asked(payload, place, stem))
    return only_if(
        place.condition(payload.get("DisplayLogic") or payload.get("InPageDisplayLogic")), steps + fields_set(payload)
    )


def fields_set(payload: Payload) -> list[Step]:
    """Those that its script sets, whose values cannot be known."""
    names = filter(None, _SETS_FIELD.findall(_script(payload)))
    fields = {
        each: "{unknown:a script, which llmabm does not run}" for name in names for each in (name, f"__js_{name}")
    }
    return [Assign(fields=fields)] if fields else []


def _asked(payload: Payload, place: Place, stem: Question) -> Iterator[Step]:
    qid, choices = payload["QuestionID"], choices_of(payload, place)
    if not has_rows(payload):
        yield _checked(_named(stem, place, qid, "").changed(**_shape(payload, place, choices, "")), payload)
        return
    rows: dict[str, Step] = {}
    for key, (row, show_if) in choices.items():
        words = place.text(row.get("Display"))
        is_poles = payload.get("Selector") == "Bipolar" and ":" in words
        text = stem.text if is_poles or words.startswith("Click to write") else f"{stem.text}\n{words}".strip()
        question = _named(stem, place, qid, key).changed(text=text, **_shape(payload, place, choices, words * is_poles))
        rows[key] = only_if(show_if, [_checked(question, {})])
    yield Branch(steps=as_randomised(rows, mapping(payload.get("Randomization")), stem.id, {key: key for key in rows}))


def _named(stem: Question, place: Place, qid: str, row: str) -> Question:
    name, loop = place.answer(qid, row), f"{place.loop}_" * (qid in place.looped)
    export_id = loop + qid + (f"_{row}" if row else "_TEXT" * (place.names.questions[qid]["QuestionType"] == "TE"))
    return stem.changed(id=name, has_codes=True, columns=[f"{loop}{place.names.exported(qid, row)}_{export_id}", name])


def _shape(payload: Payload, place: Place, choices: Choices, poles: str) -> Mapping[str, Any]:
    """The kind of a question or of each of its rows, with its options or bounds."""
    kind, selector, sub = payload["QuestionType"], str(payload.get("Selector")), payload.get("SubSelector")
    settings = mapping(mapping(payload.get("Validation")).get("Settings"))
    answers: Choices = {key: (each, None) for key, each in in_order(payload, "Answer").items()}
    is_matrix = kind == "Matrix" and selector == "Likert" and sub != "DND"
    if (kind == "MC" and selector.startswith("M")) or (is_matrix and sub == "MultipleAnswer"):
        counts = settings if settings.get("Type") in ("MinChoices", "ChoiceRange") else {}
        least = _number(counts.get("MinChoices")) or int(settings.get("ForceResponse") == "ON")
        most = _number(counts.get("MaxChoices")) if counts.get("Type") == "ChoiceRange" else None
        options = options_of(answers if is_matrix else choices, payload, place, may_be_scale=False)
        return {"kind": "multiple", "options": options, "low": least, "high": most}
    if selector == "NPS" and len(ends := mapping(payload.get("ColumnLabels")).values()) == 2:
        return {"kind": "single", "options": points(0, 10, [place.text(each["Display"]) for each in ends])}
    if kind == "MC" or is_matrix:
        return {"kind": "single", "options": options_of(answers if is_matrix else choices, payload, place, True)}
    if kind == "Matrix" and selector == "Bipolar" and poles:
        scale = points(1, len(answers), [each.strip() for each in poles.split(":", 1)])
        coded = zip(scale, options_of(answers, payload, place, True), strict=True)
        return {"kind": "single", "options": [point.changed(key=each.key, code=each.code) for point, each in coded]}
    if kind == "RO":
        return {"kind": "ranking", "options": options_of(choices, payload, place, may_be_scale=False)}
    if kind == "Slider":
        return _slider(payload, place)
    if kind == "TE":
        bounds = mapping(settings.get("ValidNumber"))
        is_number = settings.get("Type") == "ContentType" and settings.get("ContentType") == "ValidNumber"
        number = {"kind": "number", "low": _number(bounds.get("Min")), "high": _number(bounds.get("Max"))}
        return number if is_number else {"kind": "open"}
    return {"left_out": f"it is of the type {kind} {selector}, which llmabm cannot ask"}


def _slider(payload: Payload, place: Place) -> Mapping[str, Any]:
    settings = mapping(payload.get("Configuration"))
    low, high = float(settings.get("CSSliderMin") or 0), float(settings.get("CSSliderMax", 100))
    if payload.get("Selector") == "STAR":
        low, high = 0, float(settings.get("StarCount", 5))
    labels = [
        " ".join(place.text(mapping(each).get("Display")).split()) for each in mapping(payload.get("Labels")).values()
    ]
    is_coarse = high - low < 4 and _number(settings.get("NumDecimals"))
    ends = (labels[0], labels[-1]) if len(labels) > 1 else ("", "")
    if low % 1 or high % 1 or is_coarse or not 0 < high - low < MOST_POINTS:
        options = [*points(int(low), int(low), ends[:1] * 2), *points(int(high), int(high), ends[1:] * 2)]
        return {"kind": "number", "low": low, "high": high, "options": options * any(ends)}
    inner = {"remark": "the labels between its ends"} if any(labels[1:-1]) else {}
    return {"kind": "single", "options": points(int(low), int(high), ends), **inner}


def _checked(question: Question, payload: Payload) -> Question:
    randomised, options = mapping(payload.get("Randomization")), question.options
    if randomised.get("Type") == "SubSet" or mapping(randomised.get("Advanced")).get("RandomSubSet"):
        return question.changed(left_out="it shows each person a random part of its options")
    if question.kind in ("single", "multiple", "ranking"):
        if not 0 < len(options) <= (MOST_OPTIONS if question.kind == "single" else MOST_TICKS):
            return question.changed(left_out=f"it has {len(options)} options")
        if len({each.reply for each in options if each.reply}) < len(options) and not any(
            each.show_if for each in options
        ):
            return question.changed(left_out="two of its options read alike, or one is blank")
    return question


def _has_a_box(payload: Payload) -> bool:
    boxes = (each.get("TextEntry") in ("true", "on", True) for each in in_order(payload, "Choice").values())
    return payload["QuestionType"] != "TE" and any(boxes)


def _script(payload: Payload) -> str:
    """Without the empty handlers that Qualtrics gives every question."""
    inline = re.findall(r"<script\b[^>]*>(.*?)</script>", str(payload.get("QuestionText")), re.DOTALL)
    return _EMPTY_HANDLER.sub("", _COMMENT.sub("", "\n".join([str(payload.get("QuestionJS") or ""), *inline]))).strip()


def _number(value: object) -> float | None:
    return (
        float(str(value)) if re.fullmatch(r"-?\d+(\.\d+)?", str(value)) and math.isfinite(float(str(value))) else None
    )
