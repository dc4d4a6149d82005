"""Posts, what agents do with them, and what each agent is shown."""

import heapq
import itertools
import json
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import networkx as nx
import numpy as np

from llmabm.agent import LLMAgent
from llmabm.agent.questions import label
from llmabm.errors import InputError, unknown
from llmabm.feed.index import PostIndex
from llmabm.llm import Backend
from llmabm.llm.local.backend import DEFAULT_EMBEDDER
from llmabm.llm.missing import refuse_missing
from llmabm.model import LLMModel
from llmabm.model.thinking import must_be_awaited, together

RANKINGS = "time", "popularity", "similarity"
Ranking: TypeAlias = Literal["time", "popularity", "similarity"] | Callable[[Any, "Post"], float]
FEW_POSTS, MANY_POSTS = 100, 1000
"""Up to the first, a reading goes through every post. From the second, a ranking that must do that says so."""


@dataclass(eq=False)
class Post:
    """A post in a feed. As text, it is its author's name and its words in quotes, so it cannot pass for another.

    Change it only through its ``Feed``, which keeps posts in order.

    Attributes:
        number: From 1, in the order of posting.
        author: The agent.
        text: Its words.
        step: When it was posted, or last reposted.
        likes: The agents who like it.
        reposts: The agents who have reposted it.
    """

    number: int
    author: Any
    text: str
    step: int
    likes: list[Any] = field(default_factory=list)
    reposts: list[Any] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{label(self.author)}: {json.dumps(self.text, ensure_ascii=False)}"


_SAME_FOR_ALL: dict[Ranking, Callable[[Post], float]] = {
    "time": lambda post: 0,
    "popularity": lambda post: len(post.likes) + len(post.reposts),
}


class Feed:
    """A social-media feed. Its changes take effect when ``think`` ends, and each is a row of the table ``feed``.

    Args:
        model: Following is a tie on its network. If it has none, it gets a directed one.
        ranking: "time", the newest first; "popularity", by likes and reposts; "similarity", to the mean of what the
            reader has posted, liked and reposted, or else to its persona; or a function of the reader and a post,
            whose highest values come first. Equals come newest first, and then in an order from the reader's stream.
            Similarity and a function compare every reader with every post, so their cost grows with both.
        size: Posts shown at a reading.
        audience: "everyone", or "followers" to show a post only to those who follow its author or a reposter.
        embedder: For similarity.

    Attributes:
        posts: All of them, from the oldest.

    Raises:
        InputError: One of these is wrong.

    Example::

        for post in await self.model.feed.read(self):
            if await self.choose(f"{post}\\nDo you like this?", ["Yes", "No"]) == "Yes":
                self.model.feed.like(self, post)
    """

    def __init__(
        self,
        model: LLMModel,
        ranking: Ranking = "time",
        *,
        size: int = 5,
        audience: Literal["everyone", "followers"] = "everyone",
        embedder: str | Backend = DEFAULT_EMBEDDER,
    ) -> None:
        if not callable(ranking) and ranking not in RANKINGS:
            raise unknown("ranking", str(ranking), RANKINGS)
        if audience not in ("everyone", "followers"):
            raise unknown("audience", str(audience), ["everyone", "followers"])
        if not isinstance(size, int) or size < 1:
            raise InputError(f"A feed's size must be a whole number from 1 up, not {size!r}.")
        self.model, self.ranking, self.size, self.audience, self.embedder = model, ranking, size, audience, embedder
        if model.network is None:  # Or an agent's join() would make one on which following goes both ways.
            model.network = nx.DiGraph()
        self.posts: list[Post] = []
        self._hidden: dict[LLMAgent, set[int]] = defaultdict(set)
        """The numbers of the posts that each agent has written or been shown."""
        self._reactions: set[tuple[str, LLMAgent, int]] = set()
        self._numbers = itertools.count(1)
        self._indexes: dict[tuple[Ranking, str], PostIndex] = {}
        self._has_said_its_cost = False
        self._tastes: dict[LLMAgent, list[Post]] = defaultdict(list)
        self._vectors: dict[str, Any] = {}

    def post(self, author: LLMAgent, text: str) -> None:
        """Publish a text.

        Args:
            author: Who wrote it.
            text: Not blank.
        """
        refuse_missing(text, "A post")
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"A post must be text that is not blank, not {text!r}.")

        def publish() -> None:
            self.posts.append(post := Post(next(self._numbers), author, text, self.model.current_step))
            self._hidden[author].add(post.number)
            self._tastes[author].append(post)
            self._record("post", author, post)

        self.model._deliver(publish)

    def like(self, agent: LLMAgent, post: Post) -> None:
        """Like a post. A second like changes nothing.

        Args:
            agent: Who does.
            post: One that it has read.
        """
        self._react("like", agent, post, post.likes)

    def repost(self, agent: LLMAgent, post: Post) -> None:
        """Make a post new again, and pass it to this agent's followers.

        Args:
            agent: Who does.
            post: One that it has read.
        """
        self._react("repost", agent, post, post.reposts)

    def follow(self, agent: LLMAgent, other: LLMAgent) -> None:
        """Make ``other`` one of an agent's ``neighbors``. ``agent.cut(other)`` undoes it.

        Args:
            agent: The follower.
            other: Whom it follows.
        """
        agent.tie(other)

    @must_be_awaited("model")
    async def read(self, reader: LLMAgent) -> list[Post]:
        """Show an agent the best of the posts that it has neither written nor been shown.

        Args:
            reader: Who reads.

        Returns:
            Up to ``size`` of them, from the best.
        """
        hidden, index = self._hidden[reader], self._index()
        if index and self.audience == "everyone":
            shown = index.best(self.size, hidden, reader.random)
        else:
            posts = self._candidates(reader, index)
            reader.random.shuffle(posts)  # Or those who think first would always be read first.
            scores = dict(zip(posts, await self._scores(reader, posts), strict=True))
            shown = heapq.nsmallest(self.size, posts, key=lambda post: (-scores[post], -post.step))
        hidden.update(post.number for post in shown)
        for post in shown:
            self._record("read", reader, post)
        return shown

    def _index(self) -> PostIndex | None:
        """It is made again if a model has taken a post down, or has changed the ranking."""
        if isinstance(self.ranking, str) and self.ranking in _SAME_FOR_ALL and len(self.posts) > FEW_POSTS:
            if len(self._indexes.get(way := (self.ranking, self.audience), ())) != len(self.posts):
                self._indexes = {way: PostIndex(self.posts, _SAME_FOR_ALL[self.ranking], self.audience == "followers")}
            return self._indexes[way]
        if len(self.posts) > MANY_POSTS and not self._has_said_its_cost:
            self._has_said_its_cost = True
            logging.getLogger(__name__).info(
                "This feed's ranking compares every reader with every post, so it slows as both grow. "
                "The rankings 'time' and 'popularity' do not."
            )
        return None

    def _candidates(self, reader: LLMAgent, index: PostIndex | None) -> list[Post]:
        hidden = self._hidden[reader]
        if self.audience == "everyone":
            return [post for post in self.posts if post.number not in hidden]
        followed = set() if reader.node is None else set(reader.neighbors)
        if index:
            return index.best_from(followed, self.size, hidden)
        posts = (post for post in self.posts if post.number not in hidden)
        return [post for post in posts if post.author in followed or not followed.isdisjoint(post.reposts)]

    async def _scores(self, reader: LLMAgent, posts: Sequence[Post]) -> Sequence[float]:
        if callable(self.ranking):
            scores = [float(self.ranking(reader, post)) for post in posts]
            if np.isnan(scores).any():
                raise InputError("The feed's ranking gave a post a score that is not a number.")
            return scores
        if self.ranking in _SAME_FOR_ALL:
            return list(map(_SAME_FOR_ALL[self.ranking], posts))
        tastes = [post.text for post in self._tastes[reader]] or [reader.persona]
        if not posts or not tastes[0]:
            return [0] * len(posts)
        texts = [*tastes, *(post.text for post in posts)]
        await together(*(self._embed(reader, text) for text in texts if text not in self._vectors))
        vectors = np.array([self._vectors[text] for text in texts])
        scores = vectors[len(tastes) :] @ vectors[: len(tastes)].mean(axis=0)
        return [round(score, 6) for score in scores.tolist()]  # Processors differ past that.

    async def _embed(self, agent: LLMAgent, text: str) -> None:
        vector = np.array(await agent.embed(text, llm=self.embedder))
        self._vectors[text] = vector / (np.linalg.norm(vector) or 1)

    def _react(self, event: str, agent: LLMAgent, post: Post, agents: list[Any]) -> None:
        def react() -> None:
            if (event, agent, post.number) not in self._reactions:
                self._reactions.add((event, agent, post.number))
                agents.append(agent)
                self._tastes[agent].append(post)
                post.step = self.model.current_step if event == "repost" else post.step
                self._record(event, agent, post)

        self.model._deliver(react)

    def _record(self, event: str, agent: LLMAgent, post: Post) -> None:
        for index in self._indexes.values() if event != "read" else ():
            index.update(post)
        row = {"event": event, "agent": agent.unique_id, "post": post.number, "author": post.author.unique_id}
        self.model._library_tables.add("feed", row | {"text": post.text if event == "post" else None})
