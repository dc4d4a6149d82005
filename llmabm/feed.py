"""A social feed for any agents: post, like, repost and follow, and what each one is shown."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import networkx as nx
import numpy as np

from llmabm.agent import LLMAgent
from llmabm.agent.questions import label
from llmabm.errors import InputError, unknown
from llmabm.llm import Backend
from llmabm.llm.local.backend import DEFAULT_EMBEDDER
from llmabm.llm.missing import refuse_missing
from llmabm.model import LLMModel
from llmabm.thinking import must_be_awaited, together

RANKINGS = "time", "popularity", "similarity"
Ranking: TypeAlias = Literal["time", "popularity", "similarity"] | Callable[[Any, "Post"], float]


@dataclass(eq=False)
class Post:
    """As text, it is its author's name and its words in quotation marks, so that it cannot pass for another post.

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


class Feed:
    """Changes take effect when ``think`` ends, so all agents read one state. Each event is a row of the table ``feed``.

    Args:
        model: Following is a tie on its network. If it has none, it gets a directed one.
        ranking: "time", the newest first; "popularity", by likes and reposts; "similarity", to the mean of what the
            reader has posted, liked and reposted, or else to its persona; or a function of the reader and a post,
            whose highest values come first. Equals come newest first, and then in an order from the reader's stream.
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
        self._seen: dict[LLMAgent, set[Post]] = defaultdict(set)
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
            self.posts.append(post := Post(len(self.posts) + 1, author, text, self.model.current_step))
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
        seen = self._seen[reader]
        posts = [post for post in self.posts if post not in seen and post.author is not reader]
        if self.audience == "followers":
            followed = set() if reader.node is None else set(reader.neighbors)
            posts = [post for post in posts if post.author in followed or followed.intersection(post.reposts)]
        reader.random.shuffle(posts)  # Or those who think first would always be read first.
        scores = dict(zip(posts, await self._scores(reader, posts), strict=True))
        shown = sorted(posts, key=lambda post: (-scores[post], -post.step))[: self.size]
        seen.update(shown)
        for post in shown:
            self._record("read", reader, post)
        return shown

    async def _scores(self, reader: LLMAgent, posts: Sequence[Post]) -> Sequence[float]:
        if callable(self.ranking):
            scores = [float(self.ranking(reader, post)) for post in posts]
            if np.isnan(scores).any():
                raise InputError("The feed's ranking gave a post a score that is not a number.")
            return scores
        if self.ranking == "popularity":
            return [len(post.likes) + len(post.reposts) for post in posts]
        tastes = [post.text for post in self._tastes[reader]] or [reader.persona]
        if self.ranking == "time" or not posts or not tastes[0]:
            return [0] * len(posts)
        vectors = await together(*(self._vector(reader, text) for text in [*tastes, *(post.text for post in posts)]))
        taste = np.mean(vectors[: len(tastes)], axis=0)
        return [round(float(vector @ taste), 6) for vector in vectors[len(tastes) :]]  # Processors differ past that.

    async def _vector(self, agent: LLMAgent, text: str) -> Any:
        if text not in self._vectors:
            vector = np.array(await agent.embed(text, llm=self.embedder))
            self._vectors[text] = vector / (np.linalg.norm(vector) or 1)
        return self._vectors[text]

    def _react(self, event: str, agent: LLMAgent, post: Post, agents: list[Any]) -> None:
        def react() -> None:
            if agent not in agents:
                agents.append(agent)
                self._tastes[agent].append(post)
                post.step = self.model.current_step if event == "repost" else post.step
                self._record(event, agent, post)

        self.model._deliver(react)

    def _record(self, event: str, agent: LLMAgent, post: Post) -> None:
        row = {"event": event, "agent": agent.unique_id, "post": post.number, "author": post.author.unique_id}
        self.model._library_tables.add("feed", row | {"text": post.text if event == "post" else None})
