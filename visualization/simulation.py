"""A run of a model, which steps on a thread of its own and keeps a frame of each step."""

import contextlib
import logging
import math
import tempfile
import threading
import warnings
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from llmabm import LLMABMError, LLMModel, LLMWarning, MissingAnswer, MoveNeeded, NotRecorded
from llmabm.batch.folders.rows import RowReader
from llmabm.batch.folders.writer import FolderWriter
from llmabm.batch.interview import interview
from llmabm.batch.plans.forks import Fork
from llmabm.global_random import GlobalRandom
from llmabm.llm import Session
from llmabm.user_code.importing import in_a_line
from llmabm.visualization.connections import EarlierReplies, Past
from llmabm.visualization.frames import Camera, Frame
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

    ``moves`` are the visitor's answers so far, for a model that raises ``MoveNeeded``.
    """

    def __init__(
        self,
        setup: RunSetup,
        changes: Mapping[str, Any],
        fork: Fork | None = None,
        moves: Sequence[str] = (),
        past: Past | None = None,
    ) -> None:
        self.setup, self.changes, self.fork, self.past = setup, dict(changes), fork, past or Past()
        self.model: LLMModel | None = None
        self.frames: list[Frame] = []
        self.working = False
        self.activity = ""
        """What the thread is waiting for, if anything."""
        self.failure: BaseException | None = None
        self.warnings: list[str] = []
        self._moves = moves
        self._wanted: float = -1
        self._questions: deque[tuple[int, str, Interview]] = deque()
        self._built: list[LLMModel] = []
        self._connections: dict[str, tuple[Any, Session]] = {}
        self._closed = False
        self._state, self._writing = threading.Condition(), threading.Lock()
        self._tables = tempfile.TemporaryDirectory(prefix="llmabm-")

    @property
    def ended(self) -> bool:
        return bool(self.frames and self.frames[-1].is_last)

    def run_to(self, step: float = math.inf) -> None:
        """A step that has begun is finished, even if this one is earlier."""
        self._wanted = step
        self._wake()

    def wait(self, step: float, seconds: float | None) -> None:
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
        with self.past.turn:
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
        self._ready()
        frame = self._step() if self.frames else self._frame()
        self.frames.append(replace(frame, step=len(self.frames)))  # A constructor may have taken steps of its own.

    def _answer(self) -> None:
        """The run itself stays as it was."""
        agent, question, answers = self._questions.popleft()
        try:
            answers.append((question, interview(self._ready(), str(agent), [question], [])[0]))
            self.frames[-1] = replace(self._camera.take(), step=len(self.frames) - 1)
        except LLMABMError as error:
            self._log(error)
            self.model = None
            answers.append((question, error))

    def _step(self) -> Frame:
        with self._own_random():
            self._camera.model.step()
        return self._frame()

    def _frame(self) -> Frame:
        frame = self._camera.take()
        for name, model in {"": self._camera.model, **getattr(self._camera.viewer, "beside", {})}.items():
            self._record("".join(each if each.isalnum() else "_" for each in name), model)
        return frame

    def _ready(self) -> LLMModel:
        """The model at the last frame. One that failed is built again, against the replies that it had got."""
        if self.model is None and (study := self.setup.study):
            llm, session = self._connection("run")
            session.shared.clear_log()  # The new model logs them again.
            # A model in Mesa's style has no set length unless it is given one, as the command gives it.
            length = {name: value for name, value in self.setup.start.items() if name == "steps"}
            settings = {**length, **self.setup.settings, **self.changes}
            # Runs with their own generators take turns. The studies need none, so a class's visitors do not wait.
            self._own_random = contextlib.nullcontext if study.built_in else GlobalRandom(settings.get("seed")).in_use
            with self._own_random():
                model = study.model(llm=llm, session=session, **settings)
            if fork := self.fork:
                model._after_step[fork.step] = [lambda: fork.apply(model)]
            self._built.append(model)
            self._seed, self._writers = model.seed, dict[str, tuple[RowReader, FolderWriter]]()
            self._camera = Camera(model, self._build, self.setup.kind == "Live")
            for frame in self.frames:
                self._step() if frame.step else self._frame()
        self.model = self._camera.model
        return self.model

    def _connection(self, purpose: str) -> tuple[Any, Session]:
        if purpose not in self._connections and self.setup.connect:
            self._connections[purpose] = _, session = self.setup.connect()
            session.shared.on_progress, session.shared.on_warning = self._progress, self._warn
            session.shared.fallbacks += [EarlierReplies(self.past)] if self.setup.kind == "Live" else []
        return self._connections[purpose]

    def _build(self, model: type[LLMModel], **params: Any) -> LLMModel | None:
        """A viewer's baselines have a session of their own, so that their calls are not shown as the agents'."""
        (llm, session), prompts = self._connection("baselines"), self.setup.settings.get("prompts")
        session.shared.ledger = self._connection("run")[1].ledger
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
        if self.setup.kind == "Live":
            self.activity = f"Asking the LLM: {self._connection('run')[1].ledger.spent.calls:,} calls so far"

    def _warn(self, topic: str, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self._log(message)

    def _log(self, problem: BaseException | str) -> None:
        """A class is told only that the host has it. Where a shipped recording ends is no news to the host."""
        if self.setup.kind == "Live" or self.setup.folder or not isinstance(problem, NotRecorded | str):
            said = f"Warning: {problem}" if isinstance(problem, str) else f"A run stopped. {in_a_line(problem)}"
            logging.getLogger(__name__).warning(said)

    def _fail(self, error: BaseException) -> None:
        self.model = None
        if isinstance(error, MoveNeeded) and error.most is None and self.setup.kind != "Live":
            error = NotRecorded("No recording has the replies to a visitor's words.")
        if isinstance(error, MoveNeeded) and self._moves:
            moves = [int(each) if error.most is not None and each.isdecimal() else each for each in self._moves]
            self.changes[error.parameter], self._moves = [*self.setup.start[error.parameter], *moves], ()
            return
        if isinstance(error, MissingAnswer):  # Another try asks again for this step's unusable replies, and no others.
            store = self._connection("run")[1].store
            unusable = (entry for entry in store.log() if entry[-2] in ("invalid", "missing"))
            store.retire({row for _, step, *_, row in unusable if step == len(self.frames)})
        if not isinstance(error, MoveNeeded | _Closed):
            self._log(error)
        self.failure = error
