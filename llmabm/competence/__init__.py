"""What an LLM can do: generated probes of the skills that simulations lean on, scored against chance."""

from llmabm.competence.known import shipped_scores
from llmabm.competence.measure import measure_competence
from llmabm.competence.probes import SKILLS
from llmabm.competence.scores import SkillScore

__all__ = ["SKILLS", "SkillScore", "measure_competence", "shipped_scores"]
