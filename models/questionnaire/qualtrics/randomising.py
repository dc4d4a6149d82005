"""Qualtrics' randomisers. One that shows each person one of several things deals arms, and any other shuffles."""

from collections.abc import Mapping, Sequence

from llmabm.models.questionnaire.design import PIPE, Arms, Assign, Branch, Shuffle, Step, readable
from llmabm.models.questionnaire.qualtrics.payloads import Payload, mapping

_SUBSETS = "SubSet", "Subset", "RandomWithOnlyX"


def randomiser(steps: Sequence[Step], pick: int, name: str, titles: Sequence[str]) -> Step:
    """Its arms are named by a field that each sets to a value of its own, or else by ``titles``.

    Where all steps only set the same fields, the last one decides, however many are picked.
    """
    fields = [_fields_set(step) for step in steps]
    last_decides = all(isinstance(step, Assign) for step in steps) and len({frozenset(each) for each in fields}) == 1
    if len(steps) < 2 or not (pick == 1 or last_decides):
        return Shuffle(steps=list(steps), pick=pick)
    for field in fields[0]:
        values = [own.get(field, "") for own in fields]
        if len(set(values)) == len(steps) and all(0 < len(each) <= 60 and not PIPE.search(each) for each in values):
            return Arms(key=name, factor=field, levels=values, steps=list(steps))
    if last_decides:  # Several steps may set one value, to give that arm more people.
        titles = [", ".join(readable(value)[:40] for value in own.values()) or "blank" for own in fields]
        is_named = len(set(titles)) == len({tuple(own.values()) for own in fields})
        if is_named:
            return Arms(key=name, factor=" and ".join(fields[0]) or name, levels=titles, steps=list(steps))
    are_distinct = all(titles) and len({title.casefold() for title in titles}) == len(steps)
    levels = [title if are_distinct else f"{place} {title}".strip() for place, title in enumerate(titles, 1)]
    return Arms(key=name, factor=name, levels=levels, steps=list(steps))


def as_randomised(steps: Mapping[str, Step], settings: Payload, name: str, titles: Mapping[str, str]) -> list[Step]:
    """A block's questions, a matrix's rows or a loop's rounds, by their keys, in the order that ``settings`` give."""
    kind, advanced = str(settings.get("Type")), mapping(settings.get("Advanced"))
    total = int(advanced.get("TotalRandSubset") or settings.get("TotalRandSubset") or 0)

    def some(keys: Sequence[str], pick: int) -> Step:
        return randomiser([steps[key] for key in keys], pick, name, [titles[key] for key in keys])

    if kind in ("All", "true", "RandomWithXPerPage", *_SUBSETS):
        return [some(list(steps), total if kind in _SUBSETS and total else len(steps))]
    if kind != "Advanced":
        return list(steps.values())
    listed = {
        part: [str(key) for key in mapping(advanced.get(part)).values()]
        for part in ("FixedOrder", "RandomizeAll", "RandomSubSet", "Undisplayed")
    }
    shuffled, subset = ([key for key in listed[part] if key in steps] for part in ("RandomizeAll", "RandomSubSet"))
    pool = [*(steps[key] for key in shuffled), *([some(subset, total or len(subset))] if subset else [])]
    found: list[Step] = []
    for key in listed["FixedOrder"] or ["random"]:  # All that are shuffled go where the first of them may.
        if key in steps:
            found.append(steps[key])
        elif pool and "random" in key.lower():
            found, pool = [*found, Shuffle(steps=pool)], []
    unlisted = [step for key, step in steps.items() if not any(key in keys for keys in listed.values())]
    return [*found, *([Shuffle(steps=pool)] if pool else []), *unlisted]


def _fields_set(step: Step) -> dict[str, str]:
    if isinstance(step, Branch) and step.condition is None:
        return {name: value for each in step.steps for name, value in _fields_set(each).items()}
    return step.fields if isinstance(step, Assign) else {}
