"""A run of a model, which steps on a thread of its own and keeps a frame of each step."""

import contextlib
import dataclasses
import logging
import math
import tempfile
import threading
import warnings
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from llmabm import LLMABMError, LLMModel, LLMWarning, MissingAnswer, MoveNeeded, NotRecorded
from llmabm.batch.folders.rows import RowReader
from llmabm.batch.folders.writer import FolderWriter
from llmabm.batch.interview import interview
from llmabm.batch.plans.forks import Fork
from llmabm.global_random import GlobalRandom
from llmabm.llm import Session, records
from llmabm.views import View
from llmabm.visualization.connections import EarlierReplies
from llmabm.visualization.frames import Frame, capture
from llmabm.visualization.setups import RunSetup

Interview = list[tuple[str, "str | LLMABMError"]]


_this_thread = threading.local()


def show_warnings_on_pages() -> None:
    """From now on, an ``LLMWarning`` from a model's own code goes to the page of its run."""
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if category is LLMWarning and hasattr(_this_thread, "warn"):
            _this_thread.warn("", str(message))
        else:
            usual(message, category, *place, **more)

    warnings.simplefilter("always", LLMWarning)
    warnings.showwarning = show


class _Closed(Exception):
    """Nobody is watching this run any more."""


class Simulation:
    """It takes no step until it is told to ``run_to`` one, and every method returns at once.

    A visitor's live runs share one ``turn``, so a new one waits for the call that an old one has in flight.
    ``moves`` are the visitor's answers so far, for a model that raises ``MoveNeeded``.
    """

    def __init__(
        self,
        setup: RunSetup,
        changes: Mapping[str, Any],
        fork: Fork | None = None,
        moves: Sequence[int] = (),
        turn: "threading.Lock | None" = None,
        earlier: EarlierReplies | None = None,
    ) -> None:
        assert setup.study
        assert setup.connect
        self.setup, self.changes, self.fork = setup, dict(changes), fork
        self.frames: list[Frame] = []
        self.working = False
        self.activity = ""
        """What the thread is waiting for, if anything."""
        self.failure: BaseException | None = None
        self.warnings: list[str] = []
        self.missing: Counter[int] = Counter()
        """By step, the questions that had no usable answer."""
        self._class, self._connect, self._moves = setup.study.model, setup.connect, list(moves)
        self._turn, self._earlier = turn or threading.Lock(), earlier or EarlierReplies()
        self._wanted: float = -1
        self._questions: deque[tuple[int, str, Interview]] = deque()
        self._model: LLMModel | None = None
        self._built: list[LLMModel] = []
        self._connection: tuple[Any, Session] | None = None
        self._aside: tuple[Any, Session] | None = None
        self._ask_again = self._closed = False
        self._state, self._writing = threading.Condition(), threading.Lock()
        self._tables = tempfile.TemporaryDirectory(prefix="llmabm-")

    @property
    def ended(self) -> bool:
        return bool(self.frames and self.frames[-1].is_last)

    def run_to(self, step: float = math.inf) -> None:
        """A step that has begun is finished, even if this one is earlier."""
        self._wanted = step
        self._wake()

    def wait(self, step: float, seconds: float) -> None:
        """Until there is a frame of that step, or none is coming."""
        with self._state:
            self._state.wait_for(lambda: step < len(self.frames) or not self.working, seconds)

    def retry(self) -> None:
        self.failure = None
        self._wake()

    def ask(self, agent: int, question: str, answers: Interview) -> None:
        """The question is added to ``answers``, with its answer or with what went wrong."""
        self._questions.append((agent, question, answers))
        self._wake()

    def close(self) -> None:
        with self._state:
            self._closed = True
            self._release_if_done()

    def tables(self) -> dict[str, bytes]:
        """What ``llmabm run`` would have written so far. Each baseline's tables are in a folder of its name."""
        folder = Path(self._tables.name)
        with self._writing:
            return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(folder.rglob("*.*"))}

    def _release_if_done(self) -> None:
        """A step in progress may yet make agents or models, which Mesa would then keep."""
        while self._closed and not self.working and self._built:
            self._built.pop().release()

    def _wake(self) -> None:
        with self._state:
            if not self.working and self._next_job():
                self.working = True
                threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        _this_thread.warn, self.activity = self._warn, "Waiting for the last run's calls to end"
        with self._turn:
            while True:
                with self._state:
                    job = self._next_job()
                    self.working, self.activity = job is not None, ""
                    self._release_if_done()
                    self._state.notify_all()
                if not job:
                    return
                try:
                    job()
                except (Exception, SystemExit) as error:
                    self._fail(error)

    def _next_job(self) -> Callable[[], None] | None:
        if self._closed:
            return None
        if self._wanted >= len(self.frames) and not (self.ended or self.failure):
            return self._advance
        return self._answer if self._questions else None

    def _advance(self) -> None:
        model = self._ready()
        if self.frames:
            self._step(model)
        self.frames.append(self._capture(model, self._view()))

    def _answer(self) -> None:
        """The run itself stays as it was."""
        agent, question, answers = self._questions.popleft()
        try:
            model = self._ready()
            answers.append((question, interview(model, str(agent), [question], [])[0]))
            self.frames[-1] = self._capture(model, self.frames[-1].view)
        except LLMABMError as error:
            self._model = None
            answers.append((question, error))

    def _step(self, model: LLMModel) -> None:
        with self._own_random():
            model.step()
        self._record("", model)

    def _view(self) -> View:
        view: View = self._viewer.view()
        for name, other in getattr(self._viewer, "beside", {}).items():
            self._record("".join(each if each.isalnum() else "_" for each in name), other)
        return view

    def _capture(self, model: LLMModel, view: View) -> Frame:
        calls = list(records.calls(model.session.store, skip=self._calls_seen))
        self._calls_seen += len(calls)
        self.missing[model.current_step] += sum(call["outcome"] == "missing" for call in calls)
        if model.current_step and not self._calls_seen:
            view = dataclasses.replace(view, rule_based=True)
        return capture(model, view, calls, self.frames[-1] if self.frames else None)

    def _ready(self) -> LLMModel:
        """The model at the last frame. One that failed is built again, against the replies that it had got."""
        if self._model is None:
            self._connection = llm, session = self._connection or self._session()
            if self._ask_again:
                self._earlier.replies.clear()
            session.shared.restart([], ask_again=self._ask_again)
            session.shared.clear_log()  # The new model logs them again.
            settings = {**self.setup.settings, **self.changes}
            # Runs with their own generators take turns. The studies need none, so a class's visitors do not wait.
            is_own = not (self.setup.study and self.setup.study.built_in)
            self._own_random = GlobalRandom(settings.get("seed")).in_use if is_own else contextlib.nullcontext
            with self._own_random():
                model = self._class(llm=llm, session=session, **settings)
            if fork := self.fork:
                model._after_step[fork.step] = [lambda: fork.apply(model)]
            self._built.append(model)
            self._seed, self._writers = model.seed, dict[str, tuple[RowReader, FolderWriter]]()
            self._record("", model)
            self._viewer = model.viewer()(model, self._build, self.setup.kind == "Live")
            while model.current_step < len(self.frames) - 1:
                self._view()
                self._step(model)
            if self.frames:
                self._view()
            self._calls_seen = session.store.log_length() if self.frames else 0
            self._model = model
        return self._model

    def _session(self) -> tuple[Any, Session]:
        llm, session = self._connect()
        session.shared.on_progress, session.shared.on_warning = self._progress, self._warn
        if self.setup.kind == "Live":
            session.shared.fallbacks.append(self._earlier)
        return llm, session

    def _build(self, model: type[LLMModel], **params: Any) -> LLMModel | None:
        """A viewer's baselines have a session of their own, so that their calls are not shown as the agents'."""
        assert self._connection
        self._aside = llm, session = self._aside or self._session()
        session.shared.ledger, prompts = self._connection[1].ledger, self.setup.settings.get("prompts")
        try:
            self._built.append(model(llm=llm, session=session, seed=self._seed, prompts=prompts, **params))
        except NotRecorded:
            return None
        return self._built[-1]

    def _record(self, name: str, model: LLMModel) -> None:
        with self._writing:
            if name not in self._writers:
                (folder := Path(self._tables.name, name)).mkdir(exist_ok=True)
                self._writers[name] = RowReader(model), FolderWriter(folder)
            reader, writer = self._writers[name]
            writer.write(reader.new_rows())

    def _progress(self) -> None:
        if self._closed:
            raise _Closed
        if self._connection and self.setup.kind == "Live":
            self.activity = f"Asking the model: {self._connection[1].ledger.spent.calls:,} calls so far"

    def _warn(self, topic: str, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def _fail(self, error: BaseException) -> None:
        self._model, self._ask_again = None, isinstance(error, MissingAnswer)
        if isinstance(error, MoveNeeded) and self._moves:
            self.changes[error.parameter], self._moves = [*self.setup.start[error.parameter], *self._moves], []
            return
        if not isinstance(error, LLMABMError | _Closed):
            logging.getLogger(__name__).exception("A step failed.")
        elif self.setup.kind == "Live" and not isinstance(error, MoveNeeded | _Closed):
            logging.getLogger(__name__).warning("A run stopped: %s", error)
        self.failure = error
