"""Finding which of a control's values a user's model can run on, by trying them with placeholder replies."""

import bisect
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

from llmabm import LLMModel, MoveNeeded
from llmabm.global_random import GlobalRandom
from llmabm.llm import Backend
from llmabm.llm.dry_run import dry_run_session
from llmabm.views import Control, Slider

STEPS = 3
LEAST_PATIENCE, MOST_PATIENCE, TIMES_SLOWER = 1.5, 6.0, 30
"""A try may take so many times as long as the starting values do, within these seconds."""


class _TooSlow(BaseException):
    """Not an ``Exception``, which the model's own code might catch."""


def workable(
    model: type[LLMModel], llm: Backend, settings: Mapping[str, Any], controls: Mapping[str, Control]
) -> dict[str, Control]:
    """The controls, less the values at which the model fails or hangs in its first steps. No LLM is asked.

    ``settings`` has every starting value, and one control moves at a time. If the model does not run on placeholders
    even at its starting values, nothing can be learnt, and the controls stay as they are.
    """
    began = time.monotonic()
    if not _runs(model, llm, settings, MOST_PATIENCE):
        return dict(controls)
    patience = min(max(LEAST_PATIENCE, TIMES_SLOWER * (time.monotonic() - began)), MOST_PATIENCE)

    def narrowed(name: str, control: Control) -> Control:
        def works(value: Any) -> bool:
            return value == settings[name] or _runs(model, llm, {**settings, name: value}, patience)

        if isinstance(control, Slider):
            low, high = (_furthest(settings[name], end, control.step, works) for end in (control.low, control.high))
            return Slider(low, high, control.step)
        return list(filter(works, control)) if isinstance(control, list) else control

    return {name: each if name == "seed" else narrowed(name, each) for name, each in controls.items()}


def _furthest(start: float, end: float, step: float, works: Callable[[float], bool]) -> float:
    """The value nearest to ``end`` that works, if those beyond one that fails do so too.

    >>> _furthest(10, 0, 1, lambda n: n > 4), _furthest(0.8, 1, 0.1, lambda share: share < 1)
    (5, 0.9)
    """
    count, back = int(round(abs(end - start) / step, 6)), step if end < start else -step

    def value(steps_back: int) -> float:
        return start if steps_back >= count else round(end + back * steps_back, 10)

    return end if works(end) else value(bisect.bisect(range(count), False, 1, key=lambda each: works(value(each))))


def _runs(model: type[LLMModel], llm: Backend, settings: Mapping[str, Any], seconds: float) -> bool:
    deadline, profiler = time.monotonic() + seconds, sys.getprofile()

    def stop_if_late(frame: FrameType, *_: object) -> None:
        """Never within llmabm, which may be about to release a lock."""
        if time.monotonic() > deadline and not frame.f_globals.get("__name__", "").startswith("llmabm."):
            raise _TooSlow

    settings = {**settings, **model.viewer().implied(settings)}
    with dry_run_session() as session, GlobalRandom(0).in_use(), warnings.catch_warnings(action="ignore"):
        sys.setprofile(stop_if_late)
        try:
            built = model(llm=llm, session=session, **settings)
            try:
                viewer = model.viewer()(built, lambda *_, **__: None, True)
                for _ in range(STEPS):
                    built.step()
                    viewer.view()
            finally:
                built.release()
        except (Exception, SystemExit, _TooSlow) as error:
            return isinstance(error, MoveNeeded)
        finally:
            sys.setprofile(profiler)
    return True
