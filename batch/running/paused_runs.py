"""A run with a stack of its own, so that it can pause inside ``step()`` while it waits for the LLM."""

import contextlib
import contextvars
from collections.abc import Callable

import greenlet

from llmabm import LLMModel
from llmabm.batch.plans.plan import Plan
from llmabm.batch.running.one_run import Job, RunOutput, run_one, share_done
from llmabm.global_random import set_aside
from llmabm.llm import Session
from llmabm.llm.protocol import Request
from llmabm.llm.source import USABLE, Call, Source, Wanted
from llmabm.model.thinking import Dropped

_left_for_good: list[greenlet.greenlet] = []


class PausingRun:
    """Nothing happens until ``go_on``. After each step, ``on_step`` gets the share of the run that it was."""

    def __init__(
        self, plan: Plan, session: Session, job: Job, on_step: Callable[[float], None] = lambda _: None
    ) -> None:
        self.job, self.output = job, RunOutput(job)
        self.wanted: Wanted | None = None
        """What it is paused for."""
        self.share_done = 0.0
        self.had_company = False
        """Whether another run went on while it was paused."""
        self._plan, self._session, self._on_step = plan, session, on_step
        self._asked: list[Call] = []
        self._latest: dict[Source, dict[int, Request]] = {}
        self._stack = greenlet.greenlet(self._run)
        self._stack.gr_context = contextvars.copy_context()

    @property
    def has_ended(self) -> bool:
        return self._stack.dead or self.output.is_dropped

    def go_on(self) -> None:
        """Until it ends, or lacks a reply."""
        asked = self._asked
        with set_aside():
            self._stack.switch()
        for call in asked:
            call.source.has_answered |= call.outcome in USABLE

    def drop(self) -> None:
        """End it where it is. Its output then has the calls that it has made, and no rows."""
        if not self.has_ended:
            with set_aside():
                self._stack.throw(Dropped(self._never_go_on))
            self.output = self.output.dropped()

    def _never_go_on(self) -> None:
        """Its code has caught ``Dropped`` and asks again, as it might for ever."""
        _left_for_good.append(self._stack)  # To free it would be to throw into it again.
        assert self._stack.parent
        with set_aside():
            self._stack.parent.switch()

    def _run(self) -> None:
        with contextlib.suppress(Dropped):
            run_one(self._plan, self._session, self.output, self._stepped, self._pause)

    def _stepped(self, model: LLMModel) -> None:
        if not model.finished:
            before, self.share_done = self.share_done, share_done(model)
            self._on_step(self.share_done - before)

    def _pause(self, wanted: Wanted) -> None:
        self.output.has_waited = True
        if greenlet.getcurrent() is not self._stack:  # The model asks from a thread of its own.
            self._session.shared.supply(wanted.source, wanted.calls)
            return
        assert self._stack.parent
        self._asked = list(wanted.calls.values())
        latest = self._latest.setdefault(wanted.source, {})
        latest |= {call.agent: call.request for call in self._asked}
        wanted.latest = latest.values()
        self.wanted = wanted
        try:
            self._stack.parent.switch()
        finally:
            self.wanted = None
        if wanted.error:
            raise wanted.error
