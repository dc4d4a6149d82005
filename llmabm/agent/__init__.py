"""``LLMAgent``: a Mesa agent that can put questions to an LLM; and ``Assistant``, which asks and is no agent."""

from llmabm.agent.actions import Action, Refusal
from llmabm.agent.agent import LLMAgent
from llmabm.agent.assistant import Assistant
from llmabm.agent.history import History
from llmabm.agent.methods import OneOf

__all__ = ["Action", "Assistant", "History", "LLMAgent", "OneOf", "Refusal"]
