"""Reading a survey that Qualtrics has exported as a .qsf file."""

from llmabm.models.questionnaire.qualtrics.flow import read_qsf

__all__ = ["read_qsf"]
