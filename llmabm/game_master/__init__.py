"""A game master: players say what they try in their own words, and code keeps the state.

An intent counts as an action if the probability of that action, times the probability that the player does it and does
not only talk of it, is above 0.75. A round takes at most eight calls for each player. A number below zero is refused
unless the argument's bounds allow it.

A line of talk is a proposal only if it states the rule's number. The table ``agreements`` has each ``event``:
``proposed``; ``voted for``, ``voted against`` or ``no vote``; ``agreed``, ``rejected``, ``outvoted`` or ``undecided``;
``kept``, ``broke`` or ``not judged``; or ``unread``. A player whose intent is missing or unclear is not judged, since
the fault may be the LLM's.
"""

from llmabm.game_master.agreements import Agreement
from llmabm.game_master.declaring import action, rule
from llmabm.game_master.master import GameMaster
from llmabm.game_master.rulings import Ruling
from llmabm.game_master.talking import Typed

__all__ = ["Agreement", "GameMaster", "Ruling", "Typed", "action", "rule"]
