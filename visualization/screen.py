"""All that a visitor's page shows, in parts. A part that has not changed is not sent again."""

from collections.abc import Iterator, Sequence
from typing import Any

from llmabm.llm.keys import without_keys
from llmabm.views import Slider, TextBox, View
from llmabm.visualization import content
from llmabm.visualization.address import LONGEST_MOVE, as_text
from llmabm.visualization.content import Content
from llmabm.visualization.frames import Frame
from llmabm.visualization.inspector import inspector
from llmabm.visualization.problems import explained, problem
from llmabm.visualization.setups import RunSetup
from llmabm.visualization.site import OPEN, folders_nearby
from llmabm.visualization.visit import Side, Visit

Shown = Sequence[tuple[Side, Frame, View]]


def screen(visit: Visit) -> dict[str, Any]:
    # The runs go on meanwhile. Read in this order, they can only seem busier than they are, and the page asks again.
    pending = {"busy": any(side.run.working for side in visit.sides) or bool(visit.download), "waiting": visit.waiting}
    setup, shown, pictures = visit.setup, visit.on_screen(), dict[str, str]()
    step = max((frame.step for _, frame, _ in shown), default=0)
    pending["busy"] |= step != visit.address.step  # A run has stopped short since the action.
    boards = [
        {"side": number, "name": side_name(visit, number), "headline": view.headline, "shows": view.shows}
        | {"panels": [content.panel(part, pictures) for part in view.panels]}
        for number, (_, _, view) in enumerate(shown)
    ]
    if setup and setup.folder and setup.has_report:
        boards = [{"side": 0, "panels": content.report(setup.folder, pictures, shared=visit.site.shared)}]
    return {
        "site": _site(visit),
        "lesson": setup and _lesson(visit, setup),
        "settings": setup and _settings(visit, setup),
        "boards": boards,
        "pictures": pictures,
        "inspector": _inspector(visit, shown),
        "status": _status(visit, step, shown) | pending,
    }


def badge(side: Side, frame: Frame | None) -> str:
    setup = side.run.setup
    if setup.kind == "Rule-based" or (frame and frame.view.rule_based):
        return "Rule-based: no LLM"
    return (
        "No LLM has been asked so far"
        if frame and frame.step and not frame.calls
        else f"{setup.kind}: {setup.llm_name}"
    )


def side_name(visit: Visit, number: int) -> str:
    """How it differs from the run beside it."""
    if len(visit.sides) < 2:
        return ""
    side, other = visit.sides[number], visit.sides[1 - number]
    setup, when = side.run.setup, f"After step {side.run.fork.step}. " if side.run.fork else ""
    differing = [setup.label] * (setup is not other.run.setup) + [
        f"{setup.lesson.controls[key].label}: {_word(setup, key, value)}"
        for key, value in side.settled.shown.items()
        if value != other.settled.shown.get(key, value)
    ]
    return when + ", ".join(differing)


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
    words = setup.lesson.model_dump(include={"question", "looking_at", "paper", "seconds_per_step"})
    experiments = [{"title": each.title, "watch": each.watch} for each in setup.lesson.experiments]
    return words | {"experiments": experiments, "tried": visit.address.experiment}


def _settings(visit: Visit, setup: RunSetup) -> Content:
    setups = [side.run.setup for side in visit.sides] or [setup]
    reports = (each.name for each in visit.setups if each.folder is setup.folder and each.has_report and setup.study)
    return {
        "sources": [{"name": each.name, "label": each.label, "runs": bool(each.study)} for each in visit.setups],
        "chosen": [{"source": each.name, "note": each.note} for each in setups],
        "report": next(reports, None),
        "sides": [list(_controls(visit, side, number)) for number, side in enumerate(visit.sides)],
        "command": without_keys("\n".join(_commands(visit, setup))) if all(each.flags for each in setups) else "",
        "is_changed": bool(visit.address.values or visit.address.other is not None),
        "may_compare": len(visit.sides) > 1 or bool(visit.sides and not visit.move and not visit.address.moves),
        "may_fork": any(name in side.settled.controls for side in visit.sides for name in visit.changeable),
        "fork": visit.address.fork,
    }


def _commands(visit: Visit, setup: RunSetup) -> list[str]:
    runs = [side.run for side in visit.sides]
    commands = [run.setup.command(run.changes) for run in runs] or [setup.command({})]
    if len(runs) < 2 or setup.folder:
        return list(dict.fromkeys(commands))
    second = setup.fork_command(fork, "runs/a") if (fork := runs[1].fork) else commands[1]
    return [f"{commands[0]} --out runs/a", f"{second} --out runs/b"]


def _controls(visit: Visit, side: Side, number: int) -> Iterator[Content]:
    setup, address = side.run.setup, visit.address
    good = visit.last_good and (visit.last_good.values | ((number and visit.last_good.other) or {}))
    for name, control in side.settled.controls.items():
        if number and address.fork is not None and name not in visit.changeable:
            continue
        wording, value = setup.lesson.controls[name], side.settled.shown[name]
        text = (address.values | ((number and address.other) or {})).get(name)
        found: Content = {
            "name": name,
            "label": wording.label,
            "help": wording.help,
            "value": as_text(value),
            "mark": "",
        }
        if name in side.settled.refused:
            found["mark"] = f"\u201c{str(text)[:40]}\u201d is not on offer here."
        elif problem(visit, side) and not side.is_live and text != (good or {}).get(name):
            found["mark"] = "The run stops with this value."
        if isinstance(control, Slider):
            yield found | {"kind": "slider", **control._asdict()}
        elif isinstance(control, TextBox):
            off = {} if side.is_live else {"help": "This needs a live LLM.", "disabled": True}
            yield found | {"kind": "text", "longest": control.longest} | off
        elif isinstance(value, bool):
            yield found | {"kind": "switch", "disabled": len(control) < 2}
        else:
            yield found | {"kind": "choice", "choices": [[as_text(each), _word(setup, name, each)] for each in control]}


def _word(setup: RunSetup, name: str, value: Any) -> str:
    text = "yes" if value is True else "no" if value is False else as_text(value).replace("_", " ")
    return setup.lesson.controls[name].values.get(as_text(value), text[:1].upper() + text[1:])


def _inspector(visit: Visit, shown: Shown) -> Content | None:
    number, key = visit.chosen or (-1, 0)
    if not 0 <= number < len(shown) or not (agent := shown[number][1].agents.get(key)):
        return None
    side, found = shown[number][0], inspector(agent) | {"side": number, "agent": key}
    if agent.memories is not None and (side.is_live or side.run.setup.questions):
        answers = [
            (question, answer if isinstance(answer, str) else f"(No answer. {explained(answer, visit.site)})")
            for question, answer in visit.interviews.get((side.key, key), [])
        ]
        found["interview"] = {"answers": answers, "questions": list(side.run.setup.questions), "is_live": side.is_live}
    return found


def _warnings(visit: Visit, shown: Shown) -> Iterator[str]:
    if missing := sum(frame.missing for _, frame, _ in shown):
        yield f"Questions with no usable answer so far: {missing:,}."
    for side in visit.sides:
        if side.run.warnings and visit.site.shared and (side.is_live or side.run.setup.folder):
            yield "This run has warnings. Whoever started the app has them."
        else:
            yield from map(without_keys, side.run.warnings)


def _status(visit: Visit, step: int, shown: Shown) -> Content:
    runs, move, first = [side.run for side in visit.sides], visit.move, shown[0][1].view if shown else View("", [])
    problems = [found | {"side": number} for number, side in enumerate(visit.sides) if (found := problem(visit, side))]
    is_last = bool(runs) and all((run.ended or run.failure) and step >= len(run.frames) - 1 for run in runs)
    last = max((frame.total_steps or len(side.run.frames) - 1 for side, frame, _ in shown), default=0)
    is_behind = step < visit.address.step or (runs and not shown and not problems)
    activities = [*(run.activity for run in runs), visit.download and "Finishing the run, for its data"]
    asked = move and {"question": move.question, "most": move.most, "options": move.options, "longest": LONGEST_MOVE}
    return {
        "address": str(visit.address),
        "badges": list(
            dict.fromkeys([badge(*each[:2]) for each in shown] or [badge(side, None) for side in visit.sides])
        ),
        "has_run": bool(runs),
        "step": step,
        "wanted": min(visit.address.step, last),
        "last": last,
        "is_last": is_last,
        "activity": next(filter(None, activities), "Working" if is_behind else ""),
        "plays": visit.plays,
        "notice": visit.notice or visit.site.is_edited * "You have edited your code. Reload this page to run it.",
        "problems": problems[:1] if len({each["text"] for each in problems}) < 2 else problems,
        "warnings": list(dict.fromkeys(_warnings(visit, shown))),
        "move": asked | {"after": len(visit.address.moves)} if asked and is_last else None,
        "has_last_game": bool(visit.last_game and visit.last_game.page == visit.address.page),
        "event": next((frame.view.event for run in runs[:1] for frame in run.frames if frame.view.event), ""),
        **content.variants(first, visit.variant(first)),
    }
