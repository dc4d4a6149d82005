"""Making sure that a run which had company is what it would have been alone.

A user's model may keep state outside itself, as in a counter on a class, and runs that take turns would mix that up.
So such a run is made again by itself, from the stored replies, with the user's modules as the sweep found them.
"""

import contextlib
import io
import warnings
from collections.abc import Iterable

from llmabm.batch.plans.plan import Plan
from llmabm.batch.running.one_run import Job, RunOutput
from llmabm.batch.running.paused_runs import PausingRun
from llmabm.llm import Backend, Session
from llmabm.user_code.snapshots import Snapshot


class Independence:
    """Make it before the first run begins."""

    def __init__(self, plan: Plan, session: Session) -> None:
        self._plan, self._session = plan, session
        self._code = [] if 1 in (plan.runs_at_once, len(plan)) else plan.users_code
        self._before_any_run = Snapshot(self._code, skipped=Backend)

    def holds_for(self, run: PausingRun) -> bool:
        """Of a run that has not ended, or that the LLM has failed, only the calls so far can be compared."""
        if not (self._code and run.had_company):
            return True
        with self._before_any_run.for_a_while():
            alone = self._alone(run.job)
        if not run.has_ended or run.output.llm_failed:
            return alone.log[: len(run.output.log)] == run.output.log
        return alone.log == run.output.log and _contents(alone) == _contents(run.output)

    def keep_only(self, jobs: Iterable[Job]) -> None:
        """Leave the user's modules as these runs alone would have left them."""
        if self._code:
            self._before_any_run.put_back()
            for job in jobs:
                self._alone(job)

    def _alone(self, job: Job) -> RunOutput:
        """As far as the stored replies go. Whatever it prints or warns of has been seen already."""
        run = PausingRun(self._plan, self._session, job)
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            run.go_on()
            run.drop()
        return run.output


def _contents(output: RunOutput) -> str:
    """As text, in which NaN equals NaN."""
    return repr((output.rows, output.result, output.error and output.error.message))
