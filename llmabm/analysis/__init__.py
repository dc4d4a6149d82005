"""From a folder's tables to what its report says. Every model gets this, and the studies get nothing else."""

from llmabm.analysis.arms import arm_effects
from llmabm.analysis.claims import Claim, TestedClaim
from llmabm.analysis.distances import at_size, between_halves, column_means, from_flat_line, mean_distance
from llmabm.analysis.findings import Findings, Plot, by_setting
from llmabm.analysis.group_means import grouped_difference, grouped_mean
from llmabm.analysis.validation import Validation
from llmabm.analysis.verdicts import Verdict, verdict_of, verdict_of_all

__all__ = [
    "Claim",
    "Findings",
    "Plot",
    "TestedClaim",
    "Validation",
    "Verdict",
    "arm_effects",
    "at_size",
    "between_halves",
    "by_setting",
    "column_means",
    "from_flat_line",
    "grouped_difference",
    "grouped_mean",
    "mean_distance",
    "verdict_of",
    "verdict_of_all",
]
