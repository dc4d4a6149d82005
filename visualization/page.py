"""One page: its controls on the left, and its board on the right."""

import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import solara
from mesa.visualization.solara_viz import UserInputs

from llmabm import InputError
from llmabm.views import Slider
from llmabm.visualization import content
from llmabm.visualization.drawing import vector_files
from llmabm.visualization.frames import Frame
from llmabm.visualization.setups import RunSetup
from llmabm.visualization.simulation import Simulation

LONGEST_QUESTION = 500
BADGES = {"Live": "#00694c", "Recorded": "#0072B2", "Rule-based": "#555555"}
STYLE = """
.dashboard { display: flex; gap: 14px; padding: 8px 12px; }
.dashboard .side { flex: 0 0 270px; max-height: calc(100vh - 68px); overflow: hidden auto; padding-top: 8px; }
.dashboard .side > * { flex: none; }
.opened .board { height: calc(100vh - 200px); }
.dashboard .side .v-messages, .dashboard .status .v-messages { display: none; }
.dashboard .side .v-input__slot { margin-bottom: 0; }
.dashboard .side .v-input__slider .v-label { width: 138px; font-size: 15px; color: #1c1c1c; }
.dashboard .side .v-select { margin-top: 2px; }
.dashboard .side .v-text-field__details { display: none; }
.dashboard .side .v-btn { min-width: 0; padding: 0 11px; }
.dashboard .main { flex: 1; min-width: 0; }
.dashboard .status { min-height: 48px; align-items: center !important; flex-wrap: wrap; gap: 0 14px !important; }
.dashboard .status .v-input { min-width: 160px; }
.dashboard .badge { color: white; border-radius: 14px; padding: 3px 12px; font-weight: 500; overflow-wrap: anywhere; }
.dashboard .headline { font-size: 20px !important; font-weight: 500; }
.dashboard .aside { color: #555; font-size: 13px; overflow-wrap: anywhere; }
.dashboard .command { font: 12px monospace; background: #eee; padding: 6px; overflow-wrap: anywhere; user-select: all; }
"""


@solara.component_vue("board.vue")
def Board(
    panels: list[content.Content],
    agent: content.Content | None = None,
    chosen: int = 0,
    event_choose: Callable[[int], None] | None = None,
    event_ask: Callable[[str], None] | None = None,
) -> None: ...


@solara.component
def Dashboard(setups: Sequence[RunSetup], turn: "threading.Lock | None" = None) -> None:
    by_label = {setup.label: setup for setup in setups}
    label, set_label = solara.use_state(setups[0].label)
    setup = by_label.get(label, setups[0])
    own_turn = solara.use_memo(threading.Lock, [])
    chooser = solara.Select("Agents' replies", value=setup.label, values=list(by_label), on_value=set_label, dense=True)
    solara.Style(STYLE)
    (Run(setup, chooser, turn or own_turn) if setup.study else Report(setup, chooser)).key(setup.label)


@solara.component
def Report(setup: RunSetup, chooser: Any) -> None:
    assert setup.folder
    path = setup.folder.path
    with solara.Div(classes=["dashboard"]):
        with solara.Column(classes=["side"], children=[chooser]):
            solara.Text(setup.note, classes=["aside"])
            _downloads(lambda: content.zipped(path.glob("*.csv")), lambda: content.zipped(path.glob("figures/*.svg")))
            solara.Text(setup.command({}), classes=["command"])
        with solara.Div(classes=["main"]):
            with solara.Row(classes=["status"]):
                _badge(setup, None)
            Board(panels=content.report(setup.folder))


@solara.component
def Run(setup: RunSetup, chooser: Any, turn: threading.Lock) -> None:
    changes, set_changes = solara.use_state(dict[str, Any]())
    resets, set_resets = solara.use_state(0)
    chosen, choose = solara.use_state(0)
    _, set_tick = solara.use_state(0)
    ticks = solara.use_memo(lambda: itertools.count(1), [])
    simulation: Simulation = solara.use_memo(
        lambda: Simulation(setup, changes, lambda: set_tick(next(ticks)), turn), [changes, resets]
    )

    def begin() -> Callable[[], None]:
        simulation.seek(0)
        return simulation.close

    def change(name: str, value: Any) -> None:
        try:
            set_changes(setup.changed(changes, name, value))
        except InputError as error:
            simulation.error = str(error)
            set_tick(next(ticks))

    def ask(question: object) -> None:
        if isinstance(question, str) and question.strip():
            simulation.ask(chosen, question[:LONGEST_QUESTION])

    solara.use_effect(begin, [simulation])
    frame = simulation.frame
    with solara.Div(classes=["dashboard"]):
        with solara.Column(classes=["side"], gap="6px", children=[chooser]):
            _buttons(simulation, lambda: set_resets(resets + 1))
            Controls(setup, changes, change)
            _exports(simulation)
        with solara.Div(classes=["main"]):
            _status(simulation, frame)
            if frame:
                agent = frame.agents.get(chosen)
                Board(
                    panels=[content.panel(part) for part in frame.view.panels],
                    agent=agent and content.inspector(agent, simulation.answers.get(chosen, []), setup.questions),
                    chosen=chosen,
                    event_choose=lambda key: choose(key if isinstance(key, int) else 0),
                    event_ask=ask,
                )


@solara.component
def Controls(setup: RunSetup, changes: dict[str, Any], change: Callable[[str, Any], None]) -> None:
    inputs = {}
    for name, control in setup.controls.items():
        value = changes.get(name, setup.start[name])
        if isinstance(control, Slider):
            kind = "SliderInt" if isinstance(control.step, int) else "SliderFloat"
            limits = {"min": control.low, "max": control.high, "step": control.step}
            inputs[name] = {"type": kind, "label": f"{name} {value:g}", "value": value, **limits}
        else:
            inputs[name] = {
                "type": "Checkbox" if isinstance(value, bool) else "Select",
                "value": value,
                "values": control,
            }
    UserInputs(inputs, on_change=change)


def _buttons(simulation: Simulation, reset: Callable[[], None]) -> None:
    frame, playing = simulation.frame, simulation.under_way
    label = "Pause" if playing else "Resume" if simulation.error and simulation.setup.kind == "Live" else "Play"
    with solara.Row(gap="8px"):
        solara.Button(label, on_click=simulation.pause if playing else simulation.play, color="primary")
        solara.Button("Step", on_click=simulation.step, disabled=playing or bool(frame and frame.is_last))
        solara.Button("Reset", on_click=reset)


def _exports(simulation: Simulation) -> None:
    setup = simulation.setup
    solara.Text(setup.note or "Click an agent to see its prompts.", classes=["aside"])
    if frame := simulation.frame:
        _downloads(simulation.tables, lambda: vector_files((simulation.frame or frame).view))
    solara.Text(setup.command(simulation.changes), classes=["command"])


def _downloads(data: Callable[[], bytes], figures: Callable[[], bytes]) -> None:
    with solara.Row(gap="8px"):
        solara.FileDownload(data, "data.zip", "Data")
        solara.FileDownload(figures, "figures.zip", "Figures")


def _status(simulation: Simulation, frame: Frame | None) -> None:
    with solara.Row(classes=["status"], gap="0"):
        _badge(simulation.setup, frame)
        solara.Text(frame.view.headline if frame else "" if simulation.error else "Starting", classes=["headline"])
        if frame and (last := frame.total_steps or len(simulation.frames) - 1):
            solara.SliderInt("time", frame.step, 0, last, on_value=simulation.seek, thumb_label=False)
        solara.Text(simulation.activity, classes=["aside", "activity"])
    solara.ProgressLinear(bool(simulation.activity))
    if simulation.error:
        solara.Error(simulation.error, classes=["problem"])


def _badge(setup: RunSetup, frame: Frame | None) -> None:
    kind = "Rule-based" if frame and frame.view.rule_based else setup.kind
    words = f"{kind}: no LLM" if kind == "Rule-based" else f"{kind}: {setup.llm_name}"
    solara.Text(words, classes=["badge"], style={"background": BADGES[kind]})
