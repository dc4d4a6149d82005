"""The effect of a condition on an outcome, with its interval. The unit is the run, or a group of rows.

The test depends on the data:

- Numbers get the paired t test, or Welch's if they are not paired.
- One yes or no for each unit gets McNemar's exact test with Fay and Lumbard's interval, or if not paired, Fisher's with
  the melded interval of Fay, Proschan and Brittain. Any outcome with just two values counts as yes or no.
- Runs that all agree show which way an effect goes, but not how far off the next might be, so they get no interval.
  They get the sign test, which needs six pairs to reach 0.05, or the permutation test, which needs four units a side.

A t interval is widened in two cases where it is known to be too narrow, and ``method`` then says so. One is a small
condition whose units happen to vary less than the others'. The other is 6 to 12 pairs with ties, where an exact test
finds no effect.

A table's other columns are not adjusted for. If one condition has more of the large groups, name the size as a second
factor, or its effect is taken for the condition's.
"""

from llmabm.effects.clusters import grouping_column
from llmabm.effects.contrasts import contrasts, corrected, interactions
from llmabm.effects.inference import Effect
from llmabm.effects.plots import forest_plot

__all__ = ["Effect", "contrasts", "corrected", "forest_plot", "grouping_column", "interactions"]
