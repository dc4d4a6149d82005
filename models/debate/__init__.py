"""Biased consensus in debates (Okawa 2026, arXiv:2608.02827)."""

from llmabm.models.debate.model import Debate

__all__ = ["Debate"]
