"""Making sure that runs which take turns give what they would give one after another.

A user's model may keep state outside itself, as in a counter on a class. So their modules are watched, and a run that
changes them gets no company. State that is kept elsewhere, as in a file, shows when a run is made again by itself.
"""

import contextlib
import io
import warnings

from llmabm.batch.plans.plan import Plan
from llmabm.batch.running.one_run import RunOutput
from llmabm.batch.running.paused_runs import PausingRun
from llmabm.llm import Backend, Session
from llmabm.user_code.snapshots import Snapshot


class Independence:
    def __init__(self, plan: Plan, session: Session) -> None:
        self._plan, self._session = plan, session
        self._code = [] if 1 in (plan.runs_at_once, len(plan)) else plan.users_code
        self._snapshot: Snapshot | None = None

    def watch(self) -> None:
        """From the present state of the user's modules, unless they are being watched already."""
        if self._code and not self._snapshot:
            self._snapshot = Snapshot(self._code, skipped=Backend)

    def changed(self) -> str | None:
        """The name of something in them that has changed since."""
        return self._snapshot.changed() if self._snapshot else None

    def accept_changes(self) -> None:
        """And stop watching."""
        self._snapshot = None

    def undo_changes(self) -> None:
        if self._snapshot:
            self._snapshot.put_back()
            self._snapshot.take_again()

    def overlook_changes(self) -> None:
        """For those that a back end has made."""
        if self._snapshot:
            self._snapshot.take_again()

    def is_same_alone(self, run: PausingRun) -> bool:
        """Whether a run that has ended comes out the same from its stored replies, unless the LLM failed it."""
        if not (self._code and run.had_company) or run.output.llm_failed:
            return True
        alone = PausingRun(self._plan, self._session, run.job)
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            alone.go_on()
            alone.drop()
        self.undo_changes()
        return alone.output.log == run.output.log and _contents(alone.output) == _contents(run.output)


def _contents(output: RunOutput) -> str:
    """As text, in which NaN equals NaN."""
    return repr((output.rows, output.result, output.error and output.error.message))
