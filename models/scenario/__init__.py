"""A world of your own, written in TOML and run by a game master.

A file has a ``premise``, ``rounds``, ``resources`` and ``[[players]]``. Above the first line in brackets, it may list
the ``public`` resources, and give a formula ``ends_when``. Its parts have these keys:

- ``[[players]]``: ``name``, ``persona``, a secret ``goal``, and the amount of each resource. ``[population]`` has a
  ``file``, ``n``, a ``goal`` and amounts. ``[[pots]]`` have a ``name`` and amounts.
- ``[[actions]]``: ``name``, ``says``, ``description``, ``options``, ``changes``, ``consent``, and a further ``text``
  for those who see it. ``players`` limits who can take it. It is on offer while ``when`` is true, and refused unless
  ``only_if`` is, which can use its slots. ``seen_by`` is "everyone", "involved" or "player".
- ``[[actions.outcomes]]``: ``name``, ``chance``, ``changes``, ``text`` and ``seen_by``. With no chances, the LLM judges
  how likely each is.
- ``[[scenes]]``: ``kind`` ("action" or "talk"), ``text``, ``when``, and the ``players`` who are there. For action,
  ``acting`` and ``actions`` limit who acts and what is on offer besides giving, which always is. ``secret`` hides each
  intent from those not involved. For talk, there are ``turns`` and ``votes_needed``, which is by default more than
  half.
- ``[[agreements]]``: ``name``, ``says``, ``options`` and ``text``. One that is ``about`` an action has ``kept_if`` and
  ``if_broken``. One with ``changes`` instead is a decision, which is carried out once.
- ``[[events]]``: a ``round`` or a list of them, ``when``, ``text``, ``changes``, and the ``players`` who are told. It
  comes before the scenes, or after them with ``at = "end"``.
- ``[[questions]]``: ``id``, ``text``, and a ``range``, ``options`` or neither.
- ``[parameters]`` and ``[measures]``: names, with their values or formulas.

In ``says``, ``{resource}`` is any of the resources. In a change, ``from`` and ``to`` are a player, a pot, ``player``,
``other``, ``everyone``, or a slot whose options are such names. With ``everyone``, the change is made for each player,
and ``each.coins`` is what that one holds. Changes are made in order, and amounts are rounded down. An event or a fine
that would take more than someone holds takes what there is. Units are not converted, so name the unit in the
description.

A formula may use arithmetic, comparisons, ``and``, ``or``, ``not``, ``A if B else C``, ``min``, ``max``, ``abs`` and
``round``. Its names are the parameters; ``round``, ``rounds`` and ``players``; holdings such as ``Ann.coins``,
``mary_ann.coins`` and ``everyone.coins``; and in an action ``player.coins``, ``other.coins`` and its slots. In
``kept_if``, ``buy.pies`` is the slot ``pies`` of the action ``buy``, or 0 if the player did something else, and
``buy.done`` is whether it took that action. A text can hold the same names in braces.

- ``agents.csv`` has each player's holdings by round, and their answers.
- ``model.csv`` has the measures, each pot's holdings (``stall_coins``), each resource's total (``total_coins``), each
  question's mean or shares, and the share of intents so far that were ``unmatched``.
- ``rulings``, ``conversations``, ``agreements`` and ``events`` are in JSON Lines.

A file may have 300 kB, 200 players, 12 resources, 20 actions and 20 scenes.
"""

from llmabm.models.scenario.model import Scenario

__all__ = ["Scenario"]
