"""Memory, claims, reflection and planning for any ``LLMAgent``, after Park et al. (2023), arXiv 2304.03442."""

from llmabm.cognition.checking import Comparison
from llmabm.cognition.conversation import Utterance, converse
from llmabm.cognition.memory import Memory, MemoryStream, Retrieval
from llmabm.cognition.mind import PROMPTS, Failure, Mind
from llmabm.cognition.planning import Activity, Planner
from llmabm.cognition.reflection import reflect
from llmabm.cognition.speaking import Told, pass_on, small_talk
from llmabm.llm.local.backend import DEFAULT_CHECKER, DEFAULT_EMBEDDER

__all__ = [
    "DEFAULT_CHECKER",
    "DEFAULT_EMBEDDER",
    "PROMPTS",
    "Activity",
    "Comparison",
    "Failure",
    "Memory",
    "MemoryStream",
    "Mind",
    "Planner",
    "Retrieval",
    "Told",
    "Utterance",
    "converse",
    "pass_on",
    "reflect",
    "small_talk",
]
