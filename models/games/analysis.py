"""From the runs' tables to the report: the cells of the scorecard, its baselines, and its sentences."""

import functools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from llmabm import Findings, Results
from llmabm.analysis import Verdict
from llmabm.intervals import Estimate, as_numbers
from llmabm.models.games import measures, people, plots, scorecard
from llmabm.models.games.scorecard import BASELINES, Cell, Measured, Row
from llmabm.results import describe

BASELINE_DECISIONS, MOST_BASELINE_RUNS = 4000, 40
PASS_MARK = 0.75
LEAST_MOVE = 0.01
"""Another stake rounds amounts otherwise, which alone can move a mean by less than this."""
NOT_IN_BASELINES = {"seed", "temperature", "top_p", "form", "people", "seat", "moves"}
NOT_IN_BASELINES |= {"personas", "respondents", "codebook"}
CLAIMS = {"distances": "Play is distributed like people's", "effects_of_treatments": "Treatments move it like people's"}
METHODS = (
    "Measures are in points of 100, such as the share of the stake. A distance is the earth mover's, between "
    "distributions rounded to 5 points. Intervals are 95%, by a jackknife that leaves out one group at a time. "
    "'halves' is the mean distance between random halves of the human groups, 'this size' that of a human sample as "
    "small as this one, and 'limit' what 95% of such samples stay within. The twin, selfish and random players are "
    "rule-based baselines. The twin follows a standard account of how people play the game."
)


def analyse(results: Results) -> Findings:
    cells = list(_cells(results))
    rows = {
        "distances": [row for cell in cells for row in scorecard.distances(cell)],
        "effects_of_treatments": list(scorecard.effects(cells)),
        "disguises": list(scorecard.disguises(cells)),
        "means": [row for cell in cells for row in scorecard.means(cell)],
        "paths": [row for cell in cells for row in scorecard.paths(cell)],
    }
    quiz = _comprehension(cells)
    more = {
        "Do treatments move them as they move people?": _table(rows["effects_of_treatments"]),
        "What the disguise changes": _table(rows["disguises"]),
        "Yardsticks and rule-based baselines (twin, selfish): distances from people": _table(
            rows["distances"], "mean", "people", "verdict"
        ),
        "Comprehension": _table(quiz),
        "Every measure": _table(rows["means"]),
        "By round": _table(rows["paths"]),
    }
    main = _table(rows["distances"], "halves", "this size", "twin", "selfish", "groups")
    if not len(main):
        main = more.pop("Every measure")
    sources = sorted({f"{cell.game.name}, {cell.people.source}" for cell in cells if cell.people})
    return Findings(
        [*_statements(cells, rows), *_cautions(cells, quiz), *dict.fromkeys(_doubts(cells))],
        main,
        plots.report(cells, rows["distances"], rows["effects_of_treatments"]),
        {name: as_numbers(own) for name, own in rows.items()} | {"comprehension": quiz},
        f"{METHODS} People's figures: {'; '.join(sources)}." if sources else METHODS,
        {title: table for title, table in more.items() if len(table)},
    )


def estimates(results: Results) -> dict[str, Estimate]:
    """For claims, in points of 100. A name is that of a row of the scorecard, as in "dictator, plain: gift"."""
    cells = list(_cells(results))
    found = {scorecard.row_name(row): row["distance"] for cell in cells for row in scorecard.distances(cell)}
    found |= {scorecard.row_name(row): row["effect"] for row in scorecard.effects(cells)}
    return {name: each.times(100) for name, each in found.items()}


@functools.lru_cache(maxsize=64)
def _baseline(model: Any, settings: str, decisions: int) -> Measured:
    """Enough groups of rule-based players to make about so many decisions. ``settings`` is JSON."""
    params = json.loads(settings)
    game, players = model.Params.games[params["game"]], decisions / params["rounds"]
    if game.group_size:
        size = (params["pool_size"] or params["n"]) if params["rematch"] else game.group_size
        params |= {"n": size * math.ceil(players / size)} | ({"pool_size": size} if params["rematch"] else {})
    tables = []
    for seed in range(min(MOST_BASELINE_RUNS, math.ceil(players / params["n"]))):
        run = model(seed=seed, **params)
        run.run_model()
        run.release()
        rows = run.rows()
        tables.append(rows.assign(group=f"{seed}/" + rows["group"].astype(str)))
    return measures.measured(game, pd.concat(tables, ignore_index=True), run.groups[0].stake)


def _cells(results: Results) -> Iterator[Cell]:
    model, parts = results.model_class, []
    for values, part in results.split(name for name in results.varied if name != "condition"):
        given = {name: value for name, value in part.parameters.items() if name in model.Params.model_fields}
        parts.append((model.Params.checked(given), values, part))
    for params, values, part in parts:
        game, seeds = params.games[params.game], part.runs.drop_duplicates("seed").set_index("run")["seed"]
        rows = part.agents[(part.agents["kind"] == params.agents) & part.agents["run"].isin(seeds.index)]
        rows = rows.assign(group=rows["run"].map(seeds).astype(str) + "/" + rows["group"].astype(str))
        # The baselines play the plain form, with any parameters that a subclass adds. A prompt may list the options.
        same = params.model_dump(mode="json", exclude=NOT_IN_BASELINES) | {"prompts": _prompts(part.parameters)}
        settings = {name: json.dumps(same | {"agents": kind}) for kind, name in BASELINES.items()}
        yield Cell(
            game,
            params,
            describe({name: values[name] for name in values if _tells_apart(name, params, parts)}),
            measures.measured(game, rows, game._stake(params.stake, params.form)),
            {name: _baseline(model, each, BASELINE_DECISIONS) for name, each in settings.items()},
            people.people_of(params, part.loaded),
            part.tables["comprehension"],
        )


def _prompts(parameters: Mapping[str, Any]) -> dict[str, str]:
    varied = {name.removeprefix("prompts."): text for name, text in parameters.items() if name.startswith("prompts.")}
    return {name: text for name, text in {**(parameters.get("prompts") or {}), **varied}.items() if text is not None}


def _tells_apart(name: str, params: Any, parts: Sequence[tuple[Any, dict[str, Any], Results]]) -> bool:
    """A size that only goes with a treatment needs no label, and so does not part it from its control."""
    same = ("game", "treatment") if name in ("n", "rounds", "committed") else ("game",)
    seen = {
        str(own[name]) for other, own, _ in parts if all(getattr(other, key) == getattr(params, key) for key in same)
    }
    return name not in ("treatment", "form") and len(seen) > 1


def _comprehension(cells: Sequence[Cell]) -> list[Row]:
    """Treatments are pooled."""
    asked = [cell.quiz.assign(**cell.names()) for cell in cells if len(cell.quiz)]
    if not asked:
        return []
    keys = ["game", "form", "setting", "question", "right", "chance"]
    totals = pd.concat(asked).groupby(keys, sort=False)[["asked", "passed", "missing"]].sum().reset_index()
    totals["answered rightly"] = totals["passed"] / (totals["asked"] - totals["missing"])
    return [{name: row[name] for name in [*keys, "answered rightly", "missing"]} for row in totals.to_dict("records")]


def _statements(cells: Sequence[Cell], rows: dict[str, list[Row]]) -> Iterator[str]:
    if kinds := sorted({cell.params.agents for cell in cells} - {"llm"}):
        yield f"With agents={' or '.join(kinds)}, the players are rule-based, and no LLM plays."
    if any(cell.params.seat for cell in cells):
        yield "The person in the first seat is left out of every measure."
    if not any(cell.values for cell in cells):
        yield "Nothing is measured, so there is no scorecard. A game's `decisions` or `measures` say what to score."
    elif not rows["distances"]:
        yield "These runs have no distribution to set beside people's, so the table has each mean, in points of 100."
    for name, claim in CLAIMS.items():
        if verdicts := [row["verdict"] for row in rows[name]]:
            counts = ", ".join(f"{verdict} in {verdicts.count(verdict)}" for verdict in Verdict)
            yield f"{claim}: {counts}. All figures are in points of 100."
    if pairs := [row["disguised less plain"] for row in rows["disguises"]]:
        moved = sum(bool(each.sign) and abs(each.value) >= LEAST_MOVE for each in pairs)
        open_ = sum(math.isnan(each.se) for each in pairs)
        count = f"{moved} of {len(pairs)} means" + (f", with too few groups to tell in {open_}" if open_ else "")
        yield (
            f"The disguise clearly moves {count}. If the LLM is like people only in the plain game, it may be "
            "recalling the experiment."
        )
    elif all(cell.params.form == "plain" for cell in cells) and any(len(cell.quiz) for cell in cells):
        yield "An LLM may recall this experiment. If the game has a disguise, sweep with --vary form=plain,disguised."


def _cautions(cells: Sequence[Cell], quiz: Sequence[Row]) -> Iterator[str]:
    for name in dict.fromkeys(map(_name, quiz)):
        own = [row for row in quiz if _name(row) == name]
        if failed := [row for row in own if not row["answered rightly"] >= PASS_MARK]:
            yield (
                f"Caution: in {name}, under {PASS_MARK:.0%} of players were right on {len(failed)} of {len(own)} "
                f"comprehension questions, so they may not understand the game. One is: {failed[0]['question']}"
            )
    if missing := sum(row["missing"] for row in quiz):
        yield f"{missing:,} answers to comprehension questions could not be read, and are left out."


def _doubts(cells: Sequence[Cell]) -> Iterator[str]:
    """Why people's figures may not fit these runs. Cells repeat one another's."""
    for cell in cells:
        game, params, human = cell.game, cell.params, cell.people
        if human and (human.group_size, human.rounds) != (game.group_size or params.n, params.rounds):
            twin = (
                " The rule-based baseline (twin) plays at these runs' size, so see whether it still shows people's "
                "effect."
            )
            yield (
                f"Caution: in {game.name}, people played in groups of {human.group_size} to round {human.rounds}, "
                f"and these runs differ.{twin if game.contrasts else ''}"
            )
        for name in game.compared if params.people else ():
            if (own := cell.human(name)) and not own.halves:
                yield f"Caution: a verdict needs 4 or more groups of people, and {params.people} has {own.groups}."
            if own and name in game.decisions and own.is_far_under_the_stake:
                yield (
                    f"Caution: in {params.people}, no {name} is much over a quarter of the stake, "
                    f"{game._stake(params.stake, 'plain')}. If people played for less, set stake."
                )


def _name(row: Row) -> str:
    return f"{row['game']} ({', '.join(filter(None, [row['form'], row['setting']]))})"


def _table(rows: Sequence[Row], *without: str) -> pd.DataFrame:
    """Columns that are blank throughout are dropped."""
    table = pd.DataFrame([{name: _text(value) for name, value in row.items() if name not in without} for row in rows])
    table = table.fillna("")
    return table[[name for name in table.columns if (table[name] != "").any()]]


def _text(value: Any) -> Any:
    """In points of 100.

    >>> _text(Estimate(0.25, 0.01, 0.2, 0.3)), _text(0.031), _text(math.nan)
    ('25.0 (20.0 to 30.0)', '3.1', '')
    """
    if isinstance(value, Estimate):
        return _text(value.value) + (
            f" ({_text(value.low)} to {_text(value.high)})" if math.isfinite(value.low) else ""
        )
    if isinstance(value, float):
        return f"{100 * value:z.1f}" if math.isfinite(value) else ""
    return value
