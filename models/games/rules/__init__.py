"""The five games. Each has its wording in the TOML file of the same name."""

from llmabm.models.games.rules.crowd import Crowd
from llmabm.models.games.rules.dictator import Dictator
from llmabm.models.games.rules.naming import Naming
from llmabm.models.games.rules.public_goods import PublicGoods
from llmabm.models.games.rules.ultimatum import Ultimatum

GAMES = (PublicGoods, Dictator, Ultimatum, Crowd, Naming)

__all__ = ["GAMES", "Crowd", "Dictator", "Naming", "PublicGoods", "Ultimatum"]
