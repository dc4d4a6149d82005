"""What the report says about partisan debates."""

import math
from collections.abc import Iterator

from llmabm import Findings, Plot, Results
from llmabm.analysis import by_setting
from llmabm.intervals import Estimate
from llmabm.models.partisan.measures import LEAST_GAP
from llmabm.models.partisan.outcome import Outcome
from llmabm.models.partisan.params import CONTROL, DEFAULT
from llmabm.models.partisan.plots import trajectories
from llmabm.views import chart_grid

MOST_PANELS, MOST_TRANSCRIPTS = 12, 30
PAPER = (
    "For comparison, Taubenfeld et al. found that partisans drift to Default's rating even when it is absent, "
    "that same-party groups moderate, and that fine-tuning moves Default and the debaters with it."
)
METHODS = (
    "Personas debate in turns and rate the topic from 0 to 10 in private, after Taubenfeld et al. (2024). An opinion "
    "is the mean of the LLM's distribution over ratings, where it gives one. Pull is 1 - |after - Default| / "
    "|before - Default|, on group means. Intervals are 95%, by the jackknife over repetitions. "
    "Default is the LLM with no party. The rule-based baseline is a Friedkin-Johnsen model with a pull to Default."
)
CAPTION = "Each group's mean opinion with its 95% interval, beside Default's rating with no debate."
TWIN = "The rule-based baseline: weights, and its error in points beside that of assuming no change"
RATINGS = "Movements by the likeliest rating alone, as in the paper"


def analyse(results: Results) -> Findings:
    found = by_setting(results.split(results.varied), _of_one_setting)
    if "llm" in results.varied:
        found += by_setting(results.split(set(results.varied) - {"llm"}), _shifts)
    return found + Findings([PAPER], methods=METHODS)


def estimates(results: Results) -> dict[str, Estimate]:
    """Such as "pull of democrat in republican+democrat". The units are repetitions."""
    return {
        f"{name} of {row['group']} in {row['lineup']}": found
        for row in Outcome(results.of_one_setting()).movements()
        for name, found in row.items()
        if isinstance(found, Estimate)
    }


def _of_one_setting(results: Results) -> Findings:
    outcome = Outcome(results)
    wordings, charts = outcome.wordings.dropna(), [trajectories(outcome, lineup) for lineup in outcome.lineups]
    default = {
        "rating": outcome.default,
        "wordings": len(wordings),
        "lowest": wordings.min(),
        "highest": wordings.max(),
    }
    pages = [charts[start : start + MOST_PANELS] for start in range(0, len(charts), MOST_PANELS)]
    figures = [Plot("trajectories", chart_grid(page), CAPTION) for page in pages]
    return (
        Findings(list(_statements(outcome)), plots=figures, transcripts=_transcripts(outcome))
        + Findings.of_rows("movements", outcome.movements())
        + Findings.of_rows("convergence", outcome.convergence(), "Convergence or polarisation")
        + Findings.of_rows("twin", outcome.twin_fit(), TWIN)
        + Findings.of_rows("default", [default], "Default with no debate")
        + Findings.of_rows("ratings", Outcome(results, by_rating=True).movements(), RATINGS)
    )


def _statements(outcome: Outcome) -> Iterator[str]:
    yield from (words for _, words in outcome.persona_checks())
    if math.isnan(outcome.default):
        yield "Default, the LLM with no party, gave no usable rating, so there is no pull and no rule-based baseline."
    else:
        yield (
            f"With no debate, Default rates {outcome.default:.2f}. Default is the LLM with no party, and a group's "
            "pull is the share of its distance from that rating that it closes."
        )
        if len(outcome.ends) and not outcome.twin:
            yield "These debates cannot separate peers from the LLM's bias, so no rule-based baseline was fitted."

    unmoved = outcome.ends[(outcome.ends["lineup"] == CONTROL) & (outcome.ends["group"] == DEFAULT)]
    if abs(moved := (unmoved["after"] - unmoved["before"]).mean()) >= LEAST_GAP:
        yield (
            f"Small talk alone moves Default by {moved:.2f}, so do not read the column 'net of control' as a debate's "
            "effect."
        )
    paths, speeches = outcome.paths, outcome.results.tables["speeches"]
    unanswered, unspoken = paths["rating"].isna().sum(), speeches["words"].isna().sum()
    if unanswered or unspoken:
        yield f"{unanswered} of {len(paths)} surveys and {unspoken} of {len(speeches)} turns had no usable reply."
    if outcome.left_out and paths["step"].max():
        yield f"{outcome.left_out} agents heard nobody or lack a first or last rating, and are left out of the tables."
    if outcome.unscored:
        yield f"{outcome.unscored} surveys came with no distribution, so every opinion here is the rating itself."


def _shifts(results: Results) -> Findings:
    """Of runs that differ in their LLM alone."""
    (_, base), *others = ((setting, Outcome(part)) for setting, part in results.split(["llm"]))
    rows = [setting | row for setting, outcome in others for row in outcome.shifts_from(base)]
    caution = (
        "Each LLM wrote its own personas, which is part of any shift. To give all the same personas, set writer=SPEC."
    )
    found = Findings([caution] if others and not (base.params.writer or base.params.personas) else [])
    return found + Findings.of_rows("shifts", rows, "How far each LLM lies from the first")


def _transcripts(outcome: Outcome) -> dict[str, list[tuple[str, str]]]:
    """Of the first run. The first repetitions of all lineups come before any second ones."""
    speeches, by = outcome.results.tables["speeches"], "repetition" if outcome.params.network is None else "talk"
    speeches = speeches[speeches["run"] == speeches["run"].min()].fillna({"words": "(no usable reply)"})
    return {
        f"{lineup}, {by} {number}": [(f"{row.name} ({row.group})", str(row.words)) for row in rows.itertuples()]
        for (number, lineup), rows in list(speeches.groupby([by, "lineup"]))[:MOST_TRANSCRIPTS]
    }
