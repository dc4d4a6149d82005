"""Does a feed's ranking make echo chambers?

    llmabm sweep examples/feed.py:Platform --vary ranking=time,popularity,similarity --runs 5

In each step a user of one of two camps posts, reads three posts, likes one, and follows its author. `exposure` and
`following` are the shares of those posts and authors that are of the user's own camp. Chance gives 5 in 11.
"""

from statistics import fmean
from typing import Literal

import mesa

from llmabm import LLMAgent, LLMModel, MissingAnswer, or_missing
from llmabm.feed import Feed, Post

CAMPS = {
    "for": "You want cars banned from the town centre.",
    "against": "You want cars to stay in the town centre.",
}
JOBS = "teacher", "plumber", "student", "pensioner", "baker", "doctor"


class User(LLMAgent):
    model: "Platform"

    def __init__(self, model: "Platform", camp: str, job: str) -> None:
        super().__init__(model, persona=f"You are a {job} on a social network. {CAMPS[camp]}")
        self.camp = camp
        self.read: list[Post] = []

    async def write(self) -> None:
        prompt = "Write a post of one short sentence about cars in the town centre."
        text = await or_missing(self.say(prompt, max_tokens=40, stop=["\n", '"'], prefill='"', allow_cut=True))
        if not isinstance(text, MissingAnswer):
            self.model.feed.post(self, text)

    async def browse(self) -> None:
        feed = self.model.feed
        self.read = await feed.read(self)
        if self.read:
            posts = self.random.sample(self.read, len(self.read))  # So that a post's place does not win it likes.
            listed = "\n".join(f"{number}. {post.text!r}" for number, post in enumerate(posts, 1))
            liked = posts[await self.rate(f"{listed}\nWhich post do you like best?", 1, len(posts), prefill="Post") - 1]
            feed.like(self, liked)
            feed.follow(self, liked.author)


class Platform(LLMModel):
    default_llm = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"

    def __init__(
        self,
        n: int = 12,
        ranking: Literal["time", "popularity", "similarity"] = "similarity",
        steps: int = 3,
        rng: int | None = None,
    ) -> None:
        super().__init__(rng=rng)
        self.feed = Feed(self, ranking, size=3)
        self.users = [User(self, list(CAMPS)[number % 2], JOBS[number // 2 % len(JOBS)]) for number in range(n)]
        reporters = {"exposure": self.exposure, "following": self.following}
        self.datacollector = mesa.DataCollector(reporters, {"camp": "camp"})

    def step(self) -> None:
        self.think(self.users, "write")
        self.think(self.users, "browse")
        self.datacollector.collect(self)

    def exposure(self) -> float | None:
        alike = [post.author.camp == user.camp for user in self.users for post in user.read]
        return fmean(alike) if alike else None

    def following(self) -> float | None:
        alike = [other.camp == user.camp for user in self.users if user.node is not None for other in user.neighbors]
        return fmean(alike) if alike else None
