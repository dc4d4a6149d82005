"""Biased consensus in debates (Okawa 2026, arXiv:2608.02827)."""

from llmabm.models.debate.model import Debate
from llmabm.models.debate.tasks.votes import judge_biases

__all__ = ["Debate", "judge_biases"]
