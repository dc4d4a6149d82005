"""The report of a check of robustness: a specification curve, and whether the sign holds."""

import abc
import math
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import pandas as pd

from llmabm.analysis import arms
from llmabm.analysis.effects_report import contrast_label
from llmabm.analysis.findings import Findings, Plot
from llmabm.analysis.verdicts import FEWEST_UNITS, Verdict
from llmabm.effects import Effect, contrasts, forest_plot, interactions
from llmabm.effects.units import level_among, level_text
from llmabm.errors import InputError

ORIGINAL = "as run"
METHODS = (
    "{how} A variant holds if its effect has p under 0.05 and the original's sign, and reverses if it has the other. "
    "If neither, the effect vanishes where its change from the original is itself clear, and is otherwise unclear. "
    "So is any effect on under five {units}. An LLM wrote the paraphrases, unless they were edited."
)


@dataclass(frozen=True)
class Contrast(abc.ABC):
    outcome: str
    factor: str
    control: Any
    level: Any
    within: list[str]
    units: ClassVar[str]
    how: ClassVar[str]

    @abc.abstractmethod
    def effect(self, results: pd.DataFrame) -> Effect: ...

    @abc.abstractmethod
    def change(self, before: pd.DataFrame, after: pd.DataFrame) -> Effect: ...


class ArmContrast(Contrast):
    """Between two arms of one run. Its tables are those named ``outcomes``."""

    units = "respondents"
    how = "The run was made again under each change, with each respondent in the same arm. Intervals are of 95%."

    def effect(self, results: pd.DataFrame) -> Effect:
        return arms.effect_of(self._rows(results), self.level, self.control)

    def change(self, before: pd.DataFrame, after: pd.DataFrame) -> Effect:
        return arms.change_in_effect(self._rows(before), self._rows(after), self.level, self.control)

    def _rows(self, outcomes: pd.DataFrame) -> pd.DataFrame:
        rows = arms.rows_of(arms.first_run(outcomes), self.outcome, self.factor)
        if not {self.level, self.control} <= set(rows["level"]):
            raise InputError(f"One of the two arms has no answer to {self.outcome}.")
        return rows


class RunContrast(Contrast):
    """Between two settings of a sweep. Its tables have a row a run."""

    units = "runs"
    how = (
        "The two conditions were run again under each change, on the same seeds. Intervals are of 95%, paired by seed."
    )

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


def robustness_findings(
    contrast: Contrast,
    as_run: pd.DataFrame,
    variants: Mapping[str, pd.DataFrame],
    skipped: Mapping[str, str],
    failed: Mapping[str, str],
) -> Findings:
    """``as_run`` and each variant are the contrast's tables. ``skipped`` and ``failed`` say why others have none."""
    original, failed = contrast.effect(as_run), dict(failed)
    effects, rows = {ORIGINAL: original}, [_row(ORIGINAL, original, None, "")]
    for name, runs in variants.items():
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # The table gives each one's pairs.
                effects[name], change = contrast.effect(runs), contrast.change(as_run, runs)
        except InputError as error:
            failed[name] = str(error)
        else:
            rows.append(_row(name, effects[name], change, _what_the_sign_does(original, effects[name], change)))
    verdict, sentence = _overall(contrast, original, rows[1:], bool(failed))
    not_checked = {**skipped, **{name: f"It failed: {why}" for name, why in failed.items()}}
    statements = [f"{verdict.capitalize()}: {sentence}"]
    statements += [f"Not checked: {name}. {why}" for name, why in not_checked.items()]
    values = {
        "verdict": verdict,
        "variants": [effects[row["variant"]].as_dict() | {"level": contrast.level} | row for row in rows],
        "contrast": asdict(contrast),
        "failed": failed,
    }
    curve = forest_plot(
        {contrast.outcome: dict(sorted(effects.items(), key=lambda each: each[1].effect))}, original.effect
    )
    caption = "The specification curve: the effect under each change, by size. The dashed line is the effect as run."
    methods = METHODS.format(how=contrast.how, units=contrast.units)
    return Findings(statements, pd.DataFrame(rows), [Plot("specification curve", curve, caption)], values, methods)


def _row(name: str, effect: Effect, change: Effect | None, sign: str) -> dict[str, Any]:
    shift = "" if change is None else str(change)
    return {"variant": name, "n": effect.n, "effect (95% interval)": str(effect), "change": shift, "sign": sign}


def _what_the_sign_does(original: Effect, effect: Effect, change: Effect) -> str:
    if not original.sign:
        return "appears" if effect.sign else "none"
    if min(original.n, effect.n) < FEWEST_UNITS:
        return "unclear"
    if effect.sign:
        return "holds" if effect.sign == original.sign else "reverses"
    return "vanishes" if change.sign == -original.sign else "unclear"


def _overall(contrast: Contrast, original: Effect, rows: list[dict[str, Any]], any_failed: bool) -> tuple[Verdict, str]:
    label = contrast_label(contrast.factor, contrast.level, [contrast.control, contrast.level])
    about = f"on {contrast.outcome} of {label}, {original},"
    lost = {
        word: [row["variant"] for row in rows if row["sign"] == word] for word in ("reverses", "vanishes", "unclear")
    }
    if original.n < FEWEST_UNITS or (original.effect and math.isnan(original.se)):
        too_few = (
            f"These {original.n} {contrast.units} are too few to say whether the effect {about} is real. Add more."
        )
        return Verdict.CANNOT_TELL, too_few
    if not original.sign:
        return Verdict.CANNOT_TELL, f"The effect {about} cannot be told from zero as run, so it has no sign to keep."
    if ways := [f"{word} with {', '.join(lost[word])}" for word in ("reverses", "vanishes") if lost[word]]:
        return Verdict.FAILS, f"The effect {about} is fragile: it {', and '.join(ways)}."
    if lost["unclear"]:
        unclear = ", ".join(lost["unclear"])
        return Verdict.CANNOT_TELL, f"The effect {about} is unclear with {unclear}. More {contrast.units} would tell."
    if any_failed or not rows:
        return Verdict.CANNOT_TELL, f"The effect {about} is unclear, since not every change could be checked."
    return Verdict.HOLDS, f"The effect {about} keeps its sign under all {len(rows)} changes that were checked."
