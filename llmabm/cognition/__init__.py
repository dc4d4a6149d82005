"""Memory, retrieval, reflection and planning for any ``LLMAgent``, after Park et al. (2023), arXiv 2304.03442."""

from llmabm.cognition.conversation import Utterance, converse
from llmabm.cognition.memory import Memory, MemoryStream, Retrieval
from llmabm.cognition.mind import PROMPTS, Failure, Mind
from llmabm.cognition.planning import Activity, Planner
from llmabm.cognition.reflection import reflect
from llmabm.llm.local.backend import DEFAULT_EMBEDDER

__all__ = [
    "DEFAULT_EMBEDDER",
    "PROMPTS",
    "Activity",
    "Failure",
    "Memory",
    "MemoryStream",
    "Mind",
    "Planner",
    "Retrieval",
    "Utterance",
    "converse",
    "reflect",
]
