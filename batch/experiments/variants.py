"""The plans of a check of robustness: one contrast, under each change that should not matter."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from llmabm import InputError
from llmabm.batch.plans.forks import PROMPT
from llmabm.batch.plans.plan import CONDITION, Plan
from llmabm.llm import Backend
from llmabm.llm.rewording import REWORDINGS, Rewording
from llmabm.llm.store import CallStore
from llmabm.prompts import Prompts


@dataclass(frozen=True)
class Variant:
    name: str
    plan: Plan

    @property
    def folder_name(self) -> str:
        """An edited paraphrase, or another contrast, has another folder."""
        digest = hashlib.sha256(json.dumps(self.plan.record() | {"study": None}).encode()).hexdigest()[:8]
        return f"{re.sub(r'[^a-z0-9]+', '-', self.name.lower())[:40].strip('-')}-{digest}"


def two_levels(plan: Plan, factor: str, levels: Sequence[Any]) -> Plan:
    conditions = {name: own for name, own in plan.conditions.items() if factor != CONDITION or name in levels}
    return replace(plan, vary=plan.vary | {factor: list(levels)}, conditions=conditions, earlier=[])


def reworded(plan: Plan) -> list[Variant]:
    return [Variant(name, replace(plan, rewording=Rewording(name))) for name in REWORDINGS]


def changing_prompts(store: CallStore, prompts: Prompts, is_one_run: bool) -> set[str]:
    """The rewordings that would change a question in this store.

    In one run that puts each question both ways round, reversing the options would only swap the two.
    """
    requests: list[Any] = [request for kind in ("score", "text") for _, _, request, _ in store.replies(kind)]
    sent = {each.messages for each in requests} if is_one_run else set()
    changed = ((name, reword(each, prompts), each) for name, reword in REWORDINGS.items() for each in requests)
    return {name for name, new, old in changed if new != old and new.messages not in sent}


def paraphrased(plan: Plan, sets: Mapping[str, Mapping[str, str]]) -> list[Variant]:
    """A prompt that is itself varied stays as it is."""
    variants, varied = [], plan.values
    for label, own in sets.items():
        changes = {PROMPT + name: text for name, text in own.items() if PROMPT + name not in varied}
        variants.append(Variant(label, replace(plan, settings=plan.settings | changes)))
    return variants


def on_other_models(plan: Plan, llms: Sequence[Backend]) -> list[Variant]:
    if llms and "llm" in plan.values:
        raise InputError("This sweep varies its LLM already, so it cannot be checked on another.")
    return [Variant(str(llm), _on(llm, plan)) for llm in llms]


def _on(llm: Backend, plan: Plan) -> Plan:
    return replace(plan, settings=plan.settings | {"llm": str(llm)}, roster=replace(plan.roster, main=[llm]))
