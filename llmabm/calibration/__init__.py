"""Polling an LLM as groups of people, and calibrating it on their answers.

A table of counts has ``text``, ``option`` and ``count``. It may have ``attribute`` and ``group``, a ``persona`` in your
own words, a short name as ``question``, and the ``wave`` or ``topic`` whose questions are held out together. A question
that lists an option twice, or has one that none of 100 or more people gave, may be a faulty export, so nothing is
fitted on it.

Respondents' own rows have each question as a column's header, or the columns ``respondent``, ``text`` and ``answer``,
or a codebook. Groups of under 30 are left out. Without a codebook or value labels, options are put in alphabetical
order.

- The correction divides the scores by a temperature, and adds an amount to the first, second and last option.
- The layer puts the question again with a letter for each option. Ridge regressions on the LLM's hidden states then
  give each option's appeal to everyone and to each group.
- LoRA trains on the same lettered question against people's shares, as SubPOP does (Suh et al. 2025, arXiv 2502.16761).
  On an LLM as small as SmolLM2-135M, it is no better than the baselines.

The layer and LoRA serve questions with 2 to 12 options in words, and all others get the correction. In fitting, one
question in three has its options reversed.

To share a calibration, send ``calibration.json`` with any ``probes.npy`` or ``adapter/``. They hold no counts and no
questions. This is format 1, which every later llmabm opens. A calibration works only on the LLM and dtype that it was
fitted on.
"""

from llmabm.calibration.calibrating import Calibration, calibrate
from llmabm.calibration.comparison import Comparison
from llmabm.calibration.polling import Poll, poll

__all__ = ["Calibration", "Comparison", "Poll", "calibrate", "poll"]
