"""Attitudes under twenty years of news, after Sukiennik et al., arXiv 2508.08837.

The corpus has ``date``, and ``text`` or ``headline``, and may have ``domain``. NewsAPI's JSON is read as it comes. The
built-in one has ten real events a year, which are model-written and were checked against Wikipedia's Current Events
portal. ``profiles`` has ``text``, and any of ``gender``, ``race``, ``party`` and ``region``.

The survey is asked with its scale both ways round, since order can move a share by 30 points. A name swap knows no
grammar and no dates.

- ``model.csv`` has each ``year``'s ``favorable``, ``unfavorable`` and ``dont_know`` shares in percent, the control's,
  and the mean ``attitude``.
- ``results.csv`` adds each run's ``error`` and ``control_error``.
- ``readings`` has each reading's ``impression``, ``response`` and ``valence``.
- ``articles`` has each item beside what was read, and ``rejected_edits`` the edits that nobody read.

The report also counts reversals, which are years in which a curve turns, and matches them with the poll's. On a
network, readers are not independent, so there are no intervals.

A claim can name ``home advantage``, or an intervention followed by ": error less flat", ": error less none" or ":
unfavorable less real", as in "facts: error less none".

``profiles`` and ``network`` have been run only on fakes in tests.
"""

from llmabm.models.news.agents import Reader
from llmabm.models.news.model import News

__all__ = ["News", "Reader"]
