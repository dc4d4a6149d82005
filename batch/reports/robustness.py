"""The report of a check of robustness: a specification curve, and whether the sign holds."""

import math
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from llmabm import Findings, InputError, Plot
from llmabm.batch.folders.folder import RunFolder
from llmabm.batch.reports.effects import contrast_label
from llmabm.batch.reports.report import write_findings
from llmabm.effects import Effect, contrasts, forest_plot, interactions
from llmabm.effects.units import level_among, level_text

ORIGINAL = "as run"
FEWEST_RUNS = 5
"""With fewer, an interval that takes in zero is no sign that there is no effect."""
METHODS = (
    "The two conditions were run again under each change, on the same seeds. Intervals are of 95%, paired by seed. "
    "A variant holds if its effect has p under 0.05 and the original's sign, and reverses if it has the other. If "
    "neither, the effect vanishes where its change from the original is itself clear, and is otherwise unclear. "
    "Paraphrases are model-written, unless they were edited."
)


class Contrast(NamedTuple):
    outcome: str
    factor: str
    control: Any
    level: Any
    within: list[str]

    def effect(self, results: pd.DataFrame) -> Effect:
        (effect,) = contrasts(self._rows(results), self.outcome, self.factor, "control", "seed", self.within)
        if effect.n < 2:
            raise InputError(f"Fewer than two seeds have a value of {self.outcome} in both conditions.")
        return effect

    def change(self, before: pd.DataFrame, after: pd.DataFrame) -> Effect:
        """The effect ``after`` less the effect ``before``, seed by seed."""
        both = pd.concat([self._rows(before).assign(_when="before"), self._rows(after).assign(_when="after")])
        both.attrs["varied"] = True
        controls = {self.factor: "control", "_when": "before"}
        return interactions(both, self.outcome, controls, "seed", self.within)[0]

    def _rows(self, results: pd.DataFrame) -> pd.DataFrame:
        cells = results[self.factor].map(level_text)
        parts = [
            results[cells == level_among(list(cells.unique()), value, self.factor)].assign(**{self.factor: name})
            for name, value in [("control", self.control), ("level", self.level)]
        ]
        rows = pd.concat(parts)
        rows.attrs["varied"] = True
        return rows


class Checked(NamedTuple):
    """``effects`` and ``rows`` begin with the original. ``values`` are for ``summary.json``."""

    statements: list[str]
    effects: dict[str, Effect]
    rows: list[dict[str, Any]]
    values: dict[str, Any]


def robustness_findings(
    contrast: Contrast,
    source: RunFolder,
    done: Mapping[str, RunFolder],
    skipped: Mapping[str, str],
    failed: Mapping[str, str],
) -> Checked:
    original, failed = contrast.effect(source.results), dict(failed)
    effects, rows = {ORIGINAL: original}, [_row(ORIGINAL, original, None, "")]
    for name, folder in done.items():
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # The table gives each one's pairs.
                effects[name], change = contrast.effect(folder.results), contrast.change(source.results, folder.results)
        except InputError as error:
            failed[name] = str(error)
        else:
            rows.append(_row(name, effects[name], change, _verdict(original, effects[name], change)))
    verdict, sentence = _overall(contrast, original, rows[1:], bool(failed))
    not_checked = {**skipped, **{name: f"It failed: {why}" for name, why in failed.items()}}
    values = {
        "verdict": verdict,
        "variants": [effects[row["variant"]].as_dict() | {"level": contrast.level} | row for row in rows],
        "contrast": contrast._asdict(),
        "failed": failed,
        "folders": [folder.path.name for folder in done.values()],
    }
    return Checked(
        [sentence, *(f"Not checked: {name}. {why}" for name, why in not_checked.items())], effects, rows, values
    )


def write_robustness(
    out: Path, beside: Iterable[str], found: Checked, source: RunFolder, done: Mapping[str, RunFolder]
) -> None:
    def find() -> Findings:
        curve = dict(sorted(found.effects.items(), key=lambda each: each[1].effect))
        figure = forest_plot({found.values["contrast"]["outcome"]: curve}, found.effects[ORIGINAL].effect)
        caption = (
            "The specification curve: the effect under each change, by size. The dashed line is the effect as run."
        )
        plot = Plot("specification curve", figure, caption)
        return Findings(found.statements, pd.DataFrame(found.rows), [plot], found.values, METHODS)

    own = set(source.summary["cautions"])
    cautions = [
        f"{name}: {line}" for name, folder in done.items() for line in folder.summary["cautions"] if line not in own
    ]
    write_findings(out, "Robustness", f"Of {source.manifest['study']['name']}.", find, beside, cautions)


def _row(name: str, effect: Effect, change: Effect | None, verdict: str) -> dict[str, Any]:
    shift = "" if change is None else str(change)
    return {"variant": name, "n": effect.n, "effect (95% interval)": str(effect), "change": shift, "sign": verdict}


def _verdict(original: Effect, effect: Effect, change: Effect) -> str:
    if not original.sign:
        return "appears" if effect.sign else "none"
    if effect.sign:
        return "holds" if effect.sign == original.sign else "reverses"
    return "vanishes" if change.sign == -original.sign else "unclear"


def _overall(contrast: Contrast, original: Effect, rows: list[dict[str, Any]], any_failed: bool) -> tuple[str, str]:
    label = contrast_label(contrast.factor, contrast.level, [contrast.control, contrast.level])
    about = f"on {contrast.outcome} of {label}, {original},"
    lost = {
        word: [row["variant"] for row in rows if row["sign"] == word] for word in ("reverses", "vanishes", "unclear")
    }
    if not original.sign and (original.n < FEWEST_RUNS or (original.effect and math.isnan(original.ci[0]))):
        return "cannot tell", f"These {original.n} runs cannot tell whether the effect {about} is real. Add more."
    if not original.sign:
        return "no effect", f"The effect {about} cannot be told from zero as run, so it has no sign to keep."
    if ways := [f"{word} with {', '.join(lost[word])}" for word in ("reverses", "vanishes") if lost[word]]:
        return "fragile", f"The effect {about} is fragile: it {', and '.join(ways)}."
    if lost["unclear"]:
        return "unclear", f"The effect {about} is unclear with {', '.join(lost['unclear'])}. More runs would tell."
    if any_failed or not rows:
        return "unclear", f"The effect {about} is unclear, since not every change could be checked."
    return "holds", f"The effect {about} holds: it keeps its sign under all {len(rows)} changes that were checked."
