"""Steps between a text and its readers that are meant to lessen bias, after Sukiennik et al., arXiv 2508.08837."""

from llmabm.interventions.editor import PROMPTS, Editor, Intervention
from llmabm.interventions.swap import Pair, Swap

__all__ = ["PROMPTS", "Editor", "Intervention", "Pair", "Swap"]
