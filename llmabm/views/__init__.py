"""What the app shows of a model. It is all plain data, so a model needs no Solara to describe its page."""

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
