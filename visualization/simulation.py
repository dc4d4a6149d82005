"""One visitor's run. It steps on a thread of its own, so that every button returns at once."""

import dataclasses
import logging
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from llmabm import LLMABMError, LLMModel, MissingAnswer, NotRecorded
from llmabm.batch.folders.rows import RowReader
from llmabm.batch.folders.writer import FolderWriter
from llmabm.batch.interview import interview
from llmabm.llm import Session, records
from llmabm.user_files import user_fault
from llmabm.views import View
from llmabm.visualization.content import zipped
from llmabm.visualization.frames import Frame, capture
from llmabm.visualization.setups import RunSetup

SECONDS_PER_FRAME = 0.6
NEEDS_LIVE = "That is not in the recording. It needs a live model: start the app with --llm SPEC."


class _Closed(Exception):
    """Nobody is watching this run any more."""


class Simulation:
    """``changed`` is called, on any thread, when there is something new to show.

    A visitor's simulations share one ``turn``, so a new one waits for the call that an old one has in flight.
    """

    def __init__(
        self, setup: RunSetup, changes: Mapping[str, Any], changed: Callable[[], None], turn: threading.Lock
    ) -> None:
        assert setup.study
        assert setup.connect
        self.setup, self.changes = setup, dict(changes)
        self.frames: list[Frame] = []
        self.playing = False
        self.activity = ""
        """What the thread is waiting for, if anything."""
        self.error = ""
        self.answers: dict[int, list[tuple[str, str]]] = {}
        self._class, self._connect = setup.study.model, setup.connect
        self._changed, self._turn = changed, turn
        self._wanted, self._shown_at = 0, 0.0
        self._questions: deque[tuple[int, str]] = deque()
        self._model: LLMModel | None = None
        self._built: list[LLMModel] = []
        self._connection: tuple[Any, Session] | None = None
        self._aside: tuple[Any, Session] | None = None
        self._ask_again = self._working = False
        self._closed = threading.Event()
        self._state, self._writing = threading.Lock(), threading.Lock()
        self._tables = tempfile.TemporaryDirectory(prefix="llmabm-")

    @property
    def frame(self) -> Frame | None:
        return self.frames[min(self._wanted, len(self.frames) - 1)] if self.frames else None

    @property
    def under_way(self) -> bool:
        """Whether there are steps to come that a pause would hold back."""
        return self.playing or self._wanted > len(self.frames)

    def seek(self, step: int) -> None:
        """Show that step, and run up to it first if need be."""
        self._wanted, self.error = max(0, step), ""
        self._wake()

    def step(self) -> None:
        self.seek(self.frame.step + 1 if self.frame else 0)

    def play(self) -> None:
        self.playing = True
        self.seek(0 if not self.frame or self.frame.is_last else self.frame.step + 1)

    def pause(self) -> None:
        """A step that has begun is finished."""
        self.playing = False
        self._wanted = min(self._wanted, len(self.frames))
        self._changed()

    def ask(self, agent: int, question: str) -> None:
        self._questions.append((agent, question))
        self._wake()

    def close(self) -> None:
        self._closed.set()
        for model in self._built:
            model.release()

    def tables(self) -> bytes:
        """A zip file of the tables that ``llmabm run`` would have written so far."""
        with self._writing:
            return zipped(Path(self._tables.name).iterdir())

    def _wake(self) -> None:
        with self._state:
            idle, self._working = not self._working, True
        if idle:
            threading.Thread(target=self._work, daemon=True).start()
        self._tell()

    def _work(self) -> None:
        if not self._turn.acquire(blocking=False):
            self._tell("Waiting for the last run's calls to end")
            self._turn.acquire()
        try:
            while job := self._next_job():
                try:
                    job()
                except (Exception, SystemExit) as error:
                    self._fail(error)
        finally:
            self._turn.release()
        self._tell("" if not self._working else None)

    def _next_job(self) -> Callable[[], None] | None:
        with self._state:
            ended = bool(self.frames and self.frames[-1].is_last)
            if ended and self._wanted >= len(self.frames) - 1:
                self._wanted, self.playing = len(self.frames) - 1, False
            jobs = (
                (self._questions, self._answer),
                (self._wanted >= len(self.frames) and not self.error, self._advance),
                (self.playing, self._turn_the_page),
            )
            job = next((job for due, job in jobs if due and not self._closed.is_set()), None)
            self._working = job is not None
            return job

    def _turn_the_page(self) -> None:
        self._tell("")
        self._closed.wait(self._shown_at + SECONDS_PER_FRAME - time.monotonic())
        self._wanted += self.playing
        self._shown_at = time.monotonic()

    def _advance(self) -> None:
        model = self._ready()
        if self.frames:
            model.step()
            self._record()
        self.frames.append(self._capture(model, self._viewer.view()))
        if self._wanted >= len(self.frames) and time.monotonic() > self._shown_at + SECONDS_PER_FRAME:
            self._shown_at = time.monotonic()
            self._tell()

    def _answer(self) -> None:
        """A failure is shown in place of the answer. The run itself is as it was."""
        agent, question = self._questions.popleft()
        try:
            model = self._ready()
            (answer,) = interview(model, str(agent), [question], [])
            self.frames[-1] = self._capture(model, self.frames[-1].view)
        except LLMABMError as error:
            self._model, answer = None, MissingAnswer(NEEDS_LIVE if isinstance(error, NotRecorded) else str(error))
        text = f"(No answer. {answer})" if isinstance(answer, MissingAnswer) else answer
        self.answers.setdefault(agent, []).append((question, text))

    def _capture(self, model: LLMModel, view: View) -> Frame:
        calls = list(records.calls(model.session.store, skip=self._calls_seen))
        self._calls_seen += len(calls)
        if model.current_step and not self._calls_seen:
            view = dataclasses.replace(view, rule_based=True)
        return capture(model, view, calls, self.frames[-1] if self.frames else None)

    def _ready(self) -> LLMModel:
        """The model at the last frame. One that failed is built again, against the replies that it had got."""
        if self._model is None:
            self._connection = llm, session = self._connection or self._connect()
            session.restart([], ask_again=self._ask_again)
            session.clear_log()  # The new model logs them again.
            session.on_progress = self._progress
            model = self._class(llm=llm, session=session, **{**self.setup.settings, **self.changes})
            self._built.append(model)
            self._seed, self._reader, self._writer = model.seed, RowReader(model), FolderWriter(Path(self._tables.name))
            self._record()
            while model.current_step < len(self.frames) - 1:
                model.step()
                self._record()
            self._viewer = model.viewer()(model, self._build, self.setup.kind == "Live")
            self._calls_seen = session.store.log_length() if self.frames else 0
            self._model = model
        return self._model

    def _build(self, model: type[LLMModel], **params: Any) -> LLMModel | None:
        """A viewer's baselines have a session of their own, so that their calls are not shown as the agents'."""
        assert self._connection
        self._aside = llm, session = self._aside or self._connect()
        session.ledger, session.on_progress = self._connection[1].ledger, self._progress
        prompts = self.setup.settings.get("prompts")
        try:
            self._built.append(model(llm=llm, session=session, seed=self._seed, prompts=prompts, **params))
        except NotRecorded:
            return None
        return self._built[-1]

    def _record(self) -> None:
        with self._writing:
            self._writer.write(self._reader.new_rows())

    def _progress(self) -> None:
        if self._closed.is_set():
            raise _Closed
        assert self._connection
        if self.setup.kind == "Live":
            self._tell(f"Asking the model: {self._connection[1].ledger.spent.calls:,} calls so far")

    def _fail(self, error: BaseException) -> None:
        self._model, self._ask_again, self.playing = None, isinstance(error, MissingAnswer), False
        self.error, self._wanted = self._explained(error), max(0, len(self.frames) - 1)

    def _explained(self, error: BaseException) -> str:
        if isinstance(error, NotRecorded):
            return f"{NEEDS_LIVE} {self.setup.note}" if not self.setup.folder else f"{error} It needs a live model."
        if isinstance(error, LLMABMError | _Closed):
            return str(error) or "Closed."
        logging.getLogger(__name__).exception("A step failed.")
        return user_fault(error) or f"{type(error).__name__}: {error}"

    def _tell(self, activity: str | None = None) -> None:
        self.activity = self.activity if activity is None else activity
        if not self._closed.is_set():
            self._changed()
