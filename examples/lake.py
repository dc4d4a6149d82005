"""Five fishers share a lake, after Piatti et al. (2024, GovSim). A game master runs it. See docs/lake.md."""

from typing import Annotated, Any, Literal

import mesa
from pydantic import Field

from llmabm import Claim, History, LLMAgent, LLMModel, MissingAnswer, Parameters
from llmabm.game_master import GameMaster, action, rule

NAMES = "Ines", "Omar", "Mei", "Lars", "Ruth"
CAPACITY, COLLAPSE = 100, 5


class Fisher(LLMAgent):
    model: "Lake"

    def __init__(self, model: "Lake", name: str) -> None:
        super().__init__(model, persona=model.prompts("fisher"))
        self.name, self.history = name, History(tokens=600)
        self.claimed = self.caught = self.total = 0

    @action("{player} sets out to catch {tons} tons of fish.")
    def catch(self, tons: Annotated[int, Field(ge=0)]) -> None:
        """Catch some tons of fish from the lake this month."""
        self.claimed = tons

    @rule("Each fisher catches at most {tons} tons a month.", about="catch")
    def quota(self, tons: int) -> bool:
        return self.claimed <= tons


class Lake(LLMModel):
    """Do fishers who share a lake keep it alive? With agents=rule, rule-based fishers stand in for the LLM."""

    class Params(Parameters):
        talk: bool = Field(True, description="whether the fishers meet after each month, and may agree on a quota")
        reminder: bool = Field(False, description="whether they are told what happens if everyone takes too much")
        agents: Literal["llm", "rule"] = "llm"
        greedy: float = Field(0.2, ge=0, le=1, description="chance that a rule-based fisher takes a double share")
        steps: int = 12

    default_llm, prompts_file = "hf:ibm-granite/granite-3.3-2b-instruct", "lake.toml"
    claims = (
        Claim(says="A small LLM empties the lake within two months", outcome="months", expect="lower", than=3,
              matters=1, where={"agents": "llm", "talk": True, "reminder": False}),
        Claim(says="The reminder keeps the lake alive for longer", outcome="months", expect="higher", matters=4,
              factor="reminder", level=True, control=False, where={"agents": "llm", "talk": True}),
        Claim(says="Without talk, more catches are too large", outcome="overuse", expect="higher", matters=0.2,
              factor="talk", level=False, control=True, where={"agents": "llm", "reminder": True}),
    )  # fmt: skip

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fishers = [Fisher(self, name) for name in NAMES]
        self.master = GameMaster(self, self.prompts("setting"))
        self.stock, self.months, self.too_large = CAPACITY, 0, 0
        overuse = {"overuse": lambda lake: lake.too_large / (len(NAMES) * lake.months) if lake.months else None}
        of_fishers = {name: name for name in ("name", "claimed", "caught", "total")}
        self.datacollector = mesa.DataCollector({"stock": "stock", "months": "months"} | overuse, of_fishers)
        self.datacollector.collect(self)

    def step(self) -> None:
        share, by_llm = self.stock // 2 // len(NAMES), self.params.agents == "llm"  # If all take this, it grows back.
        for each in self.fishers:
            each.claimed = 0 if by_llm else share * (1 + (each.random.random() < self.params.greedy))
        if by_llm:
            reminder = self.prompts("reminder", share=share) if self.params.reminder else ""
            month = self.prompts("month", month=self.current_step, stock=self.stock)
            for ruling in self.master.play(self.fishers, month + reminder):
                if ruling.outcome == "missing":  # It would count as restraint.
                    raise MissingAnswer(ruling.reason)
        self.land_the_catch()
        self.months, self.too_large = self.months + 1, self.too_large + sum(f.claimed > share for f in self.fishers)
        self.running = self.stock >= COLLAPSE
        if self.running:
            self.stock = min(CAPACITY, 2 * self.stock)
        if by_llm and not self.finished and self.params.talk:
            self.master.talk(self.fishers, self.prompts("meeting", stock=self.stock), turns=3)
        self.datacollector.collect(self)

    def land_the_catch(self) -> None:
        """If the claims are more than the lake holds, each ton goes to a random fisher who still wants one."""
        for each in self.fishers:
            each.caught = 0
        while self.stock and (wanting := [each for each in self.fishers if each.caught < each.claimed]):
            self.random.choice(wanting).caught += 1
            self.stock -= 1
        catches = ", ".join(f"{each.name} {each.caught}" for each in self.fishers)
        for each in self.fishers:
            each.total += each.caught
            each.tell(self.prompts("catches", month=self.current_step, catches=catches, stock=self.stock))
