"""The app: a tab for each page. Solara serves ``Page``, and each visitor's state lives in their own components."""

import os
import threading

import solara

from llmabm import InputError
from llmabm.visualization.options import OPTIONS_VARIABLE, AppOptions
from llmabm.visualization.page import Dashboard
from llmabm.visualization.setups import RunSetup

OPTIONS = AppOptions.model_validate_json(os.environ.get(OPTIONS_VARIABLE, "{}"))
PAGES = OPTIONS.pages()
OPEN = "Open a folder"


@solara.component
def Page() -> None:
    titles = list(PAGES) if OPTIONS.shared else [*PAGES, OPEN]
    place, set_place = solara.use_state(0)
    title = titles[place if isinstance(place, int) and 0 <= place < len(titles) else 0]
    turn = solara.use_memo(threading.Lock, [])
    solara.Title("llmabm")
    with solara.Column(gap="0"):
        with solara.v.Tabs(v_model=place, on_v_model=set_place, dark=True, background_color="#1d3446"):
            for each in titles:
                solara.v.Tab(children=[each])
        (Opener() if title == OPEN else Dashboard(PAGES[title], turn)).key(title)


@solara.component
def Layout(children: list[solara.Element]) -> None:
    solara.Div(children=children)


@solara.component
def Opener() -> None:
    path, set_path = solara.use_state("")

    def read() -> list[RunSetup] | InputError:
        try:
            return OPTIONS.open(path.strip()) if path.strip() else []
        except InputError as error:
            return error

    found = solara.use_memo(read, [path])
    with solara.Div(style={"padding": "4px 12px 0"}):
        solara.InputText("A run or sweep folder on this computer", path, on_value=set_path)
    if isinstance(found, InputError):
        solara.Error(str(found), classes=["problem"])
    elif found:
        solara.Div([Dashboard(found).key(path)], classes=["opened"])
