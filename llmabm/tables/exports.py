"""The layouts of exports: Qualtrics' and SurveyMonkey's header rows, z-Tree's tables, oTree's rounds."""

import operator
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from llmabm.tables.cells import column_name, identifier

MOST_EXTRA_ROWS = 2
_IMPORT_ID = re.compile(r"""\{["']ImportId["']:\s*["']?([^"']*)""")
_QUALTRICS_COLUMNS = {"responseid", "startdate", "recordeddate"}
_ANSWER_KINDS = {"response", "open-ended response"}
_OTREE_COLUMN = re.compile(r"(\w+)\.(\d+)\.((?:player|group|subsession)\..+)", re.IGNORECASE)
_OTREE_ROUND = "subsession.round_number"

Row = tuple[int | str, list[str]]
"""Where it is in the file, and its cells."""


def whole_header(header: list[str], below: Sequence[list[str]]) -> tuple[list[str], int]:
    """The columns' names, and how many of the rows ``below`` the header belong to it.

    >>> whole_header(["Respondent ID", "Trust", "", "Age"], [["", "Press", "Courts", "Response"], ["1", "4", "2", "9"]])
    (['Respondent ID', 'Trust Press', 'Trust Courts', 'Age'], 1)
    """
    for count, cells in enumerate(below, 1):
        if any(_IMPORT_ID.match(cell) for cell in cells):
            return _told_apart(header, cells), count
    second = [cell.strip() for cell in [*(below[0] if below else ()), *[""] * len(header)][: len(header)]]
    under = {_letters(name): cell for name, cell in zip(header, second, strict=True)}
    if any(_letters(under.get(name, "")) == name for name in _QUALTRICS_COLUMNS):  # A workbook has no ImportId.
        return header, 1
    kinds = {cell.lower() for cell in second if cell}
    names_parts = any(cell and not name.strip() for name, cell in zip(header, second, strict=True))
    if "open-ended response" in kinds or (under.get("respondentid") == "" and (names_parts or kinds & _ANSWER_KINDS)):
        return _with_parts([name.strip() for name in header], second), 1
    return header, 0


def is_ztree_header(cells: Sequence[str]) -> bool:
    """Every line of z-Tree's opens with the session, the treatment's number and the table's name."""
    opening = [cell.strip().lower() for cell in cells[:4]]
    return opening[2:] in (["globals", "period"], ["subjects", "period"]) and identifier(opening[1]).isdecimal()


def ztree_subjects(rows: Iterable[Row]) -> Iterator[Row]:
    """A header, and then the subjects tables of all treatments. Each row has its period's globals too."""
    headers: dict[str, list[str]] = {}
    records: dict[str, dict[int | str, dict[str, str]]] = {"subjects": {}, "globals": {}}
    for line, cells in rows:
        session, treatment, table, *values = (cell.strip() for cell in [*cells, "", ""])
        if is_ztree_header(cells):
            headers[table.lower()] = list(map(column_name, values))
        elif (table := table.lower()) in headers:
            own = {
                name: "" if cell == "-" else cell for name, cell in zip(headers[table], values, strict=False) if name
            }
            records[table][line] = {"session": session, "ztree_treatment": treatment} | own
    when = operator.itemgetter("session", "ztree_treatment", "period")
    shared = {when(each): each for each in records["globals"].values()}
    subjects = {line: each | shared.get(when(each), {}) | each for line, each in records["subjects"].items()}
    names = list({name: None for each in subjects.values() for name in each})
    yield 0, names
    yield from ((line, [each.get(name, "") for name in names]) for line, each in subjects.items())


def otree_apps(header: Sequence[str]) -> dict[str, list[str]]:
    """For each app in oTree's wide export, the header that its own export would have.

    >>> otree_apps(["participant.code", "pg.1.player.paid", "pg.2.player.paid"])
    {'pg': ['participant.code', 'subsession.round_number', 'player.paid']}
    """
    parts = [_OTREE_COLUMN.fullmatch(name.strip()) for name in header]
    common = [name for name, part in zip(header, parts, strict=True) if not part]
    fields: dict[str, dict[str, None]] = {}
    for part in filter(None, parts):
        fields.setdefault(part[1], {_OTREE_ROUND: None})[part[3].lower()] = None
    return {app: [*common, *own] for app, own in fields.items()}


def otree_rounds(header: Sequence[str], rows: Iterable[Row], app: str) -> Iterator[Row]:
    """That header, and then a row for each participant and round of the app."""
    names = otree_apps(header)[app]
    parts = [_OTREE_COLUMN.fullmatch(name.strip()) for name in header]
    common = [at for at, part in enumerate(parts) if not part]
    rounds: dict[str, dict[str, int]] = {}
    for at, part in enumerate(parts):
        if part and part[1] == app:
            rounds.setdefault(part[2], {})[part[3].lower()] = at
    yield 0, names
    for line, given in rows:
        cells = given + [""] * (len(header) - len(given))
        for number, places in sorted(rounds.items(), key=lambda each: int(each[0])):
            own = [cells[places[name]] if name in places else "" for name in names[len(common) + 1 :]]
            yield f"{line}, round {number}", [*(cells[at] for at in common), number, *own]


def _told_apart(names: list[str], import_ids: list[str]) -> list[str]:
    """Qualtrics lets two questions have one name. Each then gets its own id as well.

    >>> _told_apart(["Q2", "Q2", "Q3"], ['{"ImportId":"QID7"}', '{"ImportId":"QID9"}', '{"ImportId":"QID3"}'])
    ['Q2_QID7', 'Q2_QID9', 'Q3']
    """
    counts = Counter(map(column_name, names))
    ids = (_IMPORT_ID.match(cell) for cell in [*import_ids, *[""] * len(names)])
    return [
        f"{name}_{own[1]}" if own and counts[column_name(name)] > 1 else name
        for name, own in zip(names, ids, strict=False)
    ]


def _with_parts(questions: list[str], parts: list[str]) -> list[str]:
    """SurveyMonkey writes a question of several columns over the first alone, and each column's part below."""
    names, question = [], ""
    for own, following, part in zip(questions, [*questions[1:], "end"], parts, strict=True):
        question = own or question
        is_whole = own and (following or part.lower() in _ANSWER_KINDS)
        names.append(own if is_whole or not part else f"{question} {part}")
    return names


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
