"""Which options lie on a scale: as the user says, and as the report tells them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from llmabm import InputError
from llmabm.errors import unknown
from llmabm.models.questionnaire.design import Design, Option, Question, readable


def rescaled(question: Question, scales: Mapping[str, Sequence[str]]) -> Question:
    """``scales`` lists a question's options from low to high, by their words or codes. An empty list is no scale."""
    points = next((scales[name] for name in (question.id, *question.names) if name in scales), None)
    if points is None:
        return question
    known = {str(each.code): each.key for each in question.options}
    known |= {readable(each.text).casefold(): each.key for each in question.options}
    for point in (each for each in points if each.casefold() not in known):
        raise unknown(f"option of {question.id}:", point, known)
    keys = [known[each.casefold()] for each in points]
    if question.kind != "single" or len(keys) == 1 or len(set(keys)) < len(keys):
        raise InputError(f"In `scales`, {question.id} must have one answer, and list two or more options, each once.")
    options = [each.changed(value=keys.index(each.key) + 1 if each.key in keys else None) for each in question.options]
    return question.changed(options=options)


def scale_in_words(question: Question) -> str:
    def point(option: Option) -> str:
        words = readable(option.label if option.reply == f"{option.value:g}" else option.text)
        return f"{option.value:g} for {words!r}" if words else f"{option.value:g}"

    low, *_, high = _points(question)
    return f"from {point(low)} to {point(high)}"


def notes_on_scales(design: Design) -> Iterator[str]:
    """For Qualtrics' questions, which do not say whether they are scales."""
    worded, recoded = defaultdict(list), []
    for question in (each for each in design.questions.values() if each.is_scale and each.has_codes):
        points = _points(question)
        if any(each.reply != f"{each.value:g}" for each in points):
            worded[scale_in_words(question)].append(question.id)
        if points[0].code > points[-1].code:
            recoded.append(question.id)
    for words, ids in worded.items():
        yield f"Taken as a scale {words}: {', '.join(ids)}."
    if recoded:
        yield f"The codes of {', '.join(recoded)} run against the scale, so their effects have the other sign in R."


def _points(question: Question) -> list[Option]:
    return sorted((each for each in question.options if each.value is not None), key=lambda each: each.value or 0)
