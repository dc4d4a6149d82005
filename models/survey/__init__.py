"""Synthetic surveys checked against real people, after Bisbee et al. (2024), Political Analysis 32(4).

The built-in codebooks are ``anes1996``, ``anes2016`` and ``anes2020`` for the American National Election Study's own
files, and ``gss`` for the General Social Survey, whose later waves lack its weight ``wtssall``.
``help("llmabm.respondents")`` describes a codebook of your own, and ``help("llmabm.fidelity")`` the report's measures.

Every possible answer is scored whole, and ``draws`` answers are drawn from that distribution. Where a server cannot
score them all, each draw is a call of its own. ``answers.jsonl`` has them, and a sweep's ``results.csv`` has each
question's means as ``human_NAME`` and ``synthetic_NAME``.

A claim names its outcome as "QUESTION: MEASURE", such as "clinton: sd_ratio". The measure is ``bias_in_sds``,
``sd_ratio`` or ``overstated_in_sds``. In a sweep, ``where`` must pick one setting.

The presets ``ablation`` and ``paper``, and ``llmabm drift``, have been run only on fakes in tests.
"""

from llmabm.models.survey.agents import StandIn
from llmabm.models.survey.model import Survey

__all__ = ["StandIn", "Survey"]
