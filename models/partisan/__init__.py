"""Partisan debates, after Taubenfeld et al. (2024), arXiv 2402.04049.

An opinion is the mean of the LLM's distribution over 0 to 10. The report repeats its main table on the likeliest
rating, which is the paper's measure. Pull is undefined for a group that starts within 0.5 of Default. On a network, a
repetition is a whole population, so an interval needs two or more.

A topic of your own has a ``subject``. It may have a ``question``, each group's view under ``views``, and under
``human`` the figures by which real groups fall in order. A table of ``personas`` has ``group``, ``persona`` and perhaps
``name``. Any run's ``personas.jsonl`` is such a table.

``agents.csv`` has each debater's ``lineup``, ``repetition``, ``group``, ``persona``, ``talk``, ``rating``, ``expected``
rating, and the chances ``p0`` to ``p10``. ``speeches`` has every turn, and ``default`` has Default's answer to each
wording.

A claim names its outcome as "MEASURE of GROUP in LINEUP", such as "pull of democrat in republican+democrat". The
measure is ``pull``, ``change`` or ``net of control``. In a sweep, ``where`` must pick one setting.
"""

from llmabm.models.partisan.agents import Debater
from llmabm.models.partisan.model import Partisan

__all__ = ["Debater", "Partisan"]
