"""A Mesa model whose agents' questions are batched, stored and replayable."""

import dataclasses
import functools
import inspect
import itertools
import numbers
import pkgutil
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import mesa
import networkx as nx
import numpy as np
import pandas as pd

from llmabm.analysis import Claim, Findings
from llmabm.draws import KEPT_DRAWS, LatestDraws
from llmabm.errors import InputError, UsageError, unknown
from llmabm.intervals import Estimate
from llmabm.llm.inputs import is_settled, reading_name
from llmabm.llm.missing import Blanking
from llmabm.llm.protocol import Backend
from llmabm.llm.session import Session
from llmabm.llm.source import Call, Source
from llmabm.model import agent_ids, constructors
from llmabm.model.collected import check_collected_last
from llmabm.model.stepping import Stepper
from llmabm.model.tables import LibraryTables
from llmabm.model.thinking import AwaitCheck, Guard, Thought, begin, drive, seldom_collected
from llmabm.parameters import Parameters, one_seed
from llmabm.prompts import Prompts, read_toml
from llmabm.results import Results

if TYPE_CHECKING:
    from llmabm.views import Viewer

_OBJECTS_A_THOUGHT = 20


class LLMModel(mesa.Model):
    """A model whose agents ask an LLM. Subclass it like ``mesa.Model``, and pass ``**kwargs`` on to this constructor.

    Or keep a constructor in Mesa's style, with a keyword for each parameter. It then takes the arguments below too.

    Args:
        llm: A spec such as "hf:NAME", or a back end. By default, ``default_llm``.
        prompts: Replacements, by name, for templates of ``prompts_file`` or for the lines that llmabm adds.
        session: Where calls are stored and capped. By default, a new one in memory.
        rng: Mesa's way to give the seed.
        **params: The fields of the nested class ``Params``, which are checked and kept in ``self.params``.

    Raises:
        InputError: A parameter or prompt is wrong.
    """

    Params: ClassVar[type[Parameters]] = Parameters
    default_llm: ClassVar[str] = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    needed_skills: ClassVar[Sequence[str]] = ()
    """Names from ``llmabm.competence.SKILLS``. A report cautions where the LLM is known to lack one."""
    prompts_file: ClassVar[str | Path | Sequence[str | Path] | None] = None
    """A TOML file of prompt templates, or several, relative to the file of the class that names it."""
    reference_data: ClassVar[str | Path | None] = None
    """A table of observed paths, found as ``prompts_file`` is. Every report sets the reporters beside it."""
    changeable: ClassVar[Sequence[str]] = ()
    """The parameters that a fork may change, besides ``temperature`` and ``top_p``. See ``after_fork``."""
    claims: ClassVar[Sequence[Claim | Mapping[str, Any]]] = ()
    """What you expect to find. Each gets its verdict in the report."""
    analysis_module: ClassVar[str | None] = None
    """A module whose functions ``analyse(results)`` and ``estimates(results)`` write the whole report, in place of
    the methods of those names. It is imported only then, so it may import what is slow."""
    viewer_class: ClassVar[str] = "llmabm.views:Viewer"
    """What the app shows of this model, as "module:Class". It too is imported only when it is needed."""
    behaviour_version: ClassVar[int] = 1
    """Raise it when the same parameters and replies would give another run. Older folders then do not replay."""

    def __init__(
        self,
        *,
        llm: str | Backend | None = None,
        prompts: Mapping[str, str] | None = None,
        session: Session | None = None,
        rng: int | np.random.Generator | None = None,
        **params: Any,
    ) -> None:
        # The seed is not in the signature, where Mesa 3.5's batch_run would overwrite a swept one with None.
        passed = {"llm": llm, "prompts": prompts, "session": session, "rng": rng} | params
        checked, given = constructors.gather_arguments(self, passed)
        self.params: Any = checked
        self.seed = one_seed(self.params.seed, given["rng"])
        self.prompts = self.load_prompts(given["prompts"])
        self.session: Session = given["session"] or Session()
        self.network: nx.Graph[Any] | None = None
        self.current_step = 0
        self._llm: str | Backend = self.default_llm if given["llm"] is None else given["llm"]
        self._await_check = AwaitCheck()
        self._guard = Guard(self._await_check)
        self._memory_ids, self._conversation_ids = itertools.count(1), itertools.count(1)
        self._at_node: dict[Hashable, Any] = {}
        self._last_node = -1
        self._deliveries: list[Callable[[], None]] = []
        self._to_remember: list[Callable[[], Thought]] = []
        self._after_step: dict[int, list[Callable[[], None]]] = {}
        self._library_tables = LibraryTables(self)
        self._draws = LatestDraws(maxlen=KEPT_DRAWS)
        self._blanking = Blanking()
        self._thinking = False
        self._stepper = Stepper(self)
        with self._stepper.around_mesas_wrapper():
            super().__init__(rng=self.seed)
        if hasattr(given["scenario"], "rng"):
            self.scenario = given["scenario"]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        constructors.accept_mesa_style(cls, needs_steps=cls.total_steps is LLMModel.total_steps)

    @classmethod
    def load_prompts(cls, overrides: Mapping[str, str] | None = None) -> Prompts:
        templates = {name: text for file in cls.prompt_files() for name, text in read_toml(file).items()}
        return Prompts(templates, overrides)

    @classmethod
    def prompt_files(cls) -> list[Path]:
        return cls._files_named_by("prompts_file")

    @classmethod
    def _files_named_by(cls, attribute: str) -> list[Path]:
        owner = next(base for base in cls.__mro__ if attribute in vars(base))
        if (named := getattr(cls, attribute)) is None:
            return []
        try:
            folder = Path(inspect.getfile(owner)).parent
        except (TypeError, OSError):  # A class from a notebook has no file.
            folder = Path()
        return [folder / file for file in ([named] if isinstance(named, str | Path) else named)]

    @property
    def total_steps(self) -> int | None:
        """How many steps a run has: the parameter ``steps``, unless a subclass says otherwise."""
        return getattr(self.params, "steps", None)

    @property
    def finished(self) -> bool:
        """Whether the last step has run, or a step has set ``running`` to False."""
        total = self.total_steps
        return self._stepper.is_stopped or not self.running or (total is not None and self.current_step >= total)

    def think(self, agents: Iterable[mesa.Agent], method: str, *args: Any, **kwargs: Any) -> list[Any]:
        """Run an ``async`` method of all the agents side by side. Their questions travel as one batch.

        For a synchronous update, let the method keep its answer aside, and apply it with ``agents.do("advance")``.

        Args:
            agents: Any of the model's ``LLMAgent``s.
            method: The method's name.
            *args: Passed on to it.
            **kwargs: Likewise.

        Returns:
            What each agent's method returned, in order.

        Raises:
            UsageError: The method is not ``async``, or a question in it was not awaited.
        """

        def thoughts() -> Iterator[Thought]:
            self._await_check.check()
            for agent in list(agents):
                yield begin(agent, method, args, kwargs)

        return self.think_together(thoughts())

    def think_together(self, thoughts: Iterable[Thought]) -> list[Any]:
        """Like ``think``, for any ``async`` calls, such as one talk for each pair.

        Args:
            thoughts: Calls that are not yet awaited.

        Returns:
            What each returned, in order.

        Example::

            talks = self.think_together(converse(first, second) for first, second in pairs)
        """
        if self._thinking:
            raise UsageError("think() cannot run inside an agent's method. There, `await` the other method.")
        asked: list[Call] = []

        def answer(questions: list[Call]) -> None:
            asked.extend(questions)
            self.session.answer(questions)

        def remember_what_was_told() -> None:
            if told := self._to_remember:
                self._to_remember = []
                drive([remember() for remember in told], answer)

        with seldom_collected(_OBJECTS_A_THOUGHT * max(len(self.agents), 5000)), self._guard.watching():
            self._thinking = True
            try:
                remember_what_was_told()
                results = drive(self._await_check.released(list(thoughts)), answer)
                remember_what_was_told()
            finally:
                self._thinking = False
                if asked:
                    self.session.log(asked)
                    asked.clear()
        deliveries, self._deliveries = self._deliveries, []
        for deliver in deliveries:
            deliver()
        return results

    def take_turns(self, agents: Iterable[mesa.Agent], method: str, *args: Any, **kwargs: Any) -> list[Any]:
        """Like ``think``, but one agent at a time, so each sees what the last one did.

        Args:
            agents: In the order of their turns.
            method: The name of an ``async`` method.
            *args: Passed on to it.
            **kwargs: Likewise.

        Returns:
            What each agent's method returned, in order. An agent that is removed before its turn gives None.
        """
        waiting = [(agent, agent in self.agents) for agent in agents]
        return [
            None if was_there and agent not in self.agents else self.think([agent], method, *args, **kwargs)[0]
            for agent, was_there in waiting
        ]

    def connect(self, graph: "nx.Graph[Any]", agents: Iterable[mesa.Agent] | None = None) -> None:
        """Put agents on a network, which sets their ``neighbors``.

        Args:
            graph: A node for each agent. On an edge u -> v, v hears u.
            agents: In the order of the nodes. By default, all of the model's.

        Raises:
            InputError: There are not as many agents as nodes.
        """
        members: list[Any] = list(self.agents if agents is None else agents)
        if len(members) != len(graph):
            raise InputError(f"The network has {len(graph)} nodes, but there are {len(members)} agents.")
        for agent in self._at_node.values():
            agent.node = None
        self.network, self._at_node = graph, dict(zip(graph, members, strict=True))
        for node, agent in self._at_node.items():
            agent.node = node

    def load(self, path: str | Path, reader: Callable[..., Any], *args: Any) -> Any:
        """Read a file once for a whole sweep, and keep it with the run, so that a replay does not need it.

        Args:
            path: The file.
            reader: Called as ``reader(Path(path), *args)``. It must give JSON values. One that uses ``self`` is called
                each time, and must always give the same: pass what varies in ``args``.
            *args: JSON values too.

        Returns:
            What ``reader`` gave. Do not change it: all runs share it.

        Raises:
            InputError: The file cannot be read, or has changed since the run began.
        """
        reading = reading_name(reader, args)
        return self.session.load(str(path), reading, lambda file: reader(file, *args), again=not is_settled(reader))

    def add_row(self, table: str, *values: Any) -> None:
        """Add a row to a table of ``self.datacollector``.

        Args:
            table: The name of one of its ``tables``.
            *values: One for each column, in order.
        """
        collector = vars(self)["datacollector"]
        if table not in collector.tables:
            raise unknown("table", table, collector.tables)
        if len(values) != len(columns := collector.tables[table]):
            raise UsageError(
                f"The table {table!r} takes a value for each of {', '.join(columns)}, but got {len(values)}. "
                "For a dictionary, use `self.datacollector.add_table_row(table, row)`."
            )
        collector.add_table_row(table, dict(zip(columns, values, strict=True)))

    def table(self, name: str) -> pd.DataFrame:
        """One of this model's tables, as it stands. A run's folder keeps each as NAME.csv or NAME.jsonl.

        Args:
            name: "model" or "agents" for the reporters of ``self.datacollector``, or the name of one of its ``tables``.
                Or one that llmabm keeps: "actions", "conversations", "ties", "feed", "rulings" or "agreements".

        Returns:
            Its rows, with the columns of a single run's file. One that llmabm keeps has none until its first row.

        Raises:
            InputError: There is no such table.
        """
        return self._library_tables.read(name)

    def release(self) -> None:
        """Let a model be freed once it is to get no more agents. Otherwise Mesa 3.3 keeps it for good."""
        agent_ids.forget(self)

    def after_fork(self, changed: set[str]) -> None:
        """Called once a fork has changed settings. Override it to update whatever was worked out from them.

        Args:
            changed: Names of parameters, "llm" and "prompts.NAME". ``params`` and ``prompts`` have the new values.
        """

    def summary(self) -> dict[str, Any]:
        """The numbers that describe this run in ``results.csv``. By default, the model reporters' last values."""
        if self.finished:
            check_collected_last(self)
        collected = getattr(getattr(self, "datacollector", None), "model_vars", {})
        last = {name: values[-1] for name, values in collected.items() if values}
        return {name: value for name, value in last.items() if isinstance(value, numbers.Real | np.bool_ | None)}

    @classmethod
    def analyse(cls, results: Results) -> Findings:
        """What the report of a run or sweep says. What an override returns is shown before the default report.

        Args:
            results: Its tables.

        Returns:
            The default report: the reporters by condition, agents' outcomes, actions and sample transcripts.
        """
        module = pkgutil.resolve_name(cls.analysis_module or "llmabm.analysis.default_report")
        found: Findings = module.analyse(dataclasses.replace(results, model_class=cls))
        return dataclasses.replace(found, is_whole=True)

    @classmethod
    def estimates(cls, results: Results) -> Mapping[str, Estimate]:
        """Numbers that claims can name besides means over runs, such as a mean over respondents. Override it.

        Args:
            results: The tables of the runs that the claim is about.

        Returns:
            Estimates by name. A claim names one as its ``outcome``.
        """
        module = pkgutil.resolve_name(cls.analysis_module) if cls.analysis_module else None
        return module.estimates(results) if module and hasattr(module, "estimates") else {}

    @classmethod
    def viewer(cls) -> type["Viewer"]:
        """What the app shows of this model. By default, its agents on their network or grid, and its reporters."""
        viewer: type[Viewer] = pkgutil.resolve_name(cls.viewer_class)
        return viewer

    @functools.cached_property
    def _source(self) -> Source:
        return self.session.source(self._llm)

    def _deliver(self, delivery: Callable[[], None]) -> None:
        if self._thinking:
            self._deliveries.append(delivery)
        else:
            delivery()
