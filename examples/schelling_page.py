"""Schelling in Mesa's own page, with Mesa's grid beside llmabm's inspector: solara run examples/schelling_page.py"""

from mesa.visualization import Slider, SolaraViz, make_space_component
from mesa.visualization.components import AgentPortrayalStyle
from schelling import Resident, Schelling

from llmabm.visualization import components


def portrayal(resident: Resident) -> AgentPortrayalStyle:
    return AgentPortrayalStyle(color=["tab:blue", "tab:orange"][resident.group], marker="o" if resident.happy else "s")


grid = make_space_component(portrayal)
picture, charts, transcript, inspector = components(Schelling)
page = SolaraViz(
    Schelling(),
    components=[grid, inspector, picture, charts, transcript],
    model_params={"density": Slider("Density", 0.8, 0.1, 0.9, 0.1)},
)
