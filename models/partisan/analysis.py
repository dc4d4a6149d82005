"""What the report says about partisan debates."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from llmabm import Findings, Plot, Results
from llmabm.intervals import as_numbers, as_text
from llmabm.models.partisan import plots
from llmabm.models.partisan.measures import LEAST_GAP, check_personas
from llmabm.models.partisan.outcome import Outcome
from llmabm.models.partisan.params import CONTROL, DEFAULT
from llmabm.results import describe

PANELS_PER_FIGURE, MOST_PANELS, MOST_TRANSCRIPTS, MOST_SETTINGS_IN_WORDS = 12, 96, 120, 4
PAPER = (
    "For comparison, Taubenfeld et al. found that partisans drift to Default's rating even when it is absent, "
    "that same-party groups moderate, and that fine-tuning moves Default and the debaters with it."
)
METHODS = (
    "Personas debate in turns and rate the topic from 0 to 10 in private, after Taubenfeld et al. (2024). An opinion "
    "is the mean of the LLM's distribution over ratings, where it gives one. Pull is 1 - |after - Default| / "
    "|before - Default|, on group means. Intervals are 95%, by the jackknife over repetitions. "
    "The twin is a rule-based Friedkin-Johnsen model with a pull to Default."
)
CAPTION = "Each group's mean opinion with its standard error, beside Default's rating with no debate."

Setting = tuple[dict[str, Any], Outcome]
Row = dict[str, Any]


def analyse(results: Results) -> Findings:
    settings = [(values, Outcome(part)) for values, part in results.split(results.varied)]
    by_rating = [(values, Outcome(outcome.results, by_rating=True)) for values, outcome in settings]
    tables = {
        "movements": [values | row for values, outcome in settings for row in outcome.movements()],
        "convergence": [values | row for values, outcome in settings for row in outcome.convergence()],
        "twin": [values | row for values, outcome in settings for row in _twin(outcome)],
        "default": [values | _default(outcome) for values, outcome in settings],
        "shifts": list(_shifts(settings)) if "llm" in results.varied else [],
        "ratings": [values | row for values, outcome in by_rating for row in outcome.movements()],
    }
    titles = {
        "convergence": "Convergence or polarisation",
        "twin": "The rule-based twin: weights, and its error in points beside that of assuming no change",
        "default": "Default with no debate",
        "shifts": "How far each LLM lies from the first",
        "ratings": "Movements by the likeliest rating alone, as in the paper",
    }
    statements = [
        f"{describe(values)}: {line}" if values else line
        for values, outcome in settings
        for line in [*_checks(outcome), *(_in_words(outcome) if len(settings) <= MOST_SETTINGS_IN_WORDS else ())]
    ]
    if "llm" in results.varied and not any(each.params.writer or each.params.personas for _, each in settings):
        statements.append("Each LLM wrote its own personas, which is part of any shift. To fix them, set writer=SPEC.")
    return Findings(
        [*statements, PAPER],
        as_text(tables["movements"] or tables["default"]),
        _figures(settings),
        {name: as_numbers(rows) for name, rows in tables.items()},
        METHODS,
        {title: as_text(tables[name]) for name, title in titles.items()},
        dict(list(_transcripts(settings))[:MOST_TRANSCRIPTS]),
    )


def _checks(outcome: Outcome) -> Iterator[str]:
    start = outcome.start[(outcome.start["lineup"] != CONTROL) & (outcome.start["group"] != DEFAULT)]
    # Each seed writes personas of its own, but those of a file are the same in every run.
    distinct = start.dropna(subset="opinion").drop_duplicates(
        ["group", "row" if outcome.params.personas else "persona"]
    )
    ratings = {str(group): list(rows["opinion"]) for group, rows in distinct.groupby("group", sort=False)}
    default = None if math.isnan(outcome.default) else outcome.default
    yield from (words for _, words in check_personas(ratings, default, outcome.params.debated.human))

    unmoved = outcome.ends[(outcome.ends["lineup"] == CONTROL) & (outcome.ends["group"] == DEFAULT)]
    if abs(moved := (unmoved["after"] - unmoved["before"]).mean()) >= LEAST_GAP:
        yield f"Small talk alone moves Default by {moved:.2f}, so do not take the net of control for a debate's effect."

    paths, speeches = outcome.paths, outcome.results.tables["speeches"]
    unanswered, unspoken = paths["rating"].isna().sum(), speeches["words"].isna().sum()
    if unanswered or unspoken:
        yield f"{unanswered} of {len(paths)} surveys and {unspoken} of {len(speeches)} turns had no usable reply."
    if outcome.left_out and paths["step"].max():
        yield f"{outcome.left_out} agents heard nobody or lack a first or last rating, and are left out of the tables."
    if outcome.unscored:
        yield f"{outcome.unscored} surveys came with no distribution, so every opinion here is the rating itself."


def _in_words(outcome: Outcome) -> Iterator[str]:
    if math.isnan(outcome.default):
        yield "Default gave no usable rating, so there is no pull and no twin."
    else:
        others = outcome.wordings.iloc[1:].dropna()
        span = f" In {len(others)} other wordings: {others.min():.2f} to {others.max():.2f}." if len(others) else ""
        yield f"With no debate, Default rates {outcome.default:.2f}.{span}"
    for row in outcome.convergence():
        yield (
            f"{row['lineup']}: {row['verdict']}. The gap ({row['gap']}) goes from {row['before']:.2f} to "
            f"{row['after']:.2f}, a change of {row['change']}."
        )
    if weights := outcome.weights:
        (fitted,) = _twin(outcome)
        errors = f"{fitted['error']:.2f} points, against {fitted['error of no change']:.2f} for assuming no change"
        named = ", ".join(f"{name} {weight}" for name, weight in weights._asdict().items())
        yield f"The rule-based twin's weights: {named}. It is off by {errors}."
    elif len(outcome.ends) and not math.isnan(outcome.default):
        yield "These debates cannot separate peers from the LLM's bias, so no twin was fitted."


def _twin(outcome: Outcome) -> Iterator[Row]:
    if outcome.weights and outcome.twin_paths is not None:
        paths = outcome.twin_paths
        first = paths["agent"].map(outcome.start.set_index("agent")["opinion"])
        guesses = {"error": paths["twin"], "error of no change": first}
        squares = {name: (guess - paths["opinion"])[paths["step"] > 0] ** 2 for name, guess in guesses.items()}
        yield outcome.weights._asdict() | {name: math.sqrt(values.mean()) for name, values in squares.items()}


def _default(outcome: Outcome) -> Row:
    wordings = outcome.wordings.dropna()
    return {"rating": outcome.default, "wordings": len(wordings), "lowest": wordings.min(), "highest": wordings.max()}


def _shifts(settings: list[Setting]) -> Iterator[Row]:
    alike = defaultdict(list)
    for values, outcome in settings:
        alike[json.dumps({name: value for name, value in values.items() if name != "llm"})].append((values, outcome))
    for (_, base), *others in alike.values():
        for values, outcome in others:
            yield from (values | {"of": what, "shift": shift} for what, shift in outcome.shifts_from(base).items())


def _figures(settings: list[Setting]) -> list[Plot]:
    panels = [
        (describe(values, 24).replace(", ", "\n"), each, lineup) for values, each in settings for lineup in each.lineups
    ]
    lineups = len(settings[0][1].lineups)
    columns = lineups if 1 < lineups <= 3 else min(len(panels), 2 if len(panels) == 4 else 3)
    cut = f" The first {MOST_PANELS} of {len(panels)} panels are drawn." if len(panels) > MOST_PANELS else ""
    return [
        Plot("trajectories", plots.trajectories(panels[start : start + PANELS_PER_FIGURE], columns), CAPTION + cut)
        for start in range(0, min(len(panels), MOST_PANELS), PANELS_PER_FIGURE)
    ]


def _transcripts(settings: list[Setting]) -> Iterable[tuple[str, list[tuple[str, str]]]]:
    """Of each setting's first run. The first repetitions of all settings come before any second ones."""
    found = []
    for values, outcome in settings:
        speeches = outcome.results.tables["speeches"]
        by = "repetition" if outcome.params.network is None else "talk"
        for (lineup, number), rows in speeches[speeches["run"] == speeches["run"].min()].groupby(["lineup", by]):
            speakers = rows["name"] + " (" + rows["group"] + ")"
            lines = list(zip(speakers, rows["words"].fillna("(no usable reply)"), strict=True))
            found.append((int(str(number)), f"{describe(values)} {lineup}, {by} {number}".strip(), lines))
    found.sort(key=lambda entry: entry[0])
    return [(f"{place}. {title}", lines) for place, (_, title, lines) in enumerate(found, 1)]
