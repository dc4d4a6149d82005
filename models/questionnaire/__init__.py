"""A questionnaire of your own, in TOML or from Qualtrics, put to a population of LLM respondents."""

from llmabm.models.questionnaire.model import Questionnaire

__all__ = ["Questionnaire"]
