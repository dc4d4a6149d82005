"""Keeping Mesa's simulators of events in time with a model's steps."""

import contextlib
from collections.abc import Iterator
from typing import Any

from llmabm.errors import UsageError


class Simulators:
    """A model's simulators of events. Mesa 3.5 runs an ``ABMSimulator``'s in each step, and Mesa 3.3 does not."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._found = [each for each in vars(model).values() if _is_a(each, "Simulator")]
        self._has_own_events = hasattr(model, "_event_list")

    def waiting_for_a_tick(self) -> Any:
        """The simulator that should be calling the model's step, unless it is doing so now."""
        for each in () if self._has_own_events else self._found:
            if _is_a(each, "ABMSimulator") and each.model is self._model and each.time == self._model.steps:
                return each
        return None

    @contextlib.contextmanager
    def keeping_time(self) -> Iterator[None]:
        """Refuse a step that leaves a simulator's events behind."""
        model = self._model
        if not self._found or model.finished:
            yield
            return
        step, times = model.current_step, [] if self._has_own_events else [each.time for each in self._found]
        yield
        left = [
            each
            for each, time in zip(self._found, times, strict=False)
            if each.time == time and time < model.steps and not each.event_list.is_empty()
        ]
        if model._guard.failure is None and (left or model.current_step == step):
            raise UsageError(
                "This model's simulator is not advanced by its steps, so its events would never happen. Use an "
                "ABMSimulator, and call `self.simulator.setup(self)` after super().__init__."
            )


def _is_a(value: object, name: str) -> bool:
    """Mesa 4 has no simulators to import."""
    return any(base.__name__ == name and base.__module__.startswith("mesa.") for base in type(value).__mro__)
