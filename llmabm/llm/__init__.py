"""Asking an LLM: requests and replies, back ends, and the session that stores and caps every call.

A decision is drawn from softmax(score / temperature), cut to top-p. For options of one token, that equals sampling the
LLM and drawing again whenever the reply is no option. For longer options, the temperature applies to the whole option,
and not to each token. A sampled reply must open with an option, and is invalid if it then hedges or names another.

In a back end of your own:

- Raise ``TransientError`` to ask for a retry. Set ``concurrency`` and ``batch_size`` to be called from threads.
- Set ``fixed = True``, and return the LLM's revision from ``identity()``, to share replies between folders.
- Each ``--llm-option`` is a keyword argument. A key among them is not recorded, but keep it out of ``name`` and
  ``identity()``.
- After you edit the class, llmabm puts the stored questions to it again before it adds to a folder, and stops if a
  reply differs. If it samples, and your edit changes no reply, set ``check_edits = False``.

A package adds a prefix under the entry point ``llmabm.providers``, with a ``Provider`` or a class that takes the LLM's
name and its options.
"""

from llmabm.llm.budget import Budget
from llmabm.llm.local.backend import LocalLLM
from llmabm.llm.protocol import (
    Backend,
    Embedding,
    EmbedRequest,
    EntailRequest,
    Message,
    ScoreRequest,
    Scores,
    Text,
    TextRequest,
)
from llmabm.llm.server.backend import ServerLLM
from llmabm.llm.server.providers import Provider
from llmabm.llm.session import Session
from llmabm.llm.spec import from_spec

__all__ = [
    "Backend",
    "Budget",
    "EmbedRequest",
    "Embedding",
    "EntailRequest",
    "LocalLLM",
    "Message",
    "Provider",
    "ScoreRequest",
    "Scores",
    "ServerLLM",
    "Session",
    "Text",
    "TextRequest",
    "from_spec",
]
