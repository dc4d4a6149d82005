"""The examples for self-fine-tuning: an LLM writes questions, and answers them as a partisan."""

from llmabm.models.partisan.selftuning.model import SelfInterview

__all__ = ["SelfInterview"]
