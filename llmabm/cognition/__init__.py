"""Memory, claims, reflection and planning for any ``LLMAgent``, after Park et al. (2023), arXiv 2304.03442.

Add ``PROMPTS`` to your model's ``prompts_file``, so that a mind's prompts are saved with each run and can be replaced.

When a new claim conflicts with one that an agent holds, the weightier stands. What it knows at first hand weighs most,
then what people say of themselves, and a rumour least. Of two that weigh the same, both are kept, unless one speaker
said both. A line gives one claim, so two facts in one line are believed or doubted together. Two events of one kind can
be taken for rival accounts of one. A plain memory that says "I" cannot contradict a rumour that has the agent's name.

Names and numbers are compared by code, and a name is a word with a capital that does not begin a sentence. So "6" and
"six" differ.
"""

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
