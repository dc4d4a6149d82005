"""A checked description of every run that a folder is to hold. Making one loads no LLM."""

import contextlib
import functools
import hashlib
import itertools
import json
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from llmabm import Claim, InputError, LLMModel, NotRecorded
from llmabm.analysis.reference_table import READING, read_reference
from llmabm.batch.plans.config import Config, flat, refuse_keys_in_settings
from llmabm.batch.plans.forks import PARENT, PROMPT, Change, Fork
from llmabm.batch.plans.stated_claims import claims_of, claims_to_test
from llmabm.batch.plans.studies import Study
from llmabm.global_random import GlobalRandom
from llmabm.llm import Backend, Session
from llmabm.llm.dry_run import dry_run_session
from llmabm.llm.rewording import Rewording
from llmabm.llm.roster import Roster
from llmabm.llm.session import RunContext
from llmabm.prompts import Prompts, library_prompts
from llmabm.results import setting_values

MOST_RUNS, MOST_RUNS_AT_ONCE = 1_000_000, 1000
CONDITION, CONTROL = "condition", "control"

Cell = dict[str, Any]
"""The settings in which one combination differs from the others."""
Conditions = dict[str, dict[str, Any]]


class Extent(NamedTuple):
    """The values and seeds that a sweep has, or had before it was extended."""

    vary: dict[str, list[Any]]
    seeds: list[int]

    def combinations(self) -> Iterator[Cell]:
        return (dict(zip(self.vary, values, strict=True)) for values in itertools.product(*self.vary.values()))


@dataclass(frozen=True)
class Plan:
    """All values are as JSON holds them, so that a run and its replay start from the very same ones.

    Named ``conditions`` are the values of a varied setting "condition". Each gives every setting that any of them sets.
    """

    study: Study
    is_sweep: bool
    settings: dict[str, Any]
    vary: dict[str, list[Any]]
    seeds: list[int]
    seed: int
    roster: Roster
    conditions: Conditions = field(default_factory=dict)
    earlier: list[Extent] = field(default_factory=list)
    forks: list[Fork] = field(default_factory=list)
    rewording: Rewording | None = None
    claims: list[Claim] = field(default_factory=list)
    runs_at_once: int | None = None
    """How many go side by side, or None to choose. It changes no result, and so is in no manifest."""

    def __post_init__(self) -> None:
        if (count := self.runs_at_once) is not None and not (type(count) is int and 1 <= count <= MOST_RUNS_AT_ONCE):
            raise InputError(f"runs_at_once must be a whole number from 1 to {MOST_RUNS_AT_ONCE:,}, not {count!r}.")

    @property
    def backends(self) -> dict[str, Backend]:
        return {str(backend): backend for backend in [*self.roster.named.values(), *self.roster.main]}

    @property
    def users_code(self) -> list[Any]:
        """Its model and its forks' functions. llmabm's own studies keep no state outside a model."""
        own = [] if self.study.built_in else [self.study.model]
        return [*own, *(fork.change for fork in self.forks if fork.change)]

    @property
    def extent(self) -> Extent:
        return Extent(self.vary, self.seeds)

    @property
    def prompts(self) -> Prompts:
        """Those of its first run. The settings hold them all, so the file may have changed or gone."""
        cell, _ = next(iter(self))
        return Prompts(self.separated(cell)[1])

    @property
    def values(self) -> dict[str, list[Any]]:
        """Those of each column of results that is a setting."""
        return setting_values(self.vary, self.conditions)

    def __len__(self) -> int:
        return math.prod(map(len, self.vary.values())) * len(self.seeds)

    def __iter__(self) -> Iterator[tuple[Cell, int]]:
        """Each run's settings and seed. Every combination gets the same seeds, and an extension's runs come last."""
        done: dict[str, set[int]] = {}
        for extent in *self.earlier, self.extent:
            for values in extent.combinations():
                cell, had = _with_condition(values, self.conditions), done.get(key := json.dumps(values), set())
                yield from ((cell, seed) for seed in extent.seeds if seed not in had)
                done[key] = set(extent.seeds) if self.earlier else had

    def separated(self, cell: Cell) -> tuple[Any, dict[str, Any], dict[str, Any]]:
        """The LLM's name, the prompts and the parameters of one run."""
        return _separate(self.settings | cell, self.conditions)

    def in_full(self, values: Cell, changes: Cell | None = None) -> dict[str, Any]:
        """Every setting of one combination of the varied values."""
        settings = self.settings | _with_condition(values, self.conditions) | (changes or {})
        return _library_settings() | _in_full(self.study, settings, self.conditions)

    @contextlib.contextmanager
    def running(self, cell: Cell, seed: int, session: Session, run: RunContext | None = None) -> Iterator[LLMModel]:
        """One run's model. Within the block, the global random generators follow from its seed."""
        with GlobalRandom(seed).in_use() if self.users_code else contextlib.nullcontext():
            yield self.build(cell, seed, session, run)

    def build(self, cell: Cell, seed: int, session: Session, run: RunContext | None = None) -> LLMModel:
        llm, prompts, params = self.separated(cell)
        run = run or RunContext()
        run.roster = self.roster
        run.rewording = self.rewording and Rewording(self.rewording.name, self.study.model.load_prompts(prompts))
        session = session.for_run(run)
        if self.study.reference and not self.forks:  # It is read first, so that a fault in it costs no calls.
            with contextlib.suppress(NotRecorded):  # The folder is older than the model's reference.
                session.load(str(self.study.reference), READING, read_reference)
        model = self.study.model(llm=self.backends[llm], prompts=prompts, session=session, seed=seed, **params)
        if getattr(model, "session", None) is not session:
            raise InputError(f"{type(model).__name__}.__init__ must call super().__init__(**kwargs).")
        for name in "temperature", "top_p":
            if params.get(name, used := getattr(model.params, name)) != used:
                problem = f"must pass {name} on to super().__init__, or rename it"
                raise InputError(f"{type(model).__name__}.__init__ {problem}.")
        for fork in self.forks:
            model._after_step.setdefault(fork.step, []).append(functools.partial(fork.apply, model))
        if self.forks:
            session.load(PARENT, self.forks[-1].parent, str)
        return model

    def agent_reporters(self) -> list[str]:
        """Their names, from its first run's model, which is built on placeholders so that no LLM is asked."""
        cell, seed = next(iter(self))
        with warnings.catch_warnings(action="ignore"), self.running(cell, seed, dry_run_session()) as model:
            model.release()
            return list(getattr(getattr(model, "datacollector", None), "agent_reporters", ()))

    def record(self) -> dict[str, Any]:
        """The part of the manifest that says what was run."""
        llm, prompts, params = _separate(self.settings, {})
        optional = {
            "llms": self.roster.renamed(),
            "conditions": self.conditions,
            "extended_from": [extent._asdict() for extent in self.earlier],
            "forks": [fork.record() for fork in self.forks],
            "rewording": self.rewording and self.rewording.name,
        }
        return {
            "study": self.study.record(),
            "kind": "sweep" if self.is_sweep else "run",
            "parameters": params,
            "vary": self.vary,
            "seed": self.seed,
            "seeds": self.seeds,
            "llm": llm,
            "prompts": prompts,
        } | {name: value for name, value in optional.items() if value}

    def digest(self) -> str:
        record = self.record() | {"study": self.study.name}
        record.pop("llms", None)
        return hashlib.sha256(json.dumps(record).encode()).hexdigest()[:8]


def make_plan(study: Study, config: Config, *, is_sweep: bool) -> Plan:
    settings, vary = study.without_removed(config.settings), dict(config.vary)
    own = study.model.Params.model_fields
    table, named, claims = (
        None if name in own else settings.pop(name, None) for name in ("llms", "conditions", "claims")
    )
    if conditions := _conditions(named, vary, own):
        vary = {CONDITION: list(conditions)} | vary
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
    with_own_llm = [each for each in conditions.values() if "llm" in each]
    given = {name: value for name, value in (settings | vary).items() if name != "llm"} | {CONDITION: conditions}
    roster = Roster.of([*llms, *(each["llm"] for each in with_own_llm)], given, config.llm_options, table)
    for each, backend in zip(with_own_llm, roster.main[len(llms) :], strict=True):
        each["llm"] = str(backend)
    if "llm" in vary:
        vary["llm"] = [str(backend) for backend in roster.main]
    settings["llm"] = str(roster.main[0])
    settings["seed"] = settings.get("seed") or 0
    settings, vary, conditions = _checked(study, settings, vary, conditions)
    refuse_keys_in_settings(settings | vary)  # Now with the defaults, which may have been read from the environment.

    seed = settings.pop("seed", None)
    if seed is not None:
        seeds = replicate_seeds(seed, runs)
    elif runs == 1 and None not in (seeds := vary.pop("seed")):
        seed = seeds[0]
    else:
        raise InputError("Give a list of whole numbers as seeds, or a number of runs, but not both.")
    plan = Plan(study, is_sweep, settings, vary, seeds, seed, roster, conditions, runs_at_once=config.runs_at_once)
    if not with_own_llm:
        for backend in roster.main:  # Before the sweep has paid for those temperatures that a server obeys.
            backend._check_temperatures(plan.values.get("temperature") or [settings.get("temperature", 1)])
    own_claims = claims_of(study.model)
    tested = claims_to_test(own_claims, claims, config.preset_claims, plan.values, settings, plan.agent_reporters)
    return replace(plan, claims=tested)


def recorded_plan(study: Study, record: dict[str, Any], backend: Any, changes: Sequence[Change] = ()) -> Plan:
    """The plan in a manifest. ``backend`` makes a back end from a name.

    ``changes`` are the functions of those forks that had one, in order.
    """
    # A manifest leaves out those of the library's prompts that ran unchanged, whatever the model's file has since got.
    changed_now = study.model.load_prompts().templates
    as_run = {name: text for name, text in library_prompts().items() if name in changed_now} | record["prompts"]
    prompts = {PROMPT + name: text for name, text in as_run.items()}
    settings = study.without_removed({"llm": record["llm"]} | record["parameters"] | prompts)
    settings, vary, conditions = _checked(study, settings, record["vary"], record.get("conditions", {}))
    del settings["seed"]
    named = {text: backend(name) for text, name in record.get("llms", {}).items()}
    llms = vary.get("llm") or [each["llm"] for each in conditions.values() if "llm" in each] or [record["llm"]]
    functions = iter(changes)
    forks = [
        Fork(each["step"], each["settings"], each["parent"], each["change"] and next(functions, None), each["change"])
        for each in record.get("forks", [])
    ]
    return Plan(
        study,
        record["kind"] == "sweep",
        settings,
        vary,
        record["seeds"],
        record["seed"],
        Roster(list(map(backend, dict.fromkeys(llms))), named),
        conditions,
        [Extent(**each) for each in record.get("extended_from", [])],
        forks,
        Rewording(record["rewording"]) if record.get("rewording") else None,
    )


def replicate_seeds(seed: int, runs: int) -> list[int]:
    """``seed`` itself, then hashes of it, so that sweeps from seeds 1 and 2 do not share replicates."""
    seeds = dict.fromkeys([seed])
    for index in itertools.count(1):
        if len(seeds) >= runs:
            break
        seeds[int.from_bytes(hashlib.sha256(f"{seed}/{index}".encode()).digest()[:4]) >> 1] = None
    return list(seeds)


def _conditions(table: Any, vary: Mapping[str, Any], parameters: Mapping[str, Any]) -> Conditions:
    """Each one's own settings. The control comes first."""
    if table is None:
        return {}
    if not (
        isinstance(table, Mapping) and len(table) > 1 and all(isinstance(each, Mapping) for each in table.values())
    ):
        raise InputError(
            "Give two or more conditions, each a table of settings under a line such as [conditions.control]."
        )
    if CONDITION in parameters:
        raise InputError(
            "This model has a parameter named condition, so it cannot have named conditions. Vary that parameter "
            "instead."
        )
    if len({str(name).strip().casefold() for name in table} - {""}) < len(table):
        raise InputError("The names of conditions must differ by more than their case.")
    names = sorted(table, key=lambda name: str(name).casefold() != CONTROL)
    conditions = {str(name): flat(table[name]) for name in names}
    for name, own in conditions.items():
        if clash := own.keys() & {*vary, "seed", "runs"}:
            raise InputError(
                f"The condition {name} cannot set {min(clash)}, which is the same for all conditions. Set it outside "
                "them."
            )
    return conditions


def _checked(
    study: Study, settings: dict[str, Any], vary: dict[str, list[Any]], conditions: Conditions
) -> tuple[dict[str, Any], dict[str, list[Any]], Conditions]:
    """Validate every combination. Returns the shared and varied values and the conditions, all normalised."""
    set_apart = list(dict.fromkeys(name for own in conditions.values() for name in own))
    unchanged = {name: text for name, text in _library_settings().items() if name in set_apart}
    seen: dict[str, dict[str, Any]] = {name: {} for name in vary}
    shared: dict[str, Any] = {}
    complete: Conditions = {}
    for values in Extent(vary, []).combinations():
        full = unchanged | _in_full(study, settings | _with_condition(values, conditions), conditions)
        if conditions:
            complete.setdefault(values[CONDITION], {name: full.get(name) for name in set_apart})
        for name in vary:
            value = full.get(name, values[name])
            seen[name][json.dumps(value)] = value
        # A value that the model derives from a varied one is not shared: each run derives its own again.
        shared = {name: value for name, value in (shared or full).items() if name not in vary and full[name] == value}
    if repeated := [name for name in vary if len(seen[name]) < len(vary[name])]:
        raise InputError(f"A value of {repeated[0]} is listed twice. For replicates, set the number of runs.")
    shared |= {name: value for name, value in settings.items() if name not in shared and name not in vary}
    shared = {name: value for name, value in shared.items() if name not in set_apart}
    return shared, {name: list(values.values()) for name, values in seen.items()}, complete


def _in_full(study: Study, settings: dict[str, Any], conditions: Conditions) -> dict[str, Any]:
    llm, prompts, params = _separate(settings, conditions)
    templates = study.model.load_prompts(prompts).templates
    full: dict[str, Any] = study.model.Params.checked(params).model_dump(mode="json")
    return full | {"llm": llm} | {PROMPT + name: text for name, text in templates.items()}


def _library_settings() -> dict[str, str]:
    return {PROMPT + name: text for name, text in library_prompts().items()}


def _with_condition(values: Cell, conditions: Conditions) -> Cell:
    return values | conditions[values[CONDITION]] if conditions else values


def _separate(settings: dict[str, Any], conditions: Conditions) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """The LLM's name, the prompts and the parameters."""
    prompts = {name.removeprefix(PROMPT): text for name, text in settings.items() if name.startswith(PROMPT)}
    others = {"llm", CONDITION} if conditions else {"llm"}
    params = {name: value for name, value in settings.items() if name not in others and not name.startswith(PROMPT)}
    return settings.get("llm"), prompts, params
