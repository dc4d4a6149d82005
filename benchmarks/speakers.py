"""Sixteen agents who each say something, together and one at a time."""

from common import MEDIUM, empty_cache, loaded, table, timed

from llmabm import LLMAgent, LLMModel
from llmabm.llm.local.hardware import has_bfloat16

SPEAKERS, SAMPLE, TOKENS = 16, 4, 64


class Speaker(LLMAgent):
    async def speak(self) -> str:
        prompt = f"Tell the town meeting, in a long speech, what you think of the new library. You are {self.age}."
        return await self.say(prompt, max_tokens=TOKENS, allow_cut=True)

    @property
    def age(self) -> int:
        return 20 + 3 * int(self.unique_id)


def tokens_a_second(dtype: str, speakers: int, how: str) -> float:
    with empty_cache():
        model = LLMModel(llm=loaded(MEDIUM, dtype=dtype), seed=0, temperature=0.7)
        agents = [Speaker(model, persona="You live in a small town.") for _ in range(speakers)]
        seconds, _ = timed(getattr(model, how), agents, "speak")
        return model.session.ledger.spent.completion_tokens / seconds


if __name__ == "__main__":
    rows = []
    for dtype in "float32", *["bfloat16"] * has_bfloat16():
        alone, together = tokens_a_second(dtype, SAMPLE, "take_turns"), tokens_a_second(dtype, SPEAKERS, "think")
        rows.append([dtype, f"{alone:.0f}", f"{together:.0f}", f"{together / alone:.1f}"])
    header = ["", f"One at a time ({SAMPLE} sampled)", "Together", "Ratio"]
    table(f"Tokens written a second by {SPEAKERS} speakers, reading included, {MEDIUM}", header, rows)
