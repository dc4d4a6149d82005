"""The two kinds of debater. They share one rule, and differ in where its two log-odds come from."""

from llmabm import InputError, LLMAgent, LLMModel, MissingAnswer
from llmabm.models.debate.parameters import SPIN, DebateParameters


class Debater(LLMAgent):
    """Picks O with log-odds (alone + conformity x (with peers - alone) + bias) / temperature."""

    def __init__(self, model: LLMModel, params: DebateParameters, temperature: float) -> None:
        super().__init__(model, persona=model.prompts("persona"), temperature=temperature)
        self.params = params
        self.choice: str | None = None
        self.alone: float | None = None
        self.lean: float | None = None
        self.peer_sum: int | None = None
        self.peers = 0

    async def log_odds(self, heard: list[str]) -> float | None:
        """The log-odds of O after hearing these choices, or None if they can only be sampled."""
        raise NotImplementedError

    async def sample(self, heard: list[str]) -> str | None:
        raise NotImplementedError

    async def prepare(self) -> None:
        self.alone = await self.log_odds([])

    async def decide(self) -> str | None:
        """The next choice, given the neighbours' last ones. None is a missing answer, which nobody hears."""
        heard = [peer.choice for peer in self.neighbors if peer.choice]
        self.random.shuffle(heard)  # An LLM weighs the first name on a list far more than the rest.
        self.peers, self.peer_sum = len(heard), sum(SPIN[choice] for choice in heard)
        with_peers = await self.log_odds(heard) if heard else self.alone
        conformity, bias = self.params.conformity, self.params.bias
        alone = with_peers if conformity == 1 else self.alone  # At conformity 1 it cancels out.
        if alone is None or with_peers is None:
            self.lean = None
            return await self.sample(heard)
        self.lean = alone + conformity * (with_peers - alone) + bias
        return self.draw({"O": self.lean, "I": 0.0})


class SpinDebater(Debater):
    """The rule-based twin: an Ising spin. It asks no LLM."""

    async def log_odds(self, heard: list[str]) -> float:
        return 2.0 * sum(SPIN[choice] for choice in heard)


class LLMDebater(Debater):
    async def log_odds(self, heard: list[str]) -> float | None:
        prefill, purpose = self.model.prompts("prefill"), "decide" if heard else "alone"
        scores = await self.score(self.prompt(heard), list(SPIN), prefill=prefill, instruct=False, purpose=purpose)
        return None if scores is None else scores["O"] - scores["I"]

    async def sample(self, heard: list[str]) -> str | None:
        if self.params.conformity != 1 or self.params.bias != 0:
            raise InputError(
                "This LLM gave no log-probabilities for O and I, and sampled mode cannot apply conformity or "
                "bias. Leave conformity at 1 and bias at 0, or use a back end with log-probabilities."
            )
        prefill, purpose = self.model.prompts("prefill"), "decide" if heard else "alone"
        try:
            return await self.choose(
                self.prompt(heard), list(SPIN), prefill=prefill, instruct=False, sampled=True, purpose=purpose
            )
        except MissingAnswer:
            return None

    def prompt(self, heard: list[str]) -> str:
        question = self.model.prompts("question")
        return self.model.prompts("with_peers", question=question, choices=", ".join(heard)) if heard else question
