"""``LLMModel``, and the parts that only it uses."""

from llmabm.model.model import LLMModel

__all__ = ["LLMModel"]
