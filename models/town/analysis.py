"""What the report says about a town: its measures beside the paper's, figures and transcripts."""

from typing import Any

import pandas as pd

from llmabm import Findings, LLMModel, Plot, Results
from llmabm.cognition.wording import clock, weekday
from llmabm.intervals import Estimate, estimate, jackknife, means
from llmabm.models.town import plots, scenes
from llmabm.models.town.cast import first_name, first_names, private_homes
from llmabm.models.town.files import read_world
from llmabm.models.town.news import WORTH_TELLING
from llmabm.models.town.shares import shares

MOST_TRANSCRIPTS = 300
GAINS = {"memory": "no_memory", "reflection": "no_reflection", "reflection and planning": "no_planning"}
PAPER = (
    "For comparison, in Park et al.'s town of 25 over two days, a party became known to 13 and a candidacy to 8; "
    "5 of 12 invited came; density rose from 0.167 to 0.74; and 6 of 453 answers were invented."
)
METHODS = (
    "Residents keep a memory stream, retrieve from it by recency, importance and relevance, reflect, and plan "
    "their days, after Park et al. (2023). A resident holds a fact whole if their claim has its names and numbers, "
    "and a checker finds that each follows from the other. Any other claim that was told from it is garbled. "
    "A share's interval takes its cases as independent."
)


def analyse(results: Results) -> Findings:
    """Several runs get the default report, and then that of the first."""
    _, setting = next(results.split(results.varied))
    run, is_alone = next(setting.by_run()), len(results.runs) == 1
    layout, cast, stated = read_world(run.parameters, run.loaded)
    facts = [fact["fact"] for fact in stated if fact["holder"] in set(run.agents["name"])]
    found = Findings() if is_alone else LLMModel.analyse(results) + Findings(["What follows is of the first run."])
    found += Findings.of_rows("shares", shares(run.tables), "" if is_alone else "Shares in the first run")
    found += _life(run, layout, private_homes(cast), facts)
    for fact in facts:
        found += _spread(run, fact)
    return found + _exam(run) + _talks(run.tables["talks"]) + Findings([PAPER], methods=METHODS)


def estimates(results: Results) -> dict[str, Estimate]:
    return _gain_from_talk(results) | _gains_in_the_exam(results)


def _gains_in_the_exam(results: Results) -> dict[str, Estimate]:
    """The rise in the share of right answers from each kind of memory, over the questions answered with and without.

    A resident's answers all come from one stream of memories, so the units are residents, and not questions.
    """
    exam, found = results.tables["exam"].dropna(subset="right"), {}
    for kind, ablation in GAINS.items():
        full, without = (exam[exam["condition"] == each] for each in ("full", ablation))
        if len(pairs := full.merge(without, on=["run", "name", "question"])):
            gains, residents = pairs["right_x"].astype(float) - pairs["right_y"].astype(float), list(pairs["name"])
            found[f"gain from {kind}"] = jackknife(means(gains, residents, sorted(set(residents)))).within(-1, 1)
    return found


def _gain_from_talk(results: Results) -> dict[str, Estimate]:
    """How much more often a resident says yes to news that began with another, than to things that never happened."""
    asked, controls, knowledge = (results.tables[name] for name in ("interviews", "controls", "knowledge"))
    asked = asked[asked["time"] == asked.groupby("run")["time"].transform("max")].dropna(subset="says")
    own = knowledge.loc[knowledge["teller"].isna(), ["run", "fact", "name"]]
    others = asked.merge(own, how="left", indicator=True).query("_merge == 'left_only'")
    real = others["says"].astype(float).groupby(others["name"]).mean()
    invented = controls.dropna(subset="answer").groupby("name")["answer"].agg(lambda own: own.eq("Yes").mean())
    gains = (real - invented.astype(float)).dropna()
    return {"gain from talk": estimate(list(gains)).within(-1, 1)} if len(gains) else {}


def _life(run: Results, layout: dict[str, Any], homes: set[str], facts: list[str]) -> Findings:
    model, agents, failures = run.model, run.agents, run.tables["failures"]
    first, last, names = model.iloc[0], model.iloc[-1], list(agents["name"].unique())
    lines = [f"Talks: {last['talks']}. Reflections: {last['reflections']}. Unusable answers: {len(failures)}."]
    if len(names) > 1:
        lines.append(f"The density of mutual acquaintance went from {first['density']:.3f} to {last['density']:.3f}.")

    crowds: Any = agents[~agents["place"].isin(homes)].groupby(["step", "place"]).size()
    step = crowds.idxmax()[0] if len(crowds) else 0
    people = agents[agents["step"] == step][["agent", "name", "x", "y", "place"]].to_numpy().tolist()
    caption = f"Where the residents were at the largest gathering, on {_when(model['time'].iloc[step])}."
    figures = [
        Plot("map", scenes.with_people(scenes.empty_map(layout, homes, radius=0.55), layout, people).draw(), caption)
    ]
    figures.append(plots.network(names, run.tables["acquaintances"], first["time"]))
    figures += [plots.diffusion(model, run.tables["interviews"], facts, len(names))] if facts else []
    return Findings(lines, plots=figures, more_tables={"Failures": failures.value_counts("what").reset_index()})


def _spread(run: Results, fact: str) -> Findings:
    knowledge, memories = run.tables["knowledge"], run.tables["memories"][["id", "agent", "text", "importance"]]
    rows = knowledge[knowledge["fact"] == fact].merge(memories, left_on="memory", right_on="id")
    rows["time"] = pd.to_datetime(rows["time"])
    tellings = scenes.traced(rows[["name", "teller", "agent", "time", "text", "whole"]].to_numpy())
    tree, asked = scenes.tree(tellings), run.tables["interviews"].query("fact == @fact")
    say_so = int(asked["says"][asked["time"] == asked["time"].max()].eq(True).sum()) if len(asked) else None
    whole, garbled = (run.model[f"{name}_{fact}"].iloc[-1] for name in ("know", "garbled"))
    said = [scenes.reach(tellings, f"the {fact}", run.agents["name"].nunique(), whole, garbled, say_so)]
    if not (rating := rows["importance"].iloc[0]) >= WORTH_TELLING:
        said.append(f"The LLM rated the {fact} {rating:g} of 10, and news needs {WORTH_TELLING} to be told.")
    return Findings(
        said,
        plots=[Plot(f"tree {fact}", tree.draw(), f"Who first told whom of the {fact}. {tree.note}")],
        transcripts={f"What each first heard of the {fact}": [(each.route, each.text) for each in tellings]},
        more_tables=_distortions(run.tables["tellings"].query("fact == @fact"), fact),
    )


def _distortions(tellings: pd.DataFrame, fact: str) -> dict[str, pd.DataFrame]:
    """Each garbled wording, with the names and numbers that it lost and gained."""
    if (garbled := tellings[tellings["whole"].eq(False)]).empty:
        return {}
    listed = garbled.assign(**{name: garbled[name].map(", ".join) for name in ("dropped", "added")})
    counts = listed.value_counts(["claim", "dropped", "added"]).rename("hearings").reset_index()
    return {f"How the {fact} was garbled": counts}


def _exam(run: Results) -> Findings:
    if (exam := run.tables["exam"].dropna(subset="right")).empty:
        return Findings()
    right = pd.concat([exam, exam.assign(kind="all")]).groupby(["condition", "kind"], sort=False)["right"]
    table = right.agg(lambda own: f"{int(own.sum())} of {len(own)}").unstack(sort=False).reset_index()
    title = f"Ablations: right answers, where guessing gets {(1 / exam['options'].map(len)).mean():.0%}"
    gains = (
        {"measure": name, "residents": gain.n, "share right": gain} for name, gain in _gains_in_the_exam(run).items()
    )
    return Findings(more_tables={title: table}) + Findings.of_rows("gains", gains, "What each kind of memory adds")


def _talks(talks: pd.DataFrame) -> Findings:
    found = {}
    for number, talk in talks[talks["talk"] <= MOST_TRANSCRIPTS].fillna({"place": "the street"}).groupby("talk"):
        time, place, speaker, hearer = talk[["time", "place", "speaker", "hearer"]].iloc[0]
        lines = list(zip(talk["speaker"].map(first_name), talk["words"], strict=True))
        found[f"{number}. {_when(time)}, {place}: {first_name(speaker)}, {first_names(hearer)}"] = lines
    return Findings(transcripts=found)


def _when(time: str) -> str:
    return f"{weekday(pd.Timestamp(time))} at {clock(pd.Timestamp(time))}"
