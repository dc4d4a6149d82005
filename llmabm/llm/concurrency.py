"""How many calls to have in flight: more while a server keeps up, and fewer when it asks for that or falls behind."""

import math
from statistics import fmean

_FEWEST_TIMED = 8
_STAGES_OF_REST, _MOST_STAGES_OF_REST = 8, 128


class Concurrency:
    """It goes in stages, each of one ``limit``. A call counts towards the stage in which it was sent.

    The limit doubles as long as calls take about as long as before. Where they take longer in step with it, the server
    only queues them, so it goes back and rests. Once a server has pushed back, it grows by a quarter at a time, and
    comes near the number that was refused only after a rest, which is longer each time.
    """

    def __init__(self, first: int, most: int, timeout: float = math.inf) -> None:
        self.limit, self.stage = first, 0
        self._first, self._most, self._timeout = first, most, timeout
        self._growth, self._resting = 2.0, 0
        self._ceiling, self._stages_under_it, self._patience = most, 0, _STAGES_OF_REST
        self._seconds: list[float] = []
        self._before: tuple[int, float] | None = None
        """If the limit has just grown, the last one, and the mean time of its calls."""

    def answered(self, stage: int, seconds: float) -> None:
        """Report only calls that were sent while others had to wait for a place."""
        if stage == self.stage:
            self._seconds.append(seconds)
            if len(self._seconds) >= max(self.limit, _FEWEST_TIMED):
                self._end_stage(fmean(self._seconds))

    def failed(self, stage: int, *, is_rate_limit: bool) -> None:
        """Other failures than a limit on rate may be chance, and take it no lower than where it began."""
        least = 1 if is_rate_limit else min(self.limit, self._first)
        if stage == self.stage and (is_rate_limit or self.limit > least):
            self._growth, self._ceiling = 1.25, max(least, self.limit * 4 // 5)
            self._stages_under_it, self._patience = 0, min(2 * self._patience, _MOST_STAGES_OF_REST)
            self._begin_stage(max(least, self.limit // 2))

    def _end_stage(self, seconds: float) -> None:
        self._stages_under_it += 1
        if self._stages_under_it > self._patience:
            self._ceiling = self._most
        if self._before and seconds / self._before[1] > (1 + self.limit / self._before[0]) / 2:
            self._resting = _STAGES_OF_REST
            self._begin_stage(self._before[0])
        elif self._resting or self.limit >= self._ceiling or seconds > self._timeout / 8:
            self._resting = max(0, self._resting - 1)
            self._begin_stage(self.limit)
        else:
            before = (self.limit, seconds) if self.limit >= self._first else None
            self._begin_stage(min(self._ceiling, math.ceil(self.limit * self._growth)))
            self._before = before

    def _begin_stage(self, limit: int) -> None:
        self.limit, self.stage, self._seconds, self._before = limit, self.stage + 1, [], None
