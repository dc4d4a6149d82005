"""Real survey respondents, from a file and a codebook, and the personas that stand for them.

A codebook is a TOML file. At its top it may have ``who``, ``year``, and the names of the ``id`` and ``weight`` columns
and of the attribute for ``groups``. Each of its ``[attributes.NAME]`` and ``[questions.NAME]`` names a ``column``.

- An attribute has a ``range`` if it is a number, or ``values`` for its codes. With neither, it is the cell's words or
  label. ``says`` is its sentence in the persona, ``kind`` is "demographic", "political" or "always", and ``ordered``
  makes it one number in regressions. Usual names such as ``age``, ``gender`` and ``party`` need no ``says`` or
  ``kind``.
- A question has a ``text`` with ``options`` or a ``range``, or names the group of a ``thermometer`` from 0 to 100.
  ``ordered`` makes its options a scale.

A blank, a code in ``missing``, a number outside ``range``, a code that is not listed, and otherwise a negative code are
no answer. Where a code could be either, as 98 "DK" on a thermometer, the run stops until you list it in ``missing`` or
``valid``. Two cases look exactly like answers, so check for them: an unusual label for no answer that is numbered next
in line, and a code with no label inside your range, such as an age of 99.
"""

from llmabm.respondents.codebook import CODEBOOKS, Attribute, Codebook, Question, read_codebook
from llmabm.respondents.codes import sounds_like_no_answer
from llmabm.respondents.personas import PROMPTS, persona
from llmabm.respondents.reading import Respondent, Sample, load_sample

__all__ = [
    "CODEBOOKS",
    "PROMPTS",
    "Attribute",
    "Codebook",
    "Question",
    "Respondent",
    "Sample",
    "load_sample",
    "persona",
    "read_codebook",
    "sounds_like_no_answer",
]
