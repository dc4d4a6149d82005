"""What a user's code keeps outside a model can be saved and put back."""

import collections
import itertools
import random
import types

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from llmabm.llm import Backend
from llmabm.user_code.snapshots import Snapshot

SOURCE = """
ids, total, items, pairs = itertools.count(3), 0, [], {"kept": [1]}
tally, recent, names = collections.Counter(a=2), collections.deque([1], maxlen=2), {"ann"}
own, numpy_own, legacy = random.Random(0), np.random.default_rng(0), np.random.RandomState(0)
grid, config, secure = np.zeros(2), types.SimpleNamespace(rate=1), random.SystemRandom()

class Book:
    made = 0

book = Book()

def counter():
    calls = 0
    def count(memo=[]):
        nonlocal calls
        calls += 1
        memo.append(calls)
        return tuple(memo)
    return count

count = counter()

def use(n):
    global total, late
    total, late = total + n, globals().get("late", 0) + 1
    items.append(n); pairs["kept"].append(n); pairs[n] = n; tally["a"] += n; recent.append(n); names.add(str(n))
    grid[0] += n; config.rate += n; Book.made += 1; book.pages = getattr(book, "pages", 0) + n; secure.random()
    drawn = next(ids), own.random(), numpy_own.random(), legacy.normal(), count()
    return repr((total, late, items, pairs, tally, recent, sorted(names), grid, config, Book.made, book.pages, drawn))
"""


def fresh(source=SOURCE):
    scope = {each.__name__: each for each in (collections, itertools, random, types)}
    exec(source, scope := scope | {"__name__": "mine", "np": np, "Backend": Backend})
    return scope


uses = st.lists(st.integers(0, 5), max_size=4)


@given(uses, uses, uses)
def test_code_goes_on_as_a_fresh_import_would_and_then_as_if_nothing_had_happened(before, during, after):
    use, unbroken = fresh()["use"], fresh()["use"]
    snapshot = Snapshot([use], skipped=Backend)
    assert list(map(use, before)) == list(map(unbroken, before))
    with snapshot.for_a_while():
        assert list(map(use, during)) == list(map(fresh()["use"], during))
    assert list(map(use, after)) == list(map(unbroken, after))
    snapshot.put_back()
    assert use(1) == fresh()["use"](1)


def test_a_back_ends_own_state_is_left_alone():
    scope = fresh("class Mine(Backend):\n    asked = []\nclass Model:\n    default_llm = Mine()")
    snapshot = Snapshot([scope["Model"]], skipped=Backend)
    scope["Mine"].asked.append(1)
    snapshot.put_back()
    assert scope["Mine"].asked == [1]
