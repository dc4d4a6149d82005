"""Agent-based models whose agents are LLMs, built on Mesa."""

import pkgutil

# In a checkout, llmabm.models, .batch, .visualization and .cli live beside this folder.
__path__ = pkgutil.extend_path(__path__, __name__)

from llmabm.agent import Action, Assistant, History, LLMAgent, OneOf, Refusal
from llmabm.analysis import Claim, Findings, Plot
from llmabm.errors import (
    BackendError,
    BudgetExceeded,
    InputError,
    LLMABMError,
    LLMWarning,
    MissingAnswer,
    MoveNeeded,
    NotRecorded,
    StoreError,
    TransientError,
    UsageError,
)
from llmabm.llm import Message
from llmabm.model import LLMModel
from llmabm.model.thinking import or_missing, together
from llmabm.parameters import Parameters
from llmabm.results import Results

__version__ = "0.2.0"

__all__ = [
    "Action",
    "Assistant",
    "BackendError",
    "BudgetExceeded",
    "Claim",
    "Findings",
    "History",
    "InputError",
    "LLMABMError",
    "LLMAgent",
    "LLMModel",
    "LLMWarning",
    "Message",
    "MissingAnswer",
    "MoveNeeded",
    "NotRecorded",
    "OneOf",
    "Parameters",
    "Plot",
    "Refusal",
    "Results",
    "StoreError",
    "TransientError",
    "UsageError",
    "or_missing",
    "together",
]
