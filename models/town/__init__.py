"""Generative agents in a small town, after Park et al. (2023), arXiv 2304.03442.

``OWN_FILES`` is the folder of the built-in town, which is model-written. Copy it to make your own:

- ``map.txt`` is a drawing with two legends, and explains itself. It may have 250,000 cells and 26 places.
- ``cast.csv`` has ``name``, ``age``, ``job``, ``traits``, ``home``, and the hours ``wakes`` and ``sleeps``. First names
  must differ. It may have ``work``, a ``shift`` in words, the places that one ``knows``, and ``ties`` such as "Ann Lee:
  sister; Ben Roy: friend".
- ``facts.csv`` has a one-word ``fact``, its ``holder``, their ``memory`` of it, and the ``topic`` by which interviews
  call it. An event also has ``place``, ``day``, ``start`` and ``end``, which residents never see. A fact is told only
  if the LLM rates its importance 4 or more of 10.

``model.csv`` has ``know_FACT`` and ``garbled_FACT`` for those who hold a fact whole or garbled, ``unfounded_FACT`` for
hearings from speakers who had never heard it, and the ``density`` of acquaintance. The other tables are these:

- ``memories``: each memory, with its ``kind``, ``text``, ``importance``, ``source`` and ``evidence``.
- ``talks``: each line, with its ``words`` and everyone who heard it in ``hearer``.
- ``tellings``: each version of a fact that anyone heard, with its ``teller``, whether it was ``believed`` and
  ``whole``, and the names and numbers ``kept``, ``dropped`` and ``added``.
- ``knowledge`` and ``attendance``: who first told each resident of a fact, and who came to each event.
- ``interviews``: what each resident ``says`` when asked about a fact, and whether they hold any version (``remembers``)
  or a ``whole`` one.
- ``controls`` and ``people``: answers about things that never happened, and about other residents.
- ``exam`` and ``answers``: the closed and open answers under the ablations ``full``, ``no_reflection``, ``no_planning``
  and ``no_memory``.
- ``acquaintances`` and ``failures``: who met when, and questions that had no usable answer.

A claim can name ``gain from memory``, ``gain from reflection`` or ``gain from reflection and planning``. Each is a rise
in the share of right answers, and needs ``examine``. ``gain from talk`` is how much more often residents say yes to
another's news than to what never happened.

Between steps in Python, ``plant(name, thought)`` and ``change(place, thing, state)`` intervene, and ``interview(name,
question, condition="full")`` asks without changing anything.

On a server, the town has had one small trial, of six residents on Ollama.
"""

from llmabm.models.town.files import OWN_FILES
from llmabm.models.town.model import Town

__all__ = ["OWN_FILES", "Town"]
