"""A game master: players say what they try in their own words, and code keeps the state."""

from llmabm.game_master.agreements import Agreement
from llmabm.game_master.declaring import action, rule
from llmabm.game_master.master import GameMaster
from llmabm.game_master.rulings import Ruling
from llmabm.game_master.talking import Typed

__all__ = ["Agreement", "GameMaster", "Ruling", "Typed", "action", "rule"]
