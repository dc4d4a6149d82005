"""What happens around a model's own ``step``."""

import contextlib
import functools
import inspect
from collections.abc import Iterator
from typing import Any

from llmabm.errors import UsageError
from llmabm.model.simulators import Simulators


class Stepper:
    """``model.step()`` calls ``outer``, that calls Mesa's wrapper, that calls ``inner``, and that the model's own.

    Mesa's constructor puts its wrapper in place of ``model.step``, and offers no hook. ``inner`` must be within it,
    where ``run_for`` and simulators reach it too. ``outer`` must be outside it, because Mesa 3.5 silently never steps
    again once an error has passed through it.
    """

    def __init__(self, model: Any) -> None:
        self._model, self._own_step = model, model.step
        self.is_stepping = self.is_stopped = False

    @contextlib.contextmanager
    def around_mesas_wrapper(self) -> Iterator[None]:
        """Call Mesa's constructor in this block."""
        self._model.step = self.inner
        yield
        self._mesas_wrapper, self._model.step = self._model.step, self.outer

    @functools.cached_property
    def _simulators(self) -> Simulators:
        return Simulators(self._model)

    def outer(self) -> None:
        guard = self._model._guard
        guard.refuse_if_failed()
        if (simulator := self._simulators.waiting_for_a_tick()) and not self._model.finished:
            with guard.watching():
                simulator.run_for(1)  # It calls this method again, and then the tick's other events.
            return
        self.is_stepping = True
        try:
            with self._simulators.keeping_time():
                self._mesas_wrapper()
        finally:
            self.is_stepping = False
        if guard.failure is not None:
            raise guard.failure

    def inner(self) -> None:
        model = self._model
        # A run ends with one idle step, because Mesa 3.3's batch_run drops the step in which `running` ends.
        if model.finished:
            model.running = False
            return
        try:
            with model._guard.watching():
                self._take_step(model)
        except BaseException:
            if not self.is_stepping:
                raise
        self.is_stopped, model.running = not model.running, True

    def _take_step(self, model: Any) -> None:
        if inspect.iscoroutinefunction(self._own_step):
            raise UsageError("A model's step() must be a plain `def`. Only agents' methods are `async`.")
        model._library_tables.date_collected_rows()
        step = model.current_step = model.current_step + 1
        for change in model._after_step.get(step - 1, ()):
            change()
        self._own_step()
        if model._to_remember:
            model.think_together([])
        model._blanking.new_rows(getattr(model, "datacollector", None))
        if model.current_step != step:
            raise UsageError("llmabm counts the steps in `current_step`. Give your own counter another name.")
