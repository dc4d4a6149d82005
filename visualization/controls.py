"""From the texts in an address to a model's settings. A browser may send anything, and only a control's values pass."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from llmabm.views import Control, Slider, TextBox
from llmabm.visualization.address import as_text
from llmabm.visualization.setups import RunSetup


class Settled(NamedTuple):
    """``changes`` are to the setup's settings. ``shown`` is each control's value, and ``refused`` had a wrong one."""

    changes: dict[str, Any]
    controls: dict[str, Control]
    shown: dict[str, Any]
    refused: list[str]


def settle(setup: RunSetup, texts: Mapping[str, str]) -> Settled:
    """A value whose control is not on offer waits unused, for another recording or another setting."""
    if setup.folder or not setup.study:
        return Settled({}, {}, {}, [])
    chosen: dict[str, Any] = {}
    for _ in range(3):  # One control can bring up another, and that a third.
        controls = offered(setup, chosen)
        usable = {
            name: each for name, each in controls.items() if setup.kind == "Live" or not isinstance(each, TextBox)
        }
        read = {name: _value(usable[name], text) for name, text in texts.items() if name in usable}
        chosen = {name: value for name, value in read.items() if value is not None}
    refused = [name for name in read if name not in chosen and texts[name].strip()]
    for name in [name for name, value in chosen.items() if value is True]:
        instead = setup.instead.get(name, {})
        chosen |= {key: value for key, value in instead.items() if chosen.get(key) in (None, setup.start[key])}
    changes = chosen | setup.study.model.viewer().implied(setup.start | chosen)
    shown = {
        name: (chosen if isinstance(each, TextBox) else changes).get(name, setup.start[name])
        for name, each in controls.items()
    }
    return Settled(
        {name: value for name, value in changes.items() if value != setup.start[name]}, controls, shown, refused
    )


def offered(setup: RunSetup, chosen: Mapping[str, Any]) -> dict[str, Control]:
    """A slider keeps its range wherever it is moved to, and a choice lacks the values that crash the model."""
    at_start, now = setup.declared({}), setup.declared(chosen)
    kept = (name for name in at_start if isinstance(now.get(name), Slider) or now.get(name) == at_start[name])
    return now | {name: setup.controls[name] for name in kept}


def _value(control: Control, text: str) -> Any:
    if isinstance(control, TextBox):
        return text.strip() if 0 < len(text.strip()) <= control.longest else None
    if not isinstance(control, Slider):
        return next((value for value in control if as_text(value) == text), None)
    try:
        number = float(text)
    except ValueError:
        return None
    if not control.low <= number <= control.high:
        return None
    return round(number) if isinstance(control.step, int) else round(number, 10)
