"""Whether a folder holds the runs that a plan asks for, or some of them."""

import json
from dataclasses import replace
from typing import Any

from llmabm.batch.plans.plan import CONDITION, Extent, Plan


def difference(had: Plan, plan: Plan) -> str | None:
    """In words, the first way in which ``had`` is neither ``plan`` nor a part of it."""
    before, after = _outline(had), _outline(plan)
    for name in before:
        if before[name] != after.get(name):
            return f"its {name} is {before[name]!r}, not {after.get(name)!r}"
    if not set(had.seeds) <= set(plan.seeds):
        if had.seed != plan.seed:
            return f"its seed is {had.seed}, not {plan.seed}"
        if len(had.seeds) > len(plan.seeds):
            runs = len(had.seeds)
            return f"its number of runs is {runs}, not {len(plan.seeds)}. To go on there, give --runs {runs}"
        return f"its list of seeds is {had.seeds}, not {plan.seeds}"
    for name, values in had.vary.items():
        if not _texts(values) <= _texts(plan.vary[name]):
            return f"its {name} is {values!r}, not {plan.vary[name]!r}, and a sweep can only grow"
    for cell in had.extent.combinations():
        before, after = had.in_full(cell), plan.in_full(cell)
        for name in before | after:
            if before.get(name) != after.get(name):
                return f"its {name.replace('prompts.', 'prompt ', 1)} is {before.get(name)!r}, not {after.get(name)!r}"
    return None


def to_build_on(had: Plan, plan: Plan, is_finished: bool) -> Plan:
    """An extension that never finished, as with a mistyped model, may be given up for the sweep as it was."""
    if is_finished or not had.earlier or not difference(had, plan):
        return had
    *earlier, (vary, seeds) = had.earlier
    conditions = {name: own for name, own in had.conditions.items() if name in vary[CONDITION]}
    return replace(had, vary=vary, seeds=seeds, seed=seeds[0], conditions=conditions, earlier=earlier)


def continued(had: Plan, plan: Plan) -> Plan:
    """``plan``, with its runs numbered so that those of ``had`` keep their numbers."""
    if len(plan) == len(had):
        return replace(plan, vary=had.vary, seeds=had.seeds, seed=had.seed, earlier=had.earlier)
    return replace(plan, earlier=[*had.earlier, Extent(had.vary, had.seeds)])


def _outline(plan: Plan) -> dict[str, Any]:
    return {
        "kind": "sweep" if plan.is_sweep else "run",
        "list of varied settings": list(plan.vary),
        "fork": [(fork.step, fork.settings, fork.parent, bool(fork.function)) for fork in plan.forks] or None,
        "rewording": plan.rewording and plan.rewording.name,
        **{f"LLM {text}": name for text, name in plan.roster.renamed().items()},
    }


def _texts(values: list[Any]) -> set[str]:
    return set(map(json.dumps, values))
