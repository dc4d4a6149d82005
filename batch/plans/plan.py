"""A checked description of every run that a folder is to hold. Making one loads no LLM."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from llmabm import InputError, LLMModel
from llmabm.batch.plans.config import Config
from llmabm.batch.plans.studies import Study
from llmabm.llm import Backend, Session
from llmabm.llm.roster import Roster

MOST_RUNS = 1_000_000
_PROMPT = "prompts."


@dataclass(frozen=True)
class Plan:
    """All values are as JSON holds them, so that a run and its replay start from the very same ones."""

    study: Study
    is_sweep: bool
    settings: dict[str, Any]
    vary: dict[str, list[Any]]
    seeds: list[int]
    seed: int
    roster: Roster

    @property
    def backends(self) -> dict[str, Backend]:
        return {str(backend): backend for backend in [*self.roster.named.values(), *self.roster.main]}

    def __len__(self) -> int:
        return math.prod(map(len, self.vary.values())) * len(self.seeds)

    def __iter__(self) -> Iterator[tuple[dict[str, Any], int]]:
        """Each run's varied values and seed. Every combination of values gets the same seeds."""
        return ((cell, seed) for cell in _cells(self.vary) for seed in self.seeds)

    def separated(self, cell: dict[str, Any]) -> tuple[Any, dict[str, Any], dict[str, Any]]:
        """The LLM's name, the prompts and the parameters of one run."""
        return _separate(self.settings | cell)

    def build(self, cell: dict[str, Any], seed: int, session: Session) -> LLMModel:
        llm, prompts, params = self.separated(cell)
        backend, session.roster = self.backends[llm], self.roster
        model = self.study.model(llm=backend, prompts=prompts, session=session, seed=seed, **params)
        if getattr(model, "session", None) is not session:
            raise InputError(f"{type(model).__name__}.__init__ must call super().__init__(**kwargs).")
        for name in "temperature", "top_p":
            if params.get(name, used := getattr(model.params, name)) != used:
                raise InputError(
                    f"{type(model).__name__}.__init__ must pass {name} on to super().__init__, or rename it."
                )
        return model

    def record(self) -> dict[str, Any]:
        """The part of the manifest that says what was run."""
        llm, prompts, params = _separate(self.settings)
        return {
            "study": self.study.record(),
            "kind": "sweep" if self.is_sweep else "run",
            "parameters": params,
            "vary": self.vary,
            "seed": self.seed,
            "seeds": self.seeds,
            "llm": llm,
            "prompts": prompts,
        } | ({"llms": renamed} if (renamed := self.roster.renamed()) else {})

    def digest(self) -> str:
        record = self.record() | {"study": self.study.name}
        record.pop("llms", None)
        return hashlib.sha256(json.dumps(record).encode()).hexdigest()[:8]


def make_plan(study: Study, config: Config, *, is_sweep: bool) -> Plan:
    settings, vary = dict(config.settings), dict(config.vary)
    runs = 1 if config.runs is None else config.runs
    if not is_sweep and (vary or runs != 1):
        raise InputError("These settings describe several runs. Use `llmabm sweep`.")
    if type(runs) is not int or runs < 1:
        raise InputError(f"runs must be a whole number from 1 up, not {runs!r}.")
    if empty := [name for name, values in vary.items() if not values]:
        raise InputError(f"There are no values to vary {empty[0]} over.")
    if (total := runs * math.prod(map(len, vary.values()))) > MOST_RUNS:
        raise InputError(f"This sweep has {total:,} runs, and a folder holds at most {MOST_RUNS:,}.")

    llms = vary.get("llm") or [settings.get("llm") or study.model.default_llm]
    table = None if "llms" in study.model.Params.model_fields else settings.pop("llms", None)
    given = {name: value for name, value in (settings | vary).items() if name != "llm"}
    roster = Roster.of(llms, given, config.llm_options, table)
    if "llm" in vary:
        vary["llm"] = [str(backend) for backend in roster.main]
    settings["llm"] = str(roster.main[0])
    settings["seed"] = settings.get("seed") or 0
    settings, vary = _checked(study, settings, vary)
    roster.check_temperature(max(vary.get("temperature") or [settings.get("temperature", 0)]))

    seed = settings.pop("seed", None)
    if seed is not None:
        seeds = replicate_seeds(seed, runs)
    elif runs == 1 and None not in (seeds := vary.pop("seed")):
        seed = seeds[0]
    else:
        raise InputError("Give a list of whole numbers as seeds, or a number of runs, but not both.")
    return Plan(study, is_sweep, settings, vary, seeds, seed, roster)


def recorded_plan(study: Study, record: dict[str, Any], backend: Any) -> Plan:
    """The plan in a manifest. ``backend`` makes a back end from a name. Newer parameters take their defaults."""
    prompts = {_PROMPT + name: text for name, text in record["prompts"].items()}
    settings, vary = _checked(study, {"llm": record["llm"]} | record["parameters"] | prompts, record["vary"])
    del settings["seed"]
    named = {text: backend(name) for text, name in record.get("llms", {}).items()}
    roster = Roster(list(map(backend, vary.get("llm") or [record["llm"]])), named)
    return Plan(study, record["kind"] == "sweep", settings, vary, record["seeds"], record["seed"], roster)


def replicate_seeds(seed: int, runs: int) -> list[int]:
    """``seed`` itself, then hashes of it, so that sweeps from seeds 1 and 2 do not share replicates."""
    seeds = dict.fromkeys([seed])
    for index in itertools.count(1):
        if len(seeds) >= runs:
            break
        seeds[int.from_bytes(hashlib.sha256(f"{seed}/{index}".encode()).digest()[:4]) >> 1] = None
    return list(seeds)


def _checked(
    study: Study, settings: dict[str, Any], vary: dict[str, list[Any]]
) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Validate every combination, and return the shared and the varied values, complete and normalised."""
    defaults = study.model.load_prompts().templates
    seen: dict[str, dict[str, Any]] = {name: {} for name in vary}
    shared: dict[str, Any] = {}
    for cell in _cells(vary):
        llm, prompts, params = _separate(settings | cell)
        templates = study.model.load_prompts(prompts).templates if prompts else defaults
        full = study.model.Params.checked(params).model_dump(mode="json")
        full |= {"llm": llm} | {_PROMPT + name: text for name, text in templates.items()}
        for name in vary:
            seen[name][json.dumps(full[name])] = full[name]
        # A value that the model derives from a varied one is not shared: each run derives its own again.
        shared = {name: value for name, value in (shared or full).items() if name not in vary and full[name] == value}
    if repeated := [name for name in vary if len(seen[name]) < len(vary[name])]:
        raise InputError(f"A value of {repeated[0]} is listed twice. For replicates, set the number of runs.")
    shared |= {name: value for name, value in settings.items() if name not in shared and name not in vary}
    return shared, {name: list(values.values()) for name, values in seen.items()}


def _cells(vary: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values()))


def _separate(settings: dict[str, Any]) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """The LLM's name, the prompts and the parameters."""
    prompts = {name.removeprefix(_PROMPT): text for name, text in settings.items() if name.startswith(_PROMPT)}
    params = {name: value for name, value in settings.items() if name != "llm" and not name.startswith(_PROMPT)}
    return settings.get("llm"), prompts, params
