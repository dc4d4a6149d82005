"""The parts of a report, and how they are labelled and joined."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import pandas as pd

from llmabm.intervals import as_numbers, as_text
from llmabm.results import describe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Part = TypeVar("Part")
MOST_SETTINGS_DRAWN = 12


@dataclass(frozen=True)
class Plot:
    """A figure for the report.

    Attributes:
        name: It is also saved as ``figures/<name>.svg``.
        figure: A matplotlib figure.
        caption: Shown under it.
    """

    name: str
    figure: "Figure"
    caption: str = ""


@dataclass(frozen=True)
class Findings:
    """What the report says about a run or sweep. ``first + second`` has the parts of both.

    Attributes:
        statements: Sentences, which are printed and open the report.
        table: The main table, which is printed too.
        plots: Figures.
        values: Numbers for ``summary.json``.
        methods: A sentence or two about the model, which open the report's methods paragraph.
        more_tables: Tables that follow the figures, by title.
        transcripts: Lists of (speaker, words), by title.
        is_whole: This is the whole report, so the default one is not added to it.
        data: Tables to save in the run's folder as NAME.csv, by name. ``llmabm export --table NAME`` writes one for
            R, Stata or SPSS, with any labels and titles in its ``attrs``, as ``tables.write_table`` describes.
    """

    statements: list[str] = field(default_factory=list)
    table: pd.DataFrame | None = None
    plots: list[Plot] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)
    methods: str = ""
    more_tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    transcripts: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    is_whole: bool = False
    data: dict[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of_rows(cls, name: str, rows: Iterable[Mapping[str, Any]], title: str = "") -> Self:
        """A table for the reader, with the same rows as numbers in ``values``.

        Args:
            name: The rows' key in ``values``.
            rows: Each row's values, by column. An ``Estimate`` is shown with its interval.
            title: The table's heading. With none, it is the main table.

        Returns:
            Findings that hold nothing else, to be added to others.
        """
        rows = list(rows)
        table, values = as_text(rows) if rows else None, {name: as_numbers(rows)}
        if title and table is not None:
            return cls(values=values, more_tables={title: table})
        return cls(table=table, values=values)

    def __add__(self, other: "Findings") -> "Findings":
        """Tables with one title are stacked, and so are lists of ``values`` with one name."""
        return _joined([self, other])

    def without(self, shown: "Findings") -> Self:
        """The parts that are left to show after other findings.

        Args:
            shown: The other findings. A figure is known by its name and caption, and any other part by its name,
                title or words.

        Returns:
            The rest. If ``shown`` has another main table, this one's gets the title "Results at the end".
        """
        figures, table, tables = {(plot.name, plot.caption) for plot in shown.plots}, self.table, self.more_tables
        if table is not None and shown.table is not None:
            is_shown = any(map(table.equals, [shown.table, *shown.more_tables.values()]))
            tables = tables if is_shown else {"Results at the end": table, **tables}
        return replace(
            self,
            statements=[line for line in self.statements if line not in shown.statements],
            table=table if shown.table is None else None,
            plots=[plot for plot in self.plots if (plot.name, plot.caption) not in figures],
            values={name: value for name, value in self.values.items() if name not in shown.values},
            more_tables={title: each for title, each in tables.items() if title not in shown.more_tables},
            transcripts={title: each for title, each in self.transcripts.items() if title not in shown.transcripts},
        )

    def labelled(self, setting: Mapping[str, Any]) -> Self:
        """The same findings, marked as those of one setting.

        Args:
            setting: Values by name. They open each sentence, caption and title, and each row of a table or of
                ``values``. A value that is no list of rows becomes one row.

        Returns:
            A copy, or these findings themselves if the setting is empty.
        """
        if not setting:
            return self
        label = describe(dict(setting))
        return replace(
            self,
            statements=[f"{label}: {line}" for line in self.statements],
            table=None if self.table is None else _with_columns(setting, self.table),
            plots=[replace(plot, caption=f"{label}: {plot.caption}") for plot in self.plots],
            values={name: [{**setting, **row} for row in _as_rows(value)] for name, value in self.values.items()},
            more_tables={title: _with_columns(setting, table) for title, table in self.more_tables.items()},
            transcripts={f"{label}: {title}": lines for title, lines in self.transcripts.items()},
        )


def by_setting(parts: Iterable[tuple[Mapping[str, Any], Part]], find: Callable[[Part], Findings]) -> Findings:
    """Analyse each setting by itself, and join what is found under its label.

    Args:
        parts: Each setting with its data, as ``Results.split`` gives them.
        find: Gives the findings of one setting's data.

    Returns:
        The findings of all. Only the first twelve settings keep their figures and transcripts.

    Example::

        by_setting(results.split(results.varied), lambda part: Findings([f"{len(part.runs)} runs."]))
    """
    found, left_out = [], 0
    for place, (setting, part) in enumerate(parts):
        own = find(part).labelled(setting)
        if place >= MOST_SETTINGS_DRAWN and (own.plots or own.transcripts):
            own, left_out = replace(own, plots=[], transcripts={}), left_out + 1
        found.append(own)
    if left_out:
        found.append(Findings([f"{left_out} more settings are in the tables, and have no figure or transcript."]))
    return _joined(found)


def _joined(parts: list[Findings]) -> Findings:
    values: dict[str, Any] = {}
    tables: dict[str, list[pd.DataFrame]] = {}
    for part in parts:
        for name, value in part.values.items():
            are_rows = isinstance(value, list) and isinstance(values.get(name), list)
            values[name] = [*values[name], *value] if are_rows else value
        for title, table in part.more_tables.items():
            tables.setdefault(title, []).append(table)
    main = [part.table for part in parts if part.table is not None]
    return Findings(
        [line for part in parts for line in part.statements],
        _stacked(main) if main else None,
        [plot for part in parts for plot in part.plots],
        values,
        " ".join(dict.fromkeys(part.methods for part in parts if part.methods)),
        {title: _stacked(own) for title, own in tables.items()},
        {title: lines for part in parts for title, lines in part.transcripts.items()},
        any(part.is_whole for part in parts),
        {name: table for part in parts for name, table in part.data.items()},
    )


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """As objects, so that a count stays whole beside the blank cells of a table that lacks its column."""
    return tables[0] if len(tables) == 1 else pd.concat([each.astype(object) for each in tables], ignore_index=True)


def _with_columns(setting: Mapping[str, Any], table: pd.DataFrame) -> pd.DataFrame:
    new = {name: [value] * len(table) for name, value in setting.items() if name not in table}
    return pd.concat([pd.DataFrame(new, index=table.index), table], axis=1)


def _as_rows(value: Any) -> list[Mapping[str, Any]]:
    if isinstance(value, list) and all(isinstance(each, Mapping) for each in value):
        return value
    return [value if isinstance(value, Mapping) else {"value": value}]
