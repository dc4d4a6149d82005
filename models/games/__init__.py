"""Five experiments that people have played, and a scorecard of how like them an LLM plays.

The games have these treatments and rules, and these rule-based players under ``agents=rule``:

- ``public_goods`` (``no_punishment``, ``punishment``): each of four keeps 20 less their contribution, and gains 0.4 of
  the group's sum. A point of punishment costs 1 and takes 3. The rule is conditional cooperation.
- ``dictator`` and ``ultimatum``: the rule is Fehr and Schmidt's (1999) inequity-averse types.
- ``crowd`` (``even``, ``star``, ``alone``): players revise twice on hearing their neighbours' mean. The rule is
  DeGroot's averaging, with people's median weight of 0.37.
- ``naming`` (``mixed``, ``sparse``, ``small_minority``, ``large_minority``): 24 players pair up for 25 rounds. A
  minority is rule-based, and committed to another name. The rule is the minimal naming game.

The distance is the earth mover's, on decisions rounded to 5 points. Its limit scales the distance between random halves
of the human groups to your number of groups, and is at least 5. The verdict is "cannot tell" if random play is within
the limit too. An effect holds if its whole interval has the sign of people's, but fails if it rules out the smallest
that their interval allows. A claim can name a distance or an effect as its outcome, such as "dictator, plain: gift".

``agents.csv`` has each player's ``group``, decisions and ``payoff`` by round, and ``comprehension`` the marks on the
rules. A decision with no usable reply stops the run.

A table of your own ``people`` has a row for each person and round. The folder keeps only its summary. It may have
``treatment`` and ``session``, and needs these columns:

- ``public_goods``: ``group``, ``person``, ``round`` and ``contribution``.
- ``dictator``: ``gift``. ``ultimatum``: ``offer`` and ``least_accepted``.
- ``crowd``: ``group``, ``person``, ``round``, ``estimate``, and the neighbours' mean as ``heard``.
- ``naming``: ``group``, ``person``, ``round`` and ``matched``, and perhaps ``converted``. Leave out committed players.

If groups were drawn anew in each round, give the pool that they came from as ``group``. If your software filled in
answers after a timeout, mark those rows with 1 in a column ``timeout``, or they will count as people's. From z-Tree's
export, delete the practice periods, and tell treatments apart by a variable ``Treatment``.

People's figures ship as summaries. They are from Dryad doi:10.5061/dryad.87301, yutxie/ChatGPT-Behavioral and
joshua-a-becker/emergent-network-structure. For the naming game there are only published ranges.
"""

from llmabm.models.games.agents import Player, Question
from llmabm.models.games.game import Contrast, Game
from llmabm.models.games.model import Games

__all__ = ["Contrast", "Game", "Games", "Player", "Question"]
