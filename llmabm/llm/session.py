"""A session as a model holds it: what all its runs share, and what is this run's own."""

import copy
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from llmabm.llm.budget import Budget, Ledger
from llmabm.llm.fallbacks import Fallback, SharedCache
from llmabm.llm.on_miss import Ask
from llmabm.llm.protocol import Backend
from llmabm.llm.rewording import Rewording
from llmabm.llm.roster import Roster
from llmabm.llm.shared import Shared
from llmabm.llm.source import Call, Source, Wanted
from llmabm.llm.spec import options_class
from llmabm.llm.store import CallStore, LogEntry


@dataclass
class RunContext:
    """What is one run's own. A model that the run builds with its ``session``, such as a baseline, has it too."""

    number: int = 0
    held_log: list[LogEntry] | None = None
    """If this is a list, the log's entries gather here, and not in the store."""
    roster: Roster = field(default_factory=Roster)
    rewording: Rewording | None = None
    llm_failed: bool = False
    """Whether its last attempt to get replies raised an error."""
    pause: Callable[[Wanted], None] | None = None
    """In a sweep, it returns once the replies that the run lacks are stored. Other runs go on meanwhile."""


class Session:
    """Stores every LLM call, and keeps to a budget. Models that are given one session share its store and budget.

    Args:
        path: An SQLite file for the calls, which is made if need be. With None they stay in memory.
        budget: Caps on what that store may spend. By default there are none.
        store: Internal: a store to use in place of ``path``.
        ledger: Internal: a ledger to use in place of ``budget``.
        fallbacks: Internal: where else to look for a reply. By default, the shared cache.
        on_miss: Internal: what to do about a reply that is not found. By default, ask the LLM.

    Raises:
        StoreError: ``path`` cannot be used as a call store.

    Example::

        with Session("calls.sqlite", Budget(max_calls=500)) as session:
            Debate(llm="openai:my-model@http://localhost:8000/v1", session=session).run_model()
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        budget: Budget | None = None,
        *,
        store: CallStore | None = None,
        ledger: Ledger | None = None,
        fallbacks: Sequence[Fallback] | None = None,
        on_miss: Ask | None = None,
    ) -> None:
        store = store or CallStore(None if path is None else Path(path))
        ledger = ledger or Ledger(store, budget or Budget())
        fallbacks = [SharedCache()] if fallbacks is None else fallbacks
        self.shared = Shared(store, ledger, list(fallbacks), on_miss or Ask(), is_on_disk=path is not None)
        self.run = RunContext()

    @property
    def store(self) -> CallStore:
        return self.shared.store

    @property
    def ledger(self) -> Ledger:
        return self.shared.ledger

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store, as one file that can be copied alone."""
        self.shared.close()

    def for_run(self, run: RunContext) -> Self:
        """The same session, for a run with a context of its own. Any number of runs can be under way at once.

        Args:
            run: That context.

        Returns:
            What to give the run's model as its ``session``.
        """
        own = copy.copy(self)
        own.run = run
        return own

    def source(self, llm: str | Backend, *, embeds: bool = False) -> Source:
        """Make an LLM known to this session. Equal names share one source, and so share its limits.

        Args:
            llm: A spec or a back end. From then on, the back end's name stands for it.
            embeds: Whether it is wanted as an embedder, which does not get the run's options for replies.

        Returns:
            What the session knows of it.
        """
        roster = self.run.roster
        if isinstance(llm, str) and llm in roster.named and not (embeds and options_class(llm)):
            llm = roster.named[llm]
        return self.shared.source(llm, roster.options_for)

    def answer(self, questions: Sequence[Call]) -> None:
        """Give each call its reply. Equal requests are asked once.

        Args:
            questions: The calls that agents are waiting on.
        """
        if self.run.rewording:
            self.run.rewording.answer(questions, self._answer)
        else:
            self._answer(questions)

    def log(self, questions: Sequence[Call]) -> None:
        """Record who asked what, and what came of it.

        Args:
            questions: Calls whose replies have been read.
        """
        number, held = self.run.number, self.run.held_log
        entries = (
            (number, call.step, call.agent, call.purpose, call.source.name, call.outcome, call.row)
            for call in questions
            if call.row is not None
        )
        (self.shared.add_to_log if held is None else held.extend)(entries)

    def load(self, path: str, reading: str, read: Callable[[Path], Any], *, again: bool = False) -> Any:
        """Read a file once, and keep what it holds in the store. Models call ``LLMModel.load``.

        Args:
            path: The file.
            reading: A name for this way of reading it.
            read: Gives JSON values for a path.
            again: Read it even if that has been done, to make sure that ``read`` gives the same.

        Returns:
            Those values.
        """
        return self.shared.load(path, reading, read, again)

    def _answer(self, questions: Sequence[Call]) -> None:
        self.run.llm_failed = True
        self.shared.answer(questions, self.run.number, self.run.pause)
        self.run.llm_failed = False
