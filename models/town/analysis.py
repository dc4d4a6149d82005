"""What the report says about a town: its measures beside the paper's, figures and transcripts."""

from typing import Any

import pandas as pd

from llmabm import Findings, Plot, Results
from llmabm.cognition.wording import clock, weekday
from llmabm.models.town import plots, statements
from llmabm.models.town.ablations import CONDITIONS
from llmabm.models.town.cast import first_name
from llmabm.models.town.files import read_world
from llmabm.models.town.records import TABLES
from llmabm.models.town.statements import share
from llmabm.results import describe

MOST_TRANSCRIPTS = 300
PAPER = (
    "For comparison, in Park et al.'s town of 25 over two days, a party became known to 13 and a candidacy to 8; "
    "5 of 12 invited came; density rose from 0.167 to 0.74; and 6 of 453 answers were invented."
)
METHODS = (
    "Residents keep a memory stream, retrieve from it by recency, importance and relevance, reflect, and plan "
    "their days, after Park et al. (2023). A resident knows a fact once they remember a line with its keywords, "
    "said by one who knew it."
)


def analyse(results: Results) -> Findings:
    """A sweep gets the mean of each measure in each setting. The rest is of its first run."""
    (first, run), *others = results.split(results.varied)
    tables = {name: pd.DataFrame(columns=columns) for name, columns in TABLES.items()}  # An older folder has fewer.
    tables |= {name: table[table["run"] == 0] for name, table in run.tables.items()}
    model, agents = run.model[run.model["run"] == 0], run.agents[run.agents["run"] == 0]
    names = list(agents["name"].unique())
    facts = [str(name).removeprefix("know_") for name in model.dropna(axis=1) if str(name).startswith("know_")]
    lines = [
        *statements.spread(tables["knowledge"], facts, len(names)),
        *statements.attendance(tables["attendance"]),
        *statements.acquaintance(model, tables["people"]),
        *statements.interviews(tables["interviews"]),
        *statements.invention(tables),
        *statements.ablation(tables["exam"]),
        statements.counts(model, tables),
    ]
    more = {"Ablations at interview time: right answers": _exam(tables["exam"])}
    more["Failures"] = tables["failures"].value_counts("what", sort=False).sort_index().reset_index()
    if len(results.runs) > 1:
        table = pd.DataFrame(values | _means(part) for values, part in [(first, run), *others])
        lines.insert(0, f"The table has every run. All else is of the first ({describe(first) or 'run 0'}).")
    else:
        table = _facts(tables, facts)
    figures = _figures(run, model, agents, tables, facts)
    return Findings([*lines, PAPER], table, figures, {}, METHODS, more, _transcripts(tables))


def _facts(tables: dict[str, pd.DataFrame], facts: list[str]) -> pd.DataFrame:
    """The last interview on each fact."""
    rows = []
    for fact in facts:
        row: dict[str, Any] = {"fact": fact, "in memory": (tables["knowledge"]["fact"] == fact).sum()}
        asked = tables["interviews"][tables["interviews"]["fact"] == fact]
        if len(asked):
            last = asked[asked["time"] == asked["time"].max()]
            says, remembers = last["says"].eq(True), last["remembers"].astype(bool)
            row |= {"and says so": (says & remembers).sum(), "says so, with no memory": (says & ~remembers).sum()}
        rows.append(row)
    return pd.DataFrame(rows)


def _means(part: Results) -> dict[str, Any]:
    measures = part.runs.drop(columns=["run", "seed"]).drop(columns=list(part.parameters), errors="ignore")
    row: dict[str, Any] = {"runs": len(measures)}
    for name, values in measures.select_dtypes("number").items():
        row[str(name)] = values.mean()
        if len(measures) > 1:
            row[f"{name} sem"] = values.sem()
    return row


def _exam(exam: pd.DataFrame) -> pd.DataFrame:
    answered = exam.dropna(subset="answer")
    if answered.empty:
        return pd.DataFrame()
    rows = []
    for condition in CONDITIONS:
        sat = answered[answered["condition"] == condition]
        kinds = {
            kind: f"{int(group['right'].sum())} of {len(group)}" for kind, group in sat.groupby("kind", sort=False)
        }
        rows.append({"condition": condition, **kinds, "all (95% interval)": share(sat["right"].sum(), len(sat))})
    chance = (1 / answered["options"].map(len)).mean()
    return pd.DataFrame([*rows, {"condition": "guessing", "all (95% interval)": f"{chance:.0%}"}])


def _figures(
    run: Results, model: pd.DataFrame, agents: pd.DataFrame, tables: dict[str, pd.DataFrame], facts: list[str]
) -> list[Plot]:
    layout, cast, _ = read_world(run.parameters, run.loaded)
    homes, start = {role["home"] for role in cast}, pd.Timestamp(model["time"].iloc[0])
    crowds = agents[~agents["place"].isin(homes)].value_counts(["step", "place"]).sort_index()
    step = crowds.idxmax()[0] if len(crowds) else 0  # type: ignore[index]
    when = _when(model.set_index("step")["time"][step])
    names = list(agents["name"].unique())
    figures = [plots.town_map(layout, homes, agents[agents["step"] == step], f"{when}, at its largest gathering")]
    if facts:
        figures.append(plots.diffusion(model, tables["interviews"], facts, len(names)))
    for index, fact in enumerate(facts):
        if len(knowers := tables["knowledge"][tables["knowledge"]["fact"] == fact]):
            figures.append(plots.tree(knowers, fact, start, index))
    return [*figures, plots.network(names, tables["acquaintances"], start)]


def _transcripts(tables: dict[str, pd.DataFrame]) -> dict[str, list[tuple[str, str]]]:
    found = {}
    talks = tables["talks"]
    for number, talk in talks[talks["talk"] <= MOST_TRANSCRIPTS].groupby("talk"):
        opening = talk.iloc[0]
        place = opening["place"] if pd.notna(opening["place"]) else "the street"
        title = f"{number}. {_when(opening['time'])}, {place}: {opening['speaker']} and {opening['hearer']}"
        found[title] = list(zip(talk["speaker"].map(first_name), talk["words"], strict=True))
    return found


def _when(time: str) -> str:
    return f"{weekday(pd.Timestamp(time))} at {clock(pd.Timestamp(time))}"
