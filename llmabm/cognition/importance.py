"""Rating how much a memory matters. It is asked with no persona, so all who see one event share one call."""

from statistics import fmean

from llmabm.agent import LLMAgent
from llmabm.model.thinking import together
from llmabm.prompts import Prompts

_LEAST_SPAN = 1.5


async def rate_importance(agent: LLMAgent, prompts: Prompts, text: str, min_mass: float) -> int:
    """The log-odds that the text is of a big event, placed between those of routine examples and major ones."""

    async def odds_of_news(text: str) -> float | None:
        prefill, high, low = (prompts(f"mind_importance_{name}") for name in ("prefill", "high", "low"))
        scores = await agent.score(
            prompts("mind_importance", text=text),
            [high, low],
            prefill=prefill,
            instruct=False,
            persona=prompts("mind_rater"),
            min_mass=min_mass,
            purpose="importance",
        )
        return scores[high] - scores[low] if scores else None

    routine, major = (prompts(f"mind_{name}_examples").splitlines() for name in ("routine", "major"))
    odds = await together(*map(odds_of_news, [text, *routine, *major]))
    known = [value for value in odds if value is not None]
    if len(known) < len(odds):
        prompt = prompts("mind_rating", text=text)
        return await agent.rate(prompt, 1, 10, persona=prompts("mind_rater"), min_mass=min_mass, purpose="importance")
    low, high = fmean(known[1 : 1 + len(routine)]), fmean(known[1 + len(routine) :])
    # A model that cannot tell the examples apart gives flat ratings, and not noise blown up to full scale.
    return round(1 + 9 * min(1, max(0, (known[0] - low) / max(high - low, _LEAST_SPAN))))
