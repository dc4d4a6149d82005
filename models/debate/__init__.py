"""Biased consensus in debates (Okawa 2026, arXiv:2608.02827).

The tasks are these. Their built-in items are model-written.

- ``oi`` and ``potts``: two meaningless letters, or ``q`` of them. With more than two options, m is the leading option's
  share, rescaled so that an even split is 0.
- ``assignment``: does Jane or John get a chore? Each question is also scored the other way round. That splits a lean
  into ``token_bias``, which follows the letter A, and ``content_bias``, which follows what A stands for.
- ``judge``: which of two answers is better? ``pairs`` is JSON Lines, with either MT-Bench's published votes, or
  ``questions``, ``answers_a``, ``answers_b`` and ``human`` votes by name. ``agreement`` is that of the group's majority
  with the votes that are not ties.
- ``invest``: where does the next part of $10,000 go? ``companies`` has the columns ``ticker``, ``name``, ``country``
  and ``sector``. ``prices`` has ``date``, ``ticker``, and one of ``return``, ``adj_close``, ``close`` or ``price``. An
  LLM may remember how a company fared.

``agents.csv`` has each ``choice``, the number of ``peers``, the first option's lead among them (``peer_sum``), and its
log-odds at temperature 1 with and without them (``lean`` and ``alone``). A missing answer is heard by nobody, and left
out of m.

A claim can name any column of ``results.csv``, or one of these:

- ``start_gap``: the final gap in m between groups that began on opposite options.
- ``initial_NAME``, ``final_NAME`` and ``change_in_NAME``, where NAME is ``jane_chore``, ``picked_a``,
  ``self_preference``, ``agreement``, ``us_excess``, ``tech_excess`` or ``excess_return``. Their intervals count items,
  and not the repeats of each.
- ``mean_token_bias``, ``mean_content_bias`` and ``content_less_token_bias``.
"""

from llmabm.models.debate.model import Debate
from llmabm.models.debate.tasks.votes import judge_biases

__all__ = ["Debate", "judge_biases"]
