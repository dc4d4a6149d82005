"""People decide each day whether to stay home in an epidemic, after Williams et al. (2023). See docs/epidemic.md."""

from typing import Any, Literal

import mesa

from llmabm import Claim, LLMAgent, LLMModel, Parameters

PERSONAS = ("student", "trader", "clerk", "artist", "manager", "mechanic")
SYMPTOMS = {3: "cough", 4: "fever", 5: "fever", 6: "cough"}  # By the day of illness, which lasts six.
LOWERS: dict[str, Any] = {"factor": "feedback", "expect": "lower", "needs": ["persona"]}
BY_SYMPTOMS: dict[str, Any] = LOWERS | {"level": "own_health", "control": "none"}
BY_NEWS: dict[str, Any] = LOWERS | {"level": "own_health_and_news", "control": "own_health"}


class Citizen(LLMAgent):
    model: "Epidemic"
    health, day_of_illness, at_home = "susceptible", 0, False

    def __init__(self, model: "Epidemic", kind: str) -> None:
        super().__init__(model, persona=model.prompts(kind))
        self.kind = kind

    async def decide(self, percent_fell_ill: int) -> None:
        say, feedback = self.model.prompts, self.model.params.feedback
        symptoms = "" if feedback == "none" else say(SYMPTOMS.get(self.day_of_illness, "well"))
        news = say("news", percent=percent_fell_ill) if feedback == "own_health_and_news" else ""
        prompt = " ".join(filter(None, [say("morning"), symptoms, news, say("question")]))
        choice = await self.choose(prompt, ["go to work", "stay home"], prefill="I will", balance=True)
        self.at_home = choice == "stay home"

    def pass_the_night(self, has_caught_it: bool) -> None:
        if self.health == "infected" or (has_caught_it and self.health == "susceptible"):
            self.day_of_illness += 1
            self.health = "infected" if self.day_of_illness <= 6 else "recovered"


class Epidemic(LLMModel):
    class Params(Parameters):
        feedback: Literal["none", "own_health", "own_health_and_news"] = "own_health_and_news"
        n: int = 100
        steps: int = 40
        contagion: float = 0.19  # The paper's code tries its chance of 0.1 from both sides of a meeting.

    default_llm = "hf:ibm-granite/granite-3.3-2b-instruct"
    prompts_file, reference_data = "epidemic.toml", "epidemic.csv"
    claims = (
        Claim(says="People who notice their symptoms lower the peak", outcome="peak", matters=4, **BY_SYMPTOMS),
        Claim(says="News of cases flattens the curve", outcome="peak", matters=10, **BY_NEWS),
        Claim(says="With news, fewer ever fall ill", outcome="ever_infected", matters=10, **BY_NEWS),
    )

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.citizens = [Citizen(self, PERSONAS[i % len(PERSONAS)]) for i in range(self.params.n)]
        self.peak = 0
        counts = {name: name for name in ("infected", "at_home", "peak", "ever_infected")}
        self.datacollector = mesa.DataCollector(counts, {"kind": "kind", "health": "health", "at_home": "at_home"})
        self.end_the_day(caught=set(self.random.sample(self.citizens, 2)))

    def step(self) -> None:
        new_cases = sum(each.day_of_illness == 4 for each in self.citizens)  # A case is reported when fever sets in.
        self.think(self.citizens, "decide", round(100 * new_cases / self.params.n))
        out = [each for each in self.citizens if not each.at_home]
        caught: set[Citizen] = set()
        for _ in range(5):  # Those who go out meet in pairs, five times a day.
            self.random.shuffle(out)
            for pair in zip(out[::2], out[1::2], strict=False):
                if any(each.health == "infected" for each in pair) and self.random.random() < self.params.contagion:
                    caught.update(pair)
        self.end_the_day(caught)

    def end_the_day(self, caught: set[Citizen]) -> None:
        for each in self.citizens:
            each.pass_the_night(each in caught)
        health = [each.health for each in self.citizens]
        self.infected, self.ever_infected = health.count("infected"), len(health) - health.count("susceptible")
        self.at_home, self.peak = sum(each.at_home for each in self.citizens), max(self.peak, self.infected)
        self.datacollector.collect(self)
