"""What a user's code keeps outside a model is watched, and can be put back."""

import collections
import random
import types

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmabm.llm import Backend
from llmabm.user_code.snapshots import Snapshot

SOURCE = """
frame, total, items, pairs = pd.DataFrame({"a": [1]}), 0, [], {"kept": [1]}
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
    frame.loc[len(frame)] = n
    drawn = frame.to_dict(), own.random(), numpy_own.random(), legacy.normal(), count()
    return repr((total, late, items, pairs, tally, recent, sorted(names), grid, config, Book.made, book.pages, drawn))
"""


def fresh(source=SOURCE):
    scope = {each.__name__: each for each in (collections, random, types)}
    exec(source, scope := scope | {"__name__": "mine", "np": np, "pd": pd, "Backend": Backend})
    return scope


uses = st.lists(st.integers(0, 5), max_size=4)


@given(uses, uses, uses)
def test_code_that_is_put_back_goes_on_as_if_nothing_had_happened(before, undone, after):
    use, unbroken = fresh()["use"], fresh()["use"]
    assert list(map(use, before)) == list(map(unbroken, before))
    snapshot = Snapshot([use], skipped=Backend)
    for n in undone:
        use(n)
    assert bool(snapshot.changed()) == bool(undone)
    snapshot.put_back()
    assert snapshot.changed() is None
    assert list(map(use, after)) == list(map(unbroken, after))


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("total = 1", "total"),
        ("total = 0.0", "total"),
        ("total = 10**30 - 10**30", None),
        ("pairs['kept'].append(1)", "a list outside the model"),
        ("tally['a'] += 1", "tally"),
        ("legacy.normal()", "legacy"),
        ("grid[1] = 1", "grid"),
        ("frame.loc[0, 'a'] = 2", "frame"),
        ("config.rate = 2", "a SimpleNamespace's rate"),
        ("Book.made = 1", "Book.made"),
        ("secure.random(); import json", None),
    ],
)
def test_a_change_is_named(statement, name):
    snapshot = Snapshot([(scope := fresh())["use"]], skipped=Backend)
    exec(statement, scope)
    assert snapshot.changed() == name


def test_a_back_ends_own_state_is_left_alone():
    scope = fresh("class Mine(Backend):\n    asked = []\nclass Model:\n    default_llm = Mine()")
    snapshot = Snapshot([scope["Model"]], skipped=Backend)
    scope["Mine"].asked.append(1)
    snapshot.put_back()
    assert scope["Mine"].asked == [1]
