"""Studies that score each list of peers once, and compute a debate's outcomes in place of running it."""

from llmabm.models.debate.exact.audit import Audit
from llmabm.models.debate.exact.phase import PhaseDiagram
from llmabm.models.debate.exact.scoring import table_of

__all__ = ["Audit", "PhaseDiagram", "table_of"]
