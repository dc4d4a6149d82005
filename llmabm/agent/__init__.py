"""``LLMAgent``: a Mesa agent that can put questions to an LLM."""

from llmabm.agent.actions import Action, Refusal
from llmabm.agent.agent import LLMAgent
from llmabm.agent.history import History
from llmabm.agent.methods import OneOf

__all__ = ["Action", "History", "LLMAgent", "OneOf", "Refusal"]
