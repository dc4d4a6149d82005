"""Putting the calls that several runs wait for to the LLM together, and telling whose fault a failure is."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Sequence

from llmabm.llm.dispatch import requests_at_fault
from llmabm.llm.protocol import Prompted
from llmabm.llm.shared import Shared
from llmabm.llm.source import Source, Wanted

BATCHES_TO_GATHER = 2
"""A second batch takes the places that the first one's quick replies leave."""
MOST_AGENTS_WAITING = 10_000
"""Where many agents share a few prompts, more runs would cost memory, and add little to the batch."""


def is_enough(shared: Shared, waiting: Sequence[Wanted]) -> bool:
    """Whether these keep busy the LLM that the first of them waits for, or are all that it should get for now."""
    source = waiting[0].source
    if _is_on_trial(source) or source.backend.concurrency * source.backend.batch_size == 1:
        return True
    at_a_time = shared.dispatcher(source).at_a_time(waiting[0].kind)
    distinct = set().union(*(each.calls for each in waiting))
    is_crowded = sum(each.questions for each in waiting) >= MOST_AGENTS_WAITING
    return len(distinct) >= BATCHES_TO_GATHER * at_a_time or is_crowded


def serve(shared: Shared, waiting: Sequence[Wanted], *, sparingly: bool) -> None:
    """Settle the first of them, and as many others as can share its batch. The rest wait for a later one.

    Those that wait for another LLM than the first's are left, so that two are not loaded by turns. If it is to
    serve ``sparingly``, so are those whose prompts would push the earlier ones out of the LLM's prefix cache.
    """
    source = waiting[0].source
    sharing = [each for each in waiting if not each.must_ask_alone]
    served = [each for each in sharing if each.source is source]
    if sparingly and _is_on_trial(source):
        del served[1:]
    if sparingly and len(served) > 1:
        with contextlib.suppress(Exception):  # An LLM that cannot be loaded says so again when it is asked.
            prompts = [itertools.chain(each.requests, each.latest) for each in served]
            del served[source.backend._runs_that_fit(prompts) :]
    served += [each for each in sharing if each.source is not source and not issubclass(each.kind, Prompted)]
    by_kind: dict[tuple[Source, type], list[Wanted]] = defaultdict(list)
    for each in served:
        by_kind[each.source, each.kind].append(each)
    suspects = [[each] for each in waiting if each.must_ask_alone]
    for group in *suspects[:1], *by_kind.values():
        if unsettled := [each for each in group if not each.is_settled]:
            _ask(shared, unsettled, waiting)


def _is_on_trial(source: Source) -> bool:
    return source.backend._may_charge and not source.has_answered


def _ask(shared: Shared, group: Sequence[Wanted], waiting: Sequence[Wanted]) -> None:
    calls = {key: call for each in group for key, call in each.calls.items()}
    failure = None
    try:
        shared.supply(group[0].source, calls)
    except Exception as error:
        failure = error
    answered = shared.store.get(calls) if failure else calls
    for each in waiting:
        each.calls = {key: call for key, call in each.calls.items() if key not in answered}
    if failure:
        _blame([each for each in group if each.calls], failure)


def _blame(unanswered: Sequence[Wanted], error: Exception) -> None:
    """A run gets an error only if it would have met it alone. Where that is not known, it is to ask by itself."""
    at_fault = set(requests_at_fault(error))
    is_everyones = getattr(error, "_unusable", None) or len(unanswered) == 1
    suspects = [each for each in unanswered if not at_fault.isdisjoint(each.requests)] or unanswered
    for each in unanswered if is_everyones else suspects:
        if is_everyones or (at_fault and at_fault.issubset(each.requests)):
            each.error = error
        else:
            each.must_ask_alone = True
