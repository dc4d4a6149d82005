"""Asking an LLM without being an agent."""

from llmabm.agent.questioner import Questioner, check_model
from llmabm.llm.protocol import Backend
from llmabm.model import LLMModel
from llmabm.model.agent_ids import next_agent_id


class Assistant(Questioner):
    """Asks the LLM on a model's behalf, as an editor, a judge, a coder or a game master does.

    It has an agent's ``choose``, ``rate``, ``score``, ``say``, ``fill``, ``embed`` and ``draw``, and its calls are
    batched, stored and replayed as an agent's are. It is never in ``model.agents`` or in the agents' table.

    Args:
        model: The model whose session and prompts it uses.
        persona: The system message of each of its prompts.
        temperature: Its noise. The model's does not apply, so a sweep over temperature leaves a judge as it is.
        top_p: Its draws keep the likeliest answers up to this mass.
        llm: A spec or a back end. By default, the model's.

    Attributes:
        unique_id: Its number in the call log. It is the next of the agents' numbers, so that no agent has the same.

    Example::

        judge = Assistant(self, persona="You judge a school debate.")
        marks = self.think_together(judge.rate(f"How clear is this?\\n{text}", 1, 5) for text in speeches)
    """

    def __init__(
        self,
        model: LLMModel,
        *,
        persona: str = "",
        temperature: float = 0,
        top_p: float = 1,
        llm: str | Backend | None = None,
    ) -> None:
        check_model(model, "Assistant")
        self.model, self.unique_id = model, next_agent_id(model)
        self.persona, self.temperature, self.top_p = persona, temperature, top_p
        self._source = None if llm is None else model.session.source(llm)
        self._recently_told = self._draws_ahead = None
