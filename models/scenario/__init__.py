"""A world of your own, written in TOML and run by a game master."""

from llmabm.models.scenario.model import Scenario

__all__ = ["Scenario"]
