"""All that a visitor's page shows, in parts. A part that has not changed is not sent again."""

from collections.abc import Iterator
from typing import Any

from llmabm import MoveNeeded
from llmabm.views import Slider, TextBox, View
from llmabm.visualization import content
from llmabm.visualization.address import as_text
from llmabm.visualization.content import Content
from llmabm.visualization.frames import Frame
from llmabm.visualization.inspector import inspector
from llmabm.visualization.problems import explained, problem
from llmabm.visualization.setups import RunSetup
from llmabm.visualization.site import OPEN, folders_nearby
from llmabm.visualization.visit import Side, Visit


def screen(visit: Visit) -> dict[str, Any]:
    # The runs go on meanwhile. Read in this order, they can only seem busier than they are, and the page asks again.
    pending = {"busy": any(side.run.working for side in visit.sides), "waiting": visit.waiting}
    setup, step, pictures = visit.setup, visit.step, dict[str, str]()
    pending["busy"] |= step != visit.address.step  # A run has stopped short since the action.
    frames = [frame_of(side, step) for side in visit.sides]
    boards = [_board(visit, number, frame, pictures) for number, frame in enumerate(frames) if frame]
    if setup and setup.folder and not setup.study:
        panels = content.report(setup.folder, pictures, visit.site.shown)
        boards = [{"side": 0, "name": "", "headline": "", "shows": "", "panels": panels}]
    return {
        "site": _site(visit),
        "lesson": setup and _lesson(visit, setup),
        "settings": setup and _settings(visit, setup),
        "boards": boards,
        "pictures": pictures,
        "inspector": _inspector(visit, frames),
        "status": _status(visit, step, frames) | pending,
    }


def frame_of(side: Side, step: int) -> Frame | None:
    return side.run.frames[min(step, len(side.run.frames) - 1)] if side.run.frames else None


def view_of(visit: Visit, frame: Frame) -> View:
    return frame.view.variants.get(visit.address.show, frame.view)


def _site(visit: Visit) -> Content:
    site, page = visit.site, visit.address.page
    cards = []
    for name, title in site.titles.items():
        cards.append({"page": name, "title": title})
        if title in site.pages and (setup := site.pages[title][0]).study:
            free = [] if setup.kind == "Live" else setup.lesson.experiments  # A card starts its first experiment.
            cards[-1] |= {"question": setup.lesson.question, "first": next((each.title for each in free), "")}
    folders = folders_nearby() if page == OPEN and not visit.setups else []
    return {"pages": cards, "page": page, "folder": visit.address.folder, "folders": folders, "is_opener": page == OPEN}


def _lesson(visit: Visit, setup: RunSetup) -> Content:
    lesson = setup.lesson
    words = lesson.model_dump(include={"question", "looking_at", "paper", "seconds_per_step"})
    experiments = [{"title": each.title, "watch": each.watch} for each in lesson.experiments]
    return words | {"experiments": experiments, "tried": visit.address.experiment}


def _settings(visit: Visit, setup: RunSetup) -> Content:
    shown = visit.site.shown
    return {
        "sources": [{"name": each.name, "label": shown(each.label)} for each in visit.setups],
        "source": setup.name,
        "note": shown(setup.note),
        "sides": [list(_controls(visit, side, number)) for number, side in enumerate(visit.sides)],
        "command": shown("\n".join(_commands(visit, setup))),
        "is_changed": bool(visit.address.values or visit.address.other is not None),
        "may_compare": len(visit.sides) > 1
        or bool(
            visit.sides
            and not setup.folder
            and not isinstance(visit.sides[0].run.failure, MoveNeeded)
            and not visit.address.moves
        ),
        "may_fork": any(name in side.settled.controls for side in visit.sides for name in visit.changeable),
        "fork": visit.address.fork,
    }


def _commands(visit: Visit, setup: RunSetup) -> list[str]:
    runs = [side.run for side in visit.sides]
    if len(runs) < 2:
        return [setup.command(runs[0].changes if runs else {})]
    second = setup.fork_command(fork, "runs/a") if (fork := runs[1].fork) else setup.command(runs[1].changes)
    return [f"{setup.command(runs[0].changes)} --out runs/a", f"{second} --out runs/b"]


def _controls(visit: Visit, side: Side, number: int) -> Iterator[Content]:
    setup, address = side.run.setup, visit.address
    good = visit.last_good and (visit.last_good.values | ((number and visit.last_good.other) or {}))
    for name, control in side.settled.controls.items():
        wording, value = setup.lesson.controls[name], side.settled.shown[name]
        text = (address.values | ((number and address.other) or {})).get(name)
        found: Content = {
            "name": name,
            "label": wording.label,
            "help": wording.help,
            "value": as_text(value),
            "mark": "",
        }
        if number and address.fork is not None and name not in visit.changeable:
            continue
        if name in side.settled.refused:
            found["mark"] = "The link's value is not one on offer."
        elif problem(visit, side) and setup.kind != "Live" and text != (good or {}).get(name):
            found["mark"] = "The run stops with this value."
        if isinstance(control, Slider):
            yield found | {"kind": "slider", **control._asdict()}
        elif isinstance(control, TextBox):
            off = {} if setup.kind == "Live" else {"help": "This needs a live model.", "disabled": True}
            yield found | {"kind": "text", "longest": control.longest} | off
        elif isinstance(value, bool):
            yield found | {"kind": "switch"}
        else:
            yield found | {"kind": "choice", "choices": [[as_text(each), _word(setup, name, each)] for each in control]}


def _word(setup: RunSetup, name: str, value: Any) -> str:
    text = "yes" if value is True else "no" if value is False else as_text(value).replace("_", " ")
    return setup.lesson.controls[name].values.get(as_text(value), text[:1].upper() + text[1:])


def _board(visit: Visit, number: int, frame: Frame, pictures: dict[str, str]) -> Content:
    view, side, name = view_of(visit, frame), visit.sides[number], ""
    if len(visit.sides) > 1:
        setup, own, other = side.run.setup, side.settled.shown, visit.sides[1 - number].settled.shown
        differing = [
            f"{setup.lesson.controls[key].label}: {_word(setup, key, value)}"
            for key, value in own.items()
            if key in other and value != other[key]
        ]
        when = f"After step {side.run.fork.step}. " if side.run.fork else ""
        name = when + (", ".join(differing) or ("Now change one of B's settings." if number else "As set."))
    panels = [content.panel(part, pictures, visit.site.shown) for part in view.panels]
    return {"side": number, "name": name, "headline": view.headline, "shows": view.shows, "panels": panels}


def _inspector(visit: Visit, frames: list[Frame | None]) -> Content | None:
    if not visit.chosen or not 0 <= visit.chosen[0] < len(frames):
        return None
    (number, key), side = visit.chosen, visit.sides[visit.chosen[0]]
    if not (frame := frames[number]) or key not in frame.agents:
        return None
    answers = [
        (question, answer if isinstance(answer, str) else f"(No answer. {explained(answer, visit.site)})")
        for question, answer in visit.interviews.get((side.key, key), [])
    ]
    setup = side.run.setup
    found = inspector(frame.agents[key], answers, setup.questions, visit.site.shown, is_live=setup.kind == "Live")
    return found | {"side": number, "agent": key}


def _status(visit: Visit, step: int, frames: list[Frame | None]) -> Content:
    runs, setup, first = [side.run for side in visit.sides], visit.setup, next(filter(None, frames), None)
    kind = "Rule-based" if first and all(frame and frame.view.rule_based for frame in frames) else setup and setup.kind
    move = runs[0].failure if len(runs) == 1 and isinstance(runs[0].failure, MoveNeeded) else None
    problems = [found | {"side": number} for number, side in enumerate(visit.sides) if (found := problem(visit, side))]
    is_last = bool(runs) and all((run.ended or run.failure) and step >= len(run.frames) - 1 for run in runs)
    missing = sum(count for run in runs for at, count in list(run.missing.items()) if at <= step)
    warnings = [f"Questions with no usable answer so far: {missing:,}."] if missing else []
    last = max(
        (frame.total_steps or len(run.frames) - 1 for frame, run in zip(frames, runs, strict=True) if frame), default=0
    )
    variants = list(first.view.variants) if first else []
    return {
        "address": str(visit.address),
        "kind": kind,
        "badge": setup
        and ("Rule-based: no LLM" if kind == "Rule-based" else f"{kind}: {visit.site.shown(setup.llm_name)}"),
        "has_run": bool(runs),
        "step": step,
        "wanted": min(visit.address.step, last) if first else 0,
        "last": last,
        "is_last": is_last,
        "activity": next(
            (run.activity for run in runs if run.activity),
            "Working" if step < visit.address.step or (runs and not first and not problems) else "",
        ),
        "plays": visit.plays,
        "notice": visit.notice,
        "problems": problems[:1] if len({each["text"] for each in problems}) < 2 else problems,
        "warnings": [*warnings, *dict.fromkeys(visit.site.shown(each) for run in runs for each in run.warnings)],
        "move": move and {"question": move.question, "most": move.most} if is_last else None,
        "event": next((frame.view.event for run in runs[:1] for frame in run.frames if frame.view.event), ""),
        "variants": variants,
        "variant": visit.address.show if visit.address.show in variants else next(iter(variants), ""),
        "variant_label": first.view.variant_label if first else "",
    }
