"""The number of calls in flight, against servers that are simulated on a clock of their own."""

import heapq
import random

import pytest
from helpers import ask
from mock_server import completion, error, llm_of

from llmabm.llm.concurrency import Concurrency


def limits(slots, *, refuses_past=None, seconds=1.0, seed=0, calls=6000):
    """The limit as each call is sent, to a server that works on ``slots`` calls and queues the rest."""
    chance, concurrency = random.Random(seed), Concurrency(8, 128, timeout=120)
    now, free_at, in_flight, seen, refused = 0.0, [0.0] * slots, [], [], 0
    while len(seen) < calls:
        while len(in_flight) < concurrency.limit:
            seen.append(concurrency.limit)
            if refuses_past and len(in_flight) >= refuses_past:
                refused += 1
                concurrency.failed(concurrency.stage, is_rate_limit=True)
                break
            done = max(now, heapq.heappop(free_at)) + seconds * chance.gammavariate(4, 0.25)
            heapq.heappush(free_at, done)
            heapq.heappush(in_flight, (done, now, concurrency.stage))
        now, sent, stage = heapq.heappop(in_flight)
        concurrency.answered(stage, now - sent)
    return seen, refused


@pytest.mark.parametrize("seed", range(5))
def test_it_grows_to_what_a_server_can_work_on_at_once(seed):
    assert limits(1000, seed=seed)[0][-1] == 128
    assert 16 <= sorted(limits(32, seed=seed)[0])[3000] <= 64


@pytest.mark.parametrize("seed", range(5))
def test_it_stays_low_where_a_server_only_queues(seed):
    seen, _ = limits(1, seed=seed)
    assert max(seen) <= 32
    assert sorted(seen)[3000] <= 16


def test_it_does_not_grow_where_calls_come_near_the_timeout():
    assert set(limits(1000, seconds=40)[0]) == {8}


@pytest.mark.parametrize("allowed", [1, 3, 20])
def test_it_keeps_under_a_providers_limit(allowed):
    seen, refused = limits(1000, refuses_past=allowed)
    assert refused < len(seen) / 200
    assert allowed / 2 <= sum(seen) / len(seen) <= allowed + 1


def test_a_number_that_was_set_is_never_passed_and_chance_failures_do_not_lower_it():
    concurrency = Concurrency(5, 5)
    for _ in range(100):
        concurrency.answered(concurrency.stage, 1)
        concurrency.failed(concurrency.stage, is_rate_limit=False)
        assert concurrency.limit == 5


def greet(agent):
    return agent.say(f"Hello {agent.unique_id}")


def test_a_real_server_that_keeps_up_gets_more_than_eight(server):
    server.respond, server.latency = lambda body: completion(body, "Hi"), 0.25
    ask(server.spec, greet, n=80)
    assert server.most_in_flight > 8


def test_a_real_server_that_allows_three_refuses_few(server):
    busy = error(429, "Too many at once", {"Retry-After": "0.01"})
    server.respond, server.latency = lambda body: busy if server.in_flight > 3 else completion(body, "Hi"), 0.005
    assert ask(llm_of(server), greet, n=200) == ["Hi"] * 200
    assert server.repeats < 100
