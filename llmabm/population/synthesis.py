"""Making a table of people whose attributes meet some margins."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd

from llmabm.errors import InputError
from llmabm.population import personas
from llmabm.population.margins import Margin, Spellings, Table, read_impossible, read_margins
from llmabm.population.sample import WEIGHT, Sample, read_sample
from llmabm.tables import column_name, labels_for

MOST_PEOPLE, MOST_CELLS = 1_000_000, 1_000_000


@dataclass(frozen=True)
class Population:
    """Made-up people, and how well they fit what was asked for.

    Attributes:
        people: A row a person: ``id``, any ``name``, a column for each attribute, and ``persona``.
        fit: A row for each value of each margin, with its ``target`` and its ``count``, both in people.
        notes: Sentences on what was assumed, such as which attributes were taken as independent.
    """

    people: pd.DataFrame
    fit: pd.DataFrame
    notes: list[str]


def synthesise(
    margins: Table | Sequence[Table],
    n: int,
    *,
    sample: Table | None = None,
    keep: Sequence[str] = (),
    impossible: Table | None = None,
    names: str | None = None,
    big_five: bool = False,
    persona: str | None = None,
    seed: int = 0,
) -> Population:
    """Make people so that each value's count is within one person of its margin.

    Args:
        margins: One or more tables, as files or DataFrames. A table has ``attribute``, ``value`` and ``share``. A
            joint table has ``share`` and a column for each attribute. Shares may be percentages or counts.
        n: How many people, up to a million.
        sample: Real respondents, a row each and perhaps with a ``weight``. They are raked to the margins, which keeps
            the odds ratios between their attributes.
        keep: Columns of the sample to take as attributes, although they have no margin.
        impossible: A table with a row for each combination that nobody may have, and a column an attribute.
        names: A locale, such as "en_US", from which to give each person a name that fits their sex or gender.
        big_five: Give each person the five traits, as low, average or high.
        persona: A template for the persona, such as "You are a {sex} aged {age}." By default, it lists the attributes.
        seed: The same seed gives the same people.

    Returns:
        The people, the fit and the notes.

    Raises:
        InputError: A table is wrong, or the margins cannot all be met.

    Example::

        write_table(synthesise("margins.csv", 500, sample="anes.dta").people, "people.csv")
    """
    if not 1 <= n <= MOST_PEOPLE or seed < 0:
        raise InputError(f"A population has 1 to {MOST_PEOPLE:,} people and a seed from 0 up, not {n} and {seed}.")
    if keep and sample is None:
        raise InputError("Columns to keep need a sample to keep them from.")
    spellings, rng = Spellings(), np.random.default_rng(seed)
    tables = margins if isinstance(margins, Sequence) and not isinstance(margins, str) else [margins]
    given = [margin for table in tables for margin in read_margins(table, spellings)]
    if big_five and len(traits := personas.trait_margins(list(spellings.values))):
        given += read_margins(traits, spellings)
    real = None if sample is None else read_sample(sample, spellings, keep)
    values = spellings.values
    if taken := [name for name in values if column_name(name) in personas.NOT_ATTRIBUTES]:
        raise InputError(f"An attribute cannot be named {taken[0]!r}, since the table of people has such a column.")
    ruled_out = [] if impossible is None else read_impossible(impossible, values)

    known_together = [list(margin.attributes) for margin in given]
    known_together += [list(real.cells.columns.drop(WEIGHT))] if real else []
    groups = _linked(values, [*known_together, *ruled_out])
    drawn = [_draw({name: values[name] for name in group}, given, real, ruled_out, n, rng) for group in groups]
    attributes = pd.concat(drawn, axis=1)[list(values)]
    notes = [*(real.notes if real else []), *_independence(_linked(values, known_together), bool(ruled_out))]
    notes += [_effective_size(real, attributes)] if real else []
    people = _described(attributes, names, persona, seed)
    people.attrs["labels"] = {name: labels_for(own) for name, own in values.items()}
    return Population(people, _fit(attributes, given), notes)


def _linked(attributes: Iterable[str], links: Iterable[Iterable[str]]) -> list[list[str]]:
    """The attributes in groups, such that no link joins two groups."""
    graph: nx.Graph[str] = nx.empty_graph(attributes)
    for link in links:
        nx.add_path(graph, link)
    return [[name for name in graph if name in group] for group in nx.connected_components(graph)]


def _draw(
    values: Mapping[str, Sequence[str]],
    margins: Sequence[Margin],
    sample: Sample | None,
    ruled_out: Sequence[Mapping[str, str]],
    n: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """``n`` rows of one group of linked attributes, in a random order."""
    from llmabm.population.fitting import fitted_shares, whole_counts  # SciPy is slow to import.

    cells = sample.cells if sample and set(sample.cells) & set(values) else pd.DataFrame({WEIGHT: [1.0]})
    others = [name for name in values if name not in cells]
    if (size := len(cells) * math.prod(len(values[name]) for name in others)) > MOST_CELLS:
        raise InputError(
            f"{', '.join(values)} are linked, and have {size:,} combinations. The limit is {MOST_CELLS:,}. "
            "Merge some of their values, or give a sample that has them all."
        )
    for name in others:
        cells = cells.merge(pd.DataFrame({name: values[name]}), how="cross")
    for combination in (each for each in ruled_out if each.keys() <= values.keys()):
        cells = cells[(cells[list(combination)] != pd.Series(combination)).any(axis=1)]
    own = [margin for margin in margins if margin.attributes[0] in values]
    shares = fitted_shares(cells, cells[WEIGHT].to_numpy(float), own, n)
    rows = np.repeat(np.arange(len(cells)), whole_counts(cells, shares, own, n, rng))
    return cells[list(values)].iloc[rng.permutation(rows)].reset_index(drop=True)


def _described(attributes: pd.DataFrame, locale: str | None, template: str | None, seed: int) -> pd.DataFrame:
    people = pd.DataFrame({"id": range(1, len(attributes) + 1)})
    columns = list(attributes.columns)
    rows = [dict(zip(columns, row, strict=True)) for row in attributes.to_numpy().tolist()]
    names = [""] * len(rows)
    if locale:
        gender = next((name for name in columns if column_name(name) in ("gender", "sex")), "")
        people["name"] = names = personas.names_for([row.get(gender, "") for row in rows], locale, seed)
    texts = [
        personas.from_template(template, row | ({"name": name} if name else {}))
        if template
        else personas.persona_of(row, name)
        for row, name in zip(rows, names, strict=True)
    ]
    return pd.concat([people, attributes], axis=1).assign(persona=texts)


def _fit(attributes: pd.DataFrame, margins: Sequence[Margin]) -> pd.DataFrame:
    rows = []
    for names, shares in margins:
        counts = Counter(map(tuple, attributes[list(names)].to_numpy().tolist()))
        rows += [
            (", ".join(names), ", ".join(each), share * len(attributes), counts[each]) for each, share in shares.items()
        ]
    return pd.DataFrame(rows, columns=["attribute", "value", "target", "count"])


def _independence(groups: Sequence[Sequence[str]], is_any_ruled_out: bool) -> list[str]:
    if len(groups) < 2:
        return []
    listed = "; ".join(" with ".join(group) for group in groups)
    but = ", apart from the combinations that are ruled out" * is_any_ruled_out
    return [
        f"These were taken as independent of each other{but}: {listed}. In real people they may be related. "
        "A joint table or a sample would carry that over."
    ]


def _effective_size(sample: Sample, attributes: pd.DataFrame) -> str:
    """Kish's, for the weights that these people give the respondents."""
    names = list(sample.cells.columns.drop(WEIGHT))
    rows = sample.rows.merge(attributes.groupby(names).size().rename(" people").reset_index(), on=names)
    weights = rows[" people"] * rows[WEIGHT] / rows.groupby(names)[WEIGHT].transform("sum")
    size = weights.sum() ** 2 / (weights**2).sum()
    return f"As raked, the sample says as much as {size:,.0f} respondents of equal weight, however large n is."
