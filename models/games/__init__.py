"""Five experiments that people have played, and a scorecard of how like them an LLM plays."""

from llmabm.models.games.agents import Player, Question
from llmabm.models.games.game import Contrast, Game
from llmabm.models.games.model import Games

__all__ = ["Contrast", "Game", "Games", "Player", "Question"]
