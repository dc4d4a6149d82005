"""A finished folder beside a table of observed paths."""

import math
import os
from dataclasses import replace
from pathlib import Path

from llmabm import InputError, Results
from llmabm.analysis.reference_table import read_reference
from llmabm.analysis.validation import Validation, reference_for, validations
from llmabm.batch.experiments.continuing import finished
from llmabm.errors import unknown
from llmabm.results import numeric
from llmabm.tables import column_name


def validate(
    folder: str | os.PathLike[str], against: str | os.PathLike[str], outcome: str, *, hold_last: bool = False
) -> list[Validation]:
    """How far each setting's mean path is from an observed one. This runs no code that the folder names.

    Args:
        folder: A finished run or sweep.
        against: A table with ``step``, the outcome, and perhaps ``run`` and columns that name settings.
        outcome: A model reporter; or an agent reporter, whose mean over the agents is taken at each step.
        hold_last: A run that has ended keeps its last value. Otherwise a mean is over the runs that are still going.

    Returns:
        An ``llmabm.analysis.Validation`` for each setting, with its ``error``, ``ci`` and ``flat``. Read its ``notes``.

    Raises:
        InputError: The folder has not finished, the table is faulty, or nothing in the two can be compared.

    Example::

        for each in validate("runs/epidemic", "observed.csv", "infected"):
            print(each.setting, each.estimate, each.flat)
    """
    results, outcome = _with_outcome((source := finished(folder)).as_results(), outcome)
    if source.manifest.get("forks"):  # Its runs are compared under the settings that they end with.
        changed = {name: value for fork in source.manifest["forks"] for name, value in fork["settings"].items()}
        results = replace(results, parameters=results.parameters | changed)
    reference = reference_for(results, read_reference(Path(against).expanduser(), outcome))
    found = validations(results, reference, outcome, hold_last)
    if all(math.isnan(each.error) for each in found):
        raise InputError(" ".join(dict.fromkeys(note for each in found[:3] for note in each.notes)))
    return found


def _with_outcome(results: Results, outcome: str) -> tuple[Results, str]:
    """The runs with the outcome as a column of their steps, and that column's name."""
    model, agents = results.model, results.agents
    of_model, of_agents = numeric(model, {"run", "step"}), numeric(agents, {"run", "step", "agent"})
    alike = [name for name in (*of_model, *of_agents) if column_name(name) == column_name(outcome)]
    if not alike:
        raise unknown("reporter of numbers", outcome, [*of_model, *of_agents])
    if (name := outcome if outcome in alike else alike[0]) in of_model:
        return results, name
    means = agents[name].astype(float).groupby([agents["run"], agents["step"]]).mean().reset_index()
    model = means.merge(model.drop(columns=name, errors="ignore"), how="left", on=["run", "step"])
    return replace(results, model=model), name
