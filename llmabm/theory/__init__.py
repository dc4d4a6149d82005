"""The Ising model of a debate (Okawa 2026, arXiv:2608.02827). It needs no LLM.

An agent whose peers' last spins sum to S takes the spin +1 with log-odds (2 lambda S + gamma) / T.
The functions here call lambda ``conformity`` and gamma ``bias``.
"""

from llmabm.theory.chain import exact_chain
from llmabm.theory.fitting import Fit, fit_choices, fit_scores
from llmabm.theory.meanfield import FixedPoint, critical_temperature, fixed_points, mean_field
from llmabm.theory.montecarlo import simulate
from llmabm.theory.response import chance_up

__all__ = [
    "Fit",
    "FixedPoint",
    "chance_up",
    "critical_temperature",
    "exact_chain",
    "fit_choices",
    "fit_scores",
    "fixed_points",
    "mean_field",
    "simulate",
]
