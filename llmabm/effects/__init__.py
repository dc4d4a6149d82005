"""The effect of a condition on an outcome, with its interval. The unit is the run, or a group of rows."""

from llmabm.effects.clusters import grouping_column
from llmabm.effects.contrasts import contrasts, corrected, interactions
from llmabm.effects.inference import Effect
from llmabm.effects.plots import forest_plot

__all__ = ["Effect", "contrasts", "corrected", "forest_plot", "grouping_column", "interactions"]
