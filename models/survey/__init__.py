"""Synthetic surveys checked against real people, after Bisbee et al. (2024), Political Analysis 32(4)."""

from llmabm.models.survey.agents import StandIn
from llmabm.models.survey.model import Survey

__all__ = ["StandIn", "Survey"]
