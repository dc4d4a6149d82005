"""What a run of the news study writes down."""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from llmabm import MissingAnswer
from llmabm.models.news import polls
from llmabm.models.news.agents import Reader, Reading
from llmabm.models.news.corpus import Item
from llmabm.models.news.population import Population

if TYPE_CHECKING:
    from llmabm.models.news.model import News

GROUPS = ("party", "gender", "race")
_SHARES = {
    f"{prefix}{share}": attrgetter(f"{answer}.{share}")
    for prefix, answer in (("", "answer"), ("control_", "control"))
    for share in polls.SHARES
}


def _weighted(share: Callable[[Reader], float | None]) -> Callable[["News"], float | None]:
    def mean(model: "News") -> float | None:
        answers = [(own, each.who.weight) for each in model.readers if (own := share(each)) is not None]
        return sum(own * weight for own, weight in answers) / sum(weight for _, weight in answers) if answers else None

    return mean


def _dont_know(reader: Reader) -> float | None:
    _, favorable, unfavorable = reader.answer
    return None if favorable is None or unfavorable is None else max(0, round(100 - favorable - unfavorable, 10))


MODEL_REPORTERS: dict[str, Any] = {
    "year": "year",
    **{name: _weighted(share) for name, share in _SHARES.items()},
    "dont_know": _weighted(_dont_know),
    "attitude": _weighted(attrgetter("beliefs.attitude")),
    "items": lambda model: model.corpus.size(model.year),
    "missing": lambda model: sum(each.answer.drawn is None for each in model.readers),
}
AGENT_REPORTERS: dict[str, Any] = {
    "year": attrgetter("model.year"),
    "respondent": attrgetter("who.respondent"),
    "answer": attrgetter("answer.drawn"),
    "attitude": attrgetter("beliefs.attitude"),
    **_SHARES,
}
TABLES = {
    "setting": ["source", "notes"],
    "polls": polls.COLUMNS,
    "people": ["agent", "respondent", "weight", *GROUPS, "persona", "matched_on", "interests"],
    "articles": ["year", "item", "domain", "text", "as_read"],
    "rejected_edits": ["year", "item", "fault", "edit"],
    "readings": ["year", "respondent", "item", "domain", *Reading._fields],
}


def note_setting(model: "News", people: Population) -> None:
    model.add_row("setting", people.source, people.notes + model.corpus.notes)
    for row in polls.polls(model):
        model.datacollector.add_table_row("polls", row)


def note_people(model: "News") -> None:
    for each in model.readers:
        row = {"agent": each.unique_id, "interests": each.interests} | each.who._asdict() | each.who.groups
        model.datacollector.add_table_row("people", row, ignore_missing=True)


def note_year(
    model: "News",
    edited: Mapping[Item, str | MissingAnswer],
    picks: Sequence[Sequence[Item]],
    readings: Sequence[Sequence[Reading]],
) -> None:
    for item, text in edited.items():
        as_read = text if isinstance(text, str) else None
        model.add_row("articles", model.year, item.line, item.domain, item.text, as_read)
        if item.text in model.editor.rejected:
            model.add_row("rejected_edits", model.year, item.line, *model.editor.rejected[item.text])
    for reader, items, own in zip(model.readers, picks, readings, strict=True):
        for item, reading in zip(items, own, strict=True):
            model.add_row("readings", model.year, reader.who.respondent, item.line, item.domain, *reading)
