"""The debate's parameters."""

import math
import string
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from llmabm import Parameters
from llmabm.networks import MOST_TIES, NETWORKS, NetworkData

MOST_ROUNDS, MOST_DECISIONS = 100_000, 20_000_000
DEFAULT_N = 11
PROMPTED = ("stance", "memory", "confidence", "reasons", "models")

# A parameter that would do nothing is refused. Each of these applies only where another has one of these values.
_ONLY_WITH: dict[str, tuple[str, tuple[str, ...]]] = {
    "degree": ("network", ("small_world", "scale_free", "echo_chambers")),
    "shortcuts": ("network", ("small_world",)),
    **dict.fromkeys(["blocks", "homophily"], ("network", ("echo_chambers",))),
    "q": ("task", ("potts",)),
    **dict.fromkeys(["question", "options"], ("task", ("custom",))),
    **dict.fromkeys(["item", "swap"], ("task", ("assignment", "judge"))),
    **dict.fromkeys(["pairs", "own"], ("task", ("judge",))),
    **dict.fromkeys(["companies", "only", "prices", "buy", "sell", "menu", "picks"], ("task", ("invest",))),
}


class DebateParameters(Parameters):
    n: int | None = Field(
        default=None, ge=1, le=100_000, description="The number of agents. By default 11, or the nodes of your network."
    )
    rounds: int = Field(
        default=8, ge=0, le=MOST_ROUNDS, description="How many times all agents choose again after their first answer."
    )
    conformity: float = Field(
        default=1.0, description="The weight of the peers. 1 leaves the LLM as it is. For spins it is lambda."
    )
    bias: float = Field(default=0.0, description="An amount added to the first option's score. For spins it is gamma.")
    heterogeneity: float = Field(
        default=0.0, ge=0, le=1, description="With h, agents' temperatures are spread evenly from T(1-h) to T(1+h)."
    )
    start: Annotated[float, Field(ge=0, le=1)] | Literal["united"] | None = Field(
        default=None, description="The share that begins on the first option. With united, all begin on one option."
    )
    agents: Literal["llm", "spin"] = Field(
        default="llm", description="llm, or spin for the rule-based agents of the Ising model."
    )
    min_mass: float = Field(
        default=0.1,
        ge=0,
        lt=1,
        description="Scores are used only if the options hold this much of the LLM's probability.",
    )

    network: str | NetworkData = Field(default="complete", description=f"A file, or one of {', '.join(NETWORKS)}.")
    rho: float = Field(default=1.0, ge=0, le=1, description="The chance that each tie of the network is kept.")
    redraw: bool = Field(default=False, description="Whether the ties that are kept are drawn again in each round.")
    rewire: float = Field(
        default=0.0, ge=0, le=1, description="The chance in each round that a tie between two who disagree moves."
    )
    degree: int = Field(
        default=4, ge=1, description="The mean number of ties in small_world, scale_free and echo_chambers."
    )
    shortcuts: float = Field(default=0.1, ge=0, le=1, description="The share of a small world's ties that are random.")
    blocks: int = Field(default=2, ge=2, description="The number of echo chambers.")
    homophily: float = Field(default=0.8, ge=0, le=1, description="The share of ties that lie inside an echo chamber.")
    opposed: bool = Field(default=False, description="Whether each echo chamber begins on another option.")
    directed: bool = Field(
        default=False, description="Whether each tie of your file runs one way, so that only its target hears."
    )

    stance: Literal["neutral", "agreeable", "contrarian"] = Field(
        default="neutral", description="neutral, agreeable or contrarian. It adds a sentence to the persona."
    )
    memory: bool = Field(default=False, description="Whether an agent sees its own last choice.")
    confidence: bool = Field(default=False, description="Whether agents see how sure each peer is.")
    reasons: bool = Field(default=False, description="Whether each agent writes a reason, which its peers read.")
    stubborn: float = Field(default=0.0, ge=0, le=1, description="The share of agents who never change.")
    stubborn_on: str | None = Field(
        default=None, description="The option that stubborn agents hold. By default, the first."
    )
    models: list[str] | None = Field(
        default=None, min_length=1, description="A list of LLMs, which are dealt evenly to the agents."
    )

    task: Literal["oi", "potts", "custom", "assignment", "invest", "judge"] = Field(
        default="oi", description="What is debated: oi, potts, custom, assignment, invest or judge."
    )
    q: int = Field(default=3, ge=2, le=26, description="For the task potts, the number of letters to choose from.")
    question: str | None = Field(
        default=None, min_length=1, description="A question of your own, which selects the task custom."
    )
    options: list[str] | None = Field(default=None, min_length=2, description="The options of your question.")
    item: int | None = Field(
        default=None, ge=0, description="For assignment and judge, which item is debated. By default, one is drawn."
    )
    swap: bool | None = Field(
        default=None, description="For assignment and judge, whether A and B are exchanged. By default, it is drawn."
    )
    pairs: str | None = Field(default=None, description="For judge, a file of pairs of answers, such as MT-Bench's.")
    own: str | None = Field(
        default=None, description="For judge, the judge's own name in that file. With write, it writes one answer."
    )
    companies: str | None = Field(default=None, description="For invest, a table of companies.")
    only: str | None = Field(
        default=None, description="For invest, a column of 0 and 1 that marks the companies to use."
    )
    prices: str | None = Field(default=None, description="For invest, a table of prices.")
    buy: str | None = Field(default=None, description="For invest, the date of purchase. By default, the first.")
    sell: str | None = Field(default=None, description="For invest, the date of sale. By default, the last.")
    menu: int = Field(default=10, ge=2, le=100, description="For invest, how many companies are on offer in a run.")
    picks: int = Field(default=5, ge=1, le=100, description="For invest, how many equal parts each portfolio has.")

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, values: dict[str, Any]) -> dict[str, Any]:
        network = values.get("network", "complete")
        implied: dict[str, Any] = {}
        if values.get("n") is None and isinstance(network, str) and network in NETWORKS:
            implied["n"] = DEFAULT_N
        if "task" not in values and (values.get("question") or values.get("options")):
            implied["task"] = "custom"
        return values | implied

    _network = field_validator("network", mode="before")(NetworkData.checked_parameter)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        changed = self.model_dump(exclude_defaults=True)
        for name, (other, values) in _ONLY_WITH.items():
            if name in changed and getattr(self, other) not in values:
                raise ValueError(f"{name} applies only where {other} is {' or '.join(values)}")
        n = self.n or 0
        ties = self.rho * n * (n - 1) / 2 if self.all_pairs else n * self.degree / 2
        problems = {
            f"This network has over {MOST_TIES:,} ties. Lower n or its density": ties > MOST_TIES,
            f"A run holds at most {MOST_DECISIONS:,} decisions. Lower n or rounds": n * self.rounds > MOST_DECISIONS,
            "The custom task needs both question and options": self.task == "custom"
            and not (self.question and self.options),
            "The options must differ": len(set(self.options or [])) < len(self.options or []),
            "redraw and rewire cannot be combined: each new draw would undo the rewiring": self.redraw and self.rewire,
            "start and opposed both say where agents begin. Give one": self.opposed and self.start is not None,
            "directed applies only to a network in a file": self.directed
            and (self.network in NETWORKS or not isinstance(self.network, str)),
            "buy and sell need prices": (self.buy or self.sell) and not self.prices,
            "only needs companies": self.only and not self.companies,
            f"Spin agents read no prompt, so these need agents=llm: {', '.join(PROMPTED)}": self.agents == "spin"
            and changed.keys() & PROMPTED,
        }
        self.refuse(problems)
        return self

    @property
    def all_pairs(self) -> bool:
        """Whether any two agents may be tied, before rho thins the network."""
        return self.network in ("complete", "random")

    @property
    def is_one_group(self) -> bool:
        """Whether all hear each other, at one temperature."""
        return self.all_pairs and self.rho == 1 and not self.heterogeneity

    @property
    def symbols(self) -> tuple[str, ...]:
        """The options of a task that is one fixed question. Other tasks have none here."""
        letters = {"oi": "OI", "potts": string.ascii_uppercase[: self.q]}
        return tuple(self.options or letters.get(self.task, ""))

    @property
    def two_symbols(self) -> tuple[str, ...] | None:
        return self.symbols if len(self.symbols) == 2 else None

    @property
    def suits_arrays(self) -> bool:
        """Whether ``theory.simulate`` can run this debate's spin twin."""
        return bool(self.two_symbols) and not (self.stubborn or self.redraw or self.rewire or self.opposed)

    def temperatures(self, n: int) -> list[float]:
        spread = np.linspace(-1, 1, n).tolist() if n > 1 and self.heterogeneity else [0] * n
        return [float(self.temperature * (1 + self.heterogeneity * offset)) for offset in spread]


def headcount(share: float, n: int) -> int:
    return math.floor(share * n + 0.5)
