"""Posts in the order of a ranking that is the same for every reader, so that a reading need not go through all."""

import heapq
import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sortedcontainers import SortedList

Entry = tuple[float, int, int]
"""A post's score and step, both negated so that the best comes first, and then its number."""


class PostIndex:
    """``score`` ranks a post. Each agent's posts and reposts are listed apart only if it is ``by_source``."""

    def __init__(self, posts: Iterable[Any], score: Callable[[Any], float], by_source: bool) -> None:
        self._score, self._by_source = score, by_source
        self._posts: dict[int, Any] = {}
        self._listed: dict[int, tuple[Entry, list[Any]]] = {}
        self._lists: defaultdict[Any, Any] = defaultdict(SortedList)
        self._changed: set[int] = set()
        for post in posts:
            self.update(post)

    def __len__(self) -> int:
        return len(self._posts)

    def update(self, post: Any) -> None:
        """Say that a post is new or has changed. It takes its place at the next reading, however often it changes."""
        self._posts[post.number] = post
        self._changed.add(post.number)

    def best(self, size: int, hidden: set[int], draws: random.Random) -> list[Any]:
        """The best of all that are not ``hidden``, with equals in a random order."""
        self._catch_up()
        entries, start, found = self._lists[None], 0, list[int]()
        while len(found) < size and (first := next(_shown(entries.islice(start), hidden), None)):
            equals = range(entries.bisect_left(first), start := entries.bisect_left((first[0], first[1] + 1)))
            numbers = (entries[place][2] for place in _shuffled(equals, draws))
            found += itertools.islice((each for each in numbers if each not in hidden), size - len(found))
        return [self._posts[number] for number in found]

    def best_from(self, sources: Iterable[Any], size: int, hidden: set[int]) -> list[Any]:
        """The best that these agents have posted or reposted, with all that equal the last, from the oldest."""
        self._catch_up()
        merged = heapq.merge(*(_shown(self._lists[each], hidden) for each in sources if each in self._lists))
        found: set[int] = set()
        for _, equals in itertools.groupby(merged, key=lambda entry: entry[:2]):
            found.update(number for *_, number in equals)
            if len(found) >= size:
                break
        return [self._posts[number] for number in sorted(found)]

    def _catch_up(self) -> None:
        while self._changed:
            post = self._posts[number := self._changed.pop()]
            entry, sources = self._listed.get(number, (None, []))
            for source in sources:
                self._lists[source].remove(entry)
            sources = list(dict.fromkeys([post.author, *post.reposts])) if self._by_source else [None]
            self._listed[number] = (entry := (-self._score(post), -post.step, number)), sources
            for source in sources:
                self._lists[source].add(entry)


def _shown(entries: Iterable[Entry], hidden: set[int]) -> Iterator[Entry]:
    return (entry for entry in entries if entry[2] not in hidden)


def _shuffled(places: range, draws: random.Random) -> Iterator[int]:
    """Fisher and Yates's shuffle, at a cost that follows how many are taken, and not how many there are."""
    moved: dict[int, int] = {}
    for place in places:
        other = draws.randrange(place, places.stop)
        yield moved.get(other, other)
        moved[other] = moved.get(place, place)
