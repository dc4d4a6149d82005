"""What Solara serves. Each visitor gets a ``Page`` of their own."""

import os

import solara

from llmabm.visualization.options import OPTIONS_VARIABLE, AppOptions
from llmabm.visualization.page import Dashboard

SITE = AppOptions.model_validate_json(os.environ.get(OPTIONS_VARIABLE, "{}")).site()
for _setups in SITE.pages.values():  # Trying a model's controls takes seconds, which no visitor should wait for.
    _ = [each.controls for each in _setups]


@solara.component
def Page() -> None:
    Dashboard(SITE)


@solara.component
def Layout(children: list[solara.Element]) -> None:
    solara.Div(children=children)
