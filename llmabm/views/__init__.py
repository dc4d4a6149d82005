"""What the app shows of a model. It is all plain data, so a model needs no Solara to describe its page."""

from llmabm.views.panels import Chart, Dot, Line, Panel, Scene, Transcript, View
from llmabm.views.viewer import Control, Slider, Viewer, network_scene, reported

__all__ = [
    "Chart",
    "Control",
    "Dot",
    "Line",
    "Panel",
    "Scene",
    "Slider",
    "Transcript",
    "View",
    "Viewer",
    "network_scene",
    "reported",
]
