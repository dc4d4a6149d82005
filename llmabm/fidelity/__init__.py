"""How well synthetic answers stand in for people's, after Bisbee et al. (2024). No LLM is asked here.

- Means are of each respondent's whole distribution. Spread is that of one draw for each respondent, since a mean of
  many would vary too little. So the spread of expected values that were made elsewhere is not judged.
- The distance is the earth mover's, beside what swapping each pair at random gives.
- Polarisation is the gap between the two groups that lie furthest apart among people. Where groups hardly differ, that
  choice leans to "understated".
- Coefficients come from regressing each source on the attributes. Their difference is tested in one stacked regression,
  clustered by respondent, with Bonferroni's correction for the verdict.

All are weighted, and intervals are by the jackknife or HC3.
"""

from llmabm.fidelity.comparison import compare
from llmabm.fidelity.measures import Item, drift, sample_size, weighted_mean
from llmabm.fidelity.plots import distributions
from llmabm.fidelity.remedy import Remedy, prediction_powered
from llmabm.fidelity.report import assess, estimates

__all__ = [
    "Item",
    "Remedy",
    "assess",
    "compare",
    "distributions",
    "drift",
    "estimates",
    "prediction_powered",
    "sample_size",
    "weighted_mean",
]
