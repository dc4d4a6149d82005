"""Real survey respondents, from a file and a codebook, and the personas that stand for them."""

from llmabm.respondents.codebook import CODEBOOKS, Attribute, Codebook, Question, read_codebook
from llmabm.respondents.codes import sounds_like_no_answer
from llmabm.respondents.personas import PROMPTS, persona
from llmabm.respondents.reading import Respondent, Sample, load_sample

__all__ = [
    "CODEBOOKS",
    "PROMPTS",
    "Attribute",
    "Codebook",
    "Question",
    "Respondent",
    "Sample",
    "load_sample",
    "persona",
    "read_codebook",
    "sounds_like_no_answer",
]
