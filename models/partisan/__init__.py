"""Partisan debates, after Taubenfeld et al. (2024), arXiv 2402.04049."""

from llmabm.models.partisan.agents import Debater
from llmabm.models.partisan.model import Partisan

__all__ = ["Debater", "Partisan"]
