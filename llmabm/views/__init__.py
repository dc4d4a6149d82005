"""What the app shows of a model. It is all plain data, so a model needs no Solara to describe its page.

To change a page, return a subclass of ``Viewer`` from your model's class method ``viewer``. Each study's ``viewer.py``
is an example. The browser draws a ``Scene`` or a ``line_chart`` from its numbers, since matplotlib would take longer
than a whole step.

The viewer's ``lesson_file`` holds the page's words. It may have a ``title``, a ``question``, ``looking_at``, ``paper``,
the settings at the ``start``, ``seconds_per_step``, and the settings to offer ``without_llm``. ``[controls]`` gives
each parameter a ``label``, ``help`` and words for its ``values``. Each of its ``[[experiments]]`` has a ``title`` and
what to ``watch``. It may ``set`` controls, ``compare`` with other values, ``fork`` at a step, jump to a ``step``,
``show`` a variant of the view, or name a recording as its ``source``.

To give a person a seat, keep their answers in a parameter that is a list, and raise ``llmabm.MoveNeeded`` when it runs
out. The page asks, adds the answer, and runs the step again.

Mesa's ``SolaraViz`` keeps only its ``model_params`` on a reset, so put "llm" and "seed" there too.
"""

from llmabm.views.charts import Curve, chart_grid, line_chart
from llmabm.views.panels import Chart, Dot, Line, Panel, Scene, Transcript, View
from llmabm.views.scenes import network_scene, spread_out
from llmabm.views.viewer import Control, Slider, TextBox, Viewer, names_of, reported

__all__ = [
    "Chart",
    "Control",
    "Curve",
    "Dot",
    "Line",
    "Panel",
    "Scene",
    "Slider",
    "TextBox",
    "Transcript",
    "View",
    "Viewer",
    "chart_grid",
    "line_chart",
    "names_of",
    "network_scene",
    "reported",
    "spread_out",
]
