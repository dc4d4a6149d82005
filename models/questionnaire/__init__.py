"""A questionnaire of your own, in TOML or from Qualtrics, put to a population of LLM respondents.

A TOML file may begin with ``arms``, ``within`` and ``random_order``. Each of its ``[[questions]]`` has an ``id``, a
``text``, and any of these keys:

- ``options`` are the answers on offer. With ``ordered = true`` they are a scale, and ``off_scale`` lists those that are
  left out of its mean.
- ``range`` is a scale of whole numbers, whose ``ends`` may have labels. With neither, the answer is open.
- ``kind`` is ``info``, ``multiple``, ``ranking`` or ``number``. For ``multiple``, ``exclusive`` lists options that go
  with no other, and ``range`` is how many to tick.
- ``rows`` makes a matrix, and ``shuffle_rows`` shuffles it.
- ``show_if`` names earlier questions, attributes or ``arm``, each with the values for which the question is shown.

An outcome is a scale's or a number's value, as ``safe``; an option's share, as ``mode=car``; or an option's rank, as
``needs=rank of price``. An answer that cannot be read is blank, and if a later question depends on it, that respondent
stops there. A sweep reports the first run of each setting, since its other runs have the same people.

- ``responses.csv`` has a row for each respondent: ``id``, the attributes, ``arm``, and each answer in the option's own
  words. Ticks and ranks also have a column for each option, such as ``used__1``.
- ``answers.jsonl`` has a row for each answer, with its ``position`` and its ``chances``.
- ``outcomes.jsonl`` has a row for each respondent and outcome, with the expected ``value`` and the one ``drawn``.
"""

from llmabm.models.questionnaire.model import Questionnaire

__all__ = ["Questionnaire"]
