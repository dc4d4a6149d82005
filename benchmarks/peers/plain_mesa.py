"""The debate in plain Mesa, with no llmabm. ``lean`` gives the log-odds of O for the choices that an agent hears."""

import math
from collections.abc import Callable
from typing import Any

import mesa

Lean = Callable[[tuple[str, ...]], float]


class Member(mesa.Agent):
    model: "PlainDebate"

    def __init__(self, model: "PlainDebate") -> None:
        super().__init__(model)
        self.peers: list[Member] = []
        self.choice = self.next_choice = ""

    def decide(self) -> None:
        heard = [peer.choice for peer in self.peers if peer.choice]
        if self.model.shuffled:
            self.random.shuffle(heard)
        log_odds = (self.model.lean(tuple(heard)) + self.model.bias) / self.model.temperature
        self.next_choice = "O" if self.random.random() < (1 + math.tanh(log_odds / 2)) / 2 else "I"

    def advance(self) -> None:
        self.choice = self.next_choice


class PlainDebate(mesa.Model):
    def __init__(
        self, graph: Any, lean: Lean, temperature: float = 1, bias: float = 0, seed: int = 0, shuffled: bool = True
    ) -> None:
        super().__init__(rng=seed)
        self.lean, self.temperature, self.bias, self.shuffled = lean, temperature, bias, shuffled
        members = {node: Member(self) for node in graph}
        for node, member in members.items():
            member.peers = [members[other] for other in graph[node]]

    def step(self) -> None:
        self.agents.do("decide")
        self.agents.do("advance")


def spin_rule(heard: tuple[str, ...]) -> float:
    return 0.3 * (2 * heard.count("O") - len(heard))
