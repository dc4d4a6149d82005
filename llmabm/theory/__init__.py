"""The Ising model of a debate (Okawa 2026, arXiv:2608.02827), and a rule for opinions on a scale. They need no LLM.

An agent whose peers' last spins sum to S takes the spin +1 with log-odds (2 lambda S + gamma) / T.
The functions here call lambda ``conformity`` and gamma ``bias``.

``exact_chain``, ``lock_in_chance`` and ``simulate`` also take a ``ResponseTable`` as ``table``, and then describe a
real LLM. ``llmabm.models.debate.exact.table_of`` gives one from the agents' table of ``llmabm run phase``.

A group is locked in when the size of its mean spin ends at 0.8 or more, on the side that it held a round before. The
second condition matters because under negative conformity a group can flip as one in every round. This definition, the
Potts form and the fitting methods are llmabm's own. The Potts and n-vector models have a mean field only.

The tests hold these functions to Okawa's worked example, Onsager's square lattice, the three-state Potts thresholds,
and an enumeration of small groups.
"""

from llmabm.theory.chain import exact_chain, independent_counts, lock_in_chance, locked_in
from llmabm.theory.fitting import Fit, GoodnessOfFit, fit_choices, fit_scores, goodness_of_fit
from llmabm.theory.forecast import Forecast, forecast_lock_in
from llmabm.theory.group import Group
from llmabm.theory.meanfield import FixedPoint, critical_temperature, fixed_points, mean_field, vector_mean_field
from llmabm.theory.montecarlo import simulate
from llmabm.theory.opinions import OpinionWeights, fit_opinions, simulate_opinions
from llmabm.theory.potts import potts_mean_field, potts_thresholds
from llmabm.theory.response import chance_up
from llmabm.theory.summaries import fit_counts, fit_traces
from llmabm.theory.table import ResponseTable, peer_lists

__all__ = [
    "Fit",
    "FixedPoint",
    "Forecast",
    "GoodnessOfFit",
    "Group",
    "OpinionWeights",
    "ResponseTable",
    "chance_up",
    "critical_temperature",
    "exact_chain",
    "fit_choices",
    "fit_counts",
    "fit_opinions",
    "fit_scores",
    "fit_traces",
    "fixed_points",
    "forecast_lock_in",
    "goodness_of_fit",
    "independent_counts",
    "lock_in_chance",
    "locked_in",
    "mean_field",
    "peer_lists",
    "potts_mean_field",
    "potts_thresholds",
    "simulate",
    "simulate_opinions",
    "vector_mean_field",
]
