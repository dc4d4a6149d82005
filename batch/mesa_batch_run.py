"""The debate under Mesa's own batch runner: ``python -m llmabm.batch.mesa_batch_run [PROCESSES]``.

It gives the numbers of this command, which also keeps a folder and writes a report::

    llmabm sweep debate --set n=7 --vary conformity=0.5,1 --vary temperature=0.2,1.5 \\
        --vary heterogeneity=0,0.5 --vary seed=1,2,3
"""

import sys
from typing import Any

import mesa
import pandas as pd

from llmabm.models.debate import Debate

GRID = {"conformity": [0.5, 1.0], "temperature": [0.2, 1.5], "heterogeneity": [0.0, 0.5], "seed": [1, 2, 3]}


def final_states(processes: int = 1, **fixed: Any) -> pd.DataFrame:
    """A row a run, with its final m."""
    rows = mesa.batch_run(Debate, {"n": 7, **GRID, **fixed}, number_processes=processes)
    # batch_run gives a row for each agent, with the model's reporters repeated in each.
    runs = pd.DataFrame(rows).drop_duplicates("RunId")
    return runs.sort_values("RunId")[[*GRID, "m"]].reset_index(drop=True)


if __name__ == "__main__":
    print(final_states(int(sys.argv[1]) if len(sys.argv) > 1 else 1).to_string(index=False))
