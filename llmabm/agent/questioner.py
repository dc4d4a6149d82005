"""What an agent and an assistant share: the questions, and a stream of random numbers for their draws."""

import inspect
from typing import Any

from llmabm.agent.decisions import Deciding
from llmabm.agent.history import History
from llmabm.agent.streams import OwnStream
from llmabm.agent.texts import Writing
from llmabm.errors import UsageError
from llmabm.llm.source import Source
from llmabm.model.thinking import must_be_awaited


class Questioner(OwnStream, Deciding, Writing):
    """It has no constructor, since an agent's other bases come after it and need theirs."""

    persona: str
    _source: Source | None
    _recently_told: History | None
    """What it was told since it last answered, if it keeps no history and no mind."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if isinstance(vars(cls).get("history"), History):
            raise UsageError(f"Each {cls.__name__} needs a History of its own. Set `self.history` in __init__.")
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and inspect.iscoroutinefunction(member):
                setattr(cls, name, must_be_awaited("model")(member))


def check_model(model: object, kind: str) -> None:
    if not hasattr(model, "_await_check"):
        raise UsageError(f"An {kind} needs an LLMModel that has already called super().__init__(**kwargs).")
