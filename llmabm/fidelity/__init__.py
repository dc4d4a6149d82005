"""How well synthetic answers stand in for people's, after Bisbee et al. (2024). No LLM is asked here."""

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
