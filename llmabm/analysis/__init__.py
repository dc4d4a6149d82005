"""From a folder's tables to what its report says. Every model gets this, and the studies get nothing else."""

from llmabm.analysis.claims import Claim, TestedClaim
from llmabm.analysis.findings import Findings, Plot, by_setting
from llmabm.analysis.verdicts import Verdict, verdict_of, verdict_of_all

__all__ = ["Claim", "Findings", "Plot", "TestedClaim", "Verdict", "by_setting", "verdict_of", "verdict_of_all"]
