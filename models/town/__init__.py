"""Generative agents in a small town, after Park et al. (2023), arXiv 2304.03442."""

from llmabm.models.town.files import OWN_FILES
from llmabm.models.town.model import Town

__all__ = ["OWN_FILES", "Town"]
