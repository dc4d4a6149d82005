"""The one contrast that a check of robustness is about: between a sweep's settings, or between a run's arms."""

from dataclasses import replace
from typing import Any

from llmabm import InputError
from llmabm.analysis import arms
from llmabm.analysis.robustness_report import ArmContrast, Contrast, RunContrast
from llmabm.batch.experiments.tables import arm_rows, runs_in
from llmabm.batch.experiments.variants import two_levels
from llmabm.batch.folders.folder import RunFolder
from llmabm.batch.plans.plan import Plan
from llmabm.effects.units import level_among, level_text


def contrast_in(source: RunFolder, outcome: str, factor: str | None, control: Any, level: Any) -> Contrast:
    """By default, it sets the last level against the control."""
    if source.manifest.get("forks"):
        raise InputError("A check of robustness cannot run on a fork. Give the folder of a run or sweep.")
    if (rows := arm_rows(source, outcome, factor)) is not None:
        control, others = arms.levels_of(rows, control)
        if not others:
            raise InputError(f"Only the arm {control} has answers to {outcome}, so there is no contrast.")
        level = others[-1] if level is None else arms.level_named(rows, level, others)
        return ArmContrast(rows["outcome"].iloc[0], rows["factor"].iloc[0], control, level, [])
    runs = runs_in(source, outcome)
    if len(source.manifest["seeds"]) < 2:
        raise InputError("A check of robustness needs a sweep with two or more runs of each setting, and no fork.")
    if (factor := runs.factor(factor)) not in runs.factors:
        raise InputError(f"{factor} is set by the named conditions. Name two conditions as --control and --level.")
    control, level = (_value(runs.factors[factor], each, place, factor) for each, place in [(control, 0), (level, -1)])
    if control == level:
        raise InputError(f"The level and the control are both {control}. Name another --level.")
    return RunContrast(outcome, factor, control, level, [name for name in runs.factors if name != factor])


def plan_for(contrast: Contrast, whole: Plan) -> Plan:
    """No more runs than the contrast needs."""
    if isinstance(contrast, ArmContrast):
        return replace(whole, seeds=whole.seeds[:1], earlier=[])
    return two_levels(whole, contrast.factor, [contrast.control, contrast.level])


def table_for(contrast: Contrast, folder: RunFolder) -> Any:
    return folder.table(arms.OUTCOMES) if isinstance(contrast, ArmContrast) else folder.results


def _value(values: list[Any], given: Any, place: int, factor: str) -> Any:
    by_text = {level_text(value): value for value in values}
    return values[place] if given is None else by_text[level_among(by_text, given, factor)]
