"""One visitor: where they are, the runs that they watch, and what each of their actions does."""

import functools
import itertools
import json
import os
import secrets
import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from llmabm import InputError, MoveNeeded
from llmabm.batch.plans.forks import ALWAYS_CHANGEABLE, Fork
from llmabm.views import View
from llmabm.views.comparing import on_common_scales
from llmabm.visualization.address import LONGEST_MOVE, Address, as_text
from llmabm.visualization.connections import DownloadNeeded, past_named
from llmabm.visualization.controls import Settled, settle
from llmabm.visualization.frames import Frame
from llmabm.visualization.setups import RunSetup
from llmabm.visualization.simulation import Interview, Simulation
from llmabm.visualization.site import OPEN, Site

LONGEST_QUESTION = 500
PATIENCE = 0.15
"""The seconds that an action waits for its frame. After that, the page is shown as it is, and asks again."""
SOURCE = "_source"
"""Among B's values, the setup that it runs on if not A's."""


class Side(NamedTuple):
    """One of the runs on a page: A, or B beside it."""

    key: Hashable
    settled: Settled
    run: Simulation

    @property
    def is_live(self) -> bool:
        return self.run.setup.kind == "Live"


class Visit:
    """Each method named ``do_...`` is an action of the page. All that they set is in ``address``."""

    def __init__(self, site: Site) -> None:
        self.site, self.address = site, Address()
        self.setups: Sequence[RunSetup] = ()
        self.sides: list[Side] = []
        self.notice = self.download = ""
        self.chosen: tuple[int, int] | None = None
        """The side and the agent in the inspector."""
        self.interviews: dict[tuple[Hashable, int], Interview] = {}
        self.last_good: Address | None = None
        self.last_game: Address | None = None
        """The latest game that an action put an end to."""
        self.plays = 0
        """It goes up when the page should start to play."""
        self._turn = threading.Lock()

    @property
    def setup(self) -> RunSetup | None:
        """With none named, a folder opens on its first run."""
        choices = sorted(self.setups, key=lambda each: (each.name != self.address.source, not each.study))
        return next(iter(choices), None)

    @property
    def changeable(self) -> list[str]:
        return [*ALWAYS_CHANGEABLE, *self.setup.study.model.changeable] if self.setup and self.setup.study else []

    @property
    def step(self) -> int:
        """The step on screen. Two runs keep in step while both can go on."""
        coming = [len(side.run.frames) - 1 for side in self.sides if side.run.working]
        reached = max((len(side.run.frames) - 1 for side in self.sides), default=0)
        return max(0, min(self.address.step, reached, *coming))

    @property
    def waiting(self) -> bool:
        return any(side.run.working and len(side.run.frames) <= self.address.step for side in self.sides)

    @property
    def move(self) -> MoveNeeded | None:
        failure = self.sides[0].run.failure if len(self.sides) == 1 else None
        return failure if isinstance(failure, MoveNeeded) else None

    def variant(self, view: View) -> str:
        return self.address.show if self.address.show in view.variants else next(iter(view.variants), "")

    def on_screen(self) -> list[tuple[Side, Frame, View]]:
        """B is shown only beside A."""
        step, sides = self.step, list(itertools.takewhile(lambda side: side.run.frames, self.sides))
        frames = [side.run.frames[min(step, len(side.run.frames) - 1)] for side in sides]
        views = [frame.view.variants.get(self.variant(frame.view), frame.view) for frame in frames]
        return list(zip(sides, frames, on_common_scales(*views) if len(views) > 1 else views, strict=True))

    def act(self, action: Mapping[str, Any]) -> None:
        """An action that no page of ours would send does nothing."""
        name, value, before = action.get("do"), action.get("value"), replace(self.address)
        if name != "poll":
            self.notice = ""
        if (method := getattr(self, f"do_{name}", None)) and isinstance(value, _TAKES.get(str(name), type(None))):
            method(*([] if value is None else [value]))
        if self.address.page == before.page and self.address.moves[: len(before.moves)] != before.moves:
            self.last_game = before
        self._keep_up()

    def close(self) -> None:
        self.setups = ()
        self._watch()

    def do_open(self, text: str) -> None:
        """On a live LLM, a link goes no further than its run has been asked to, and so spends nothing more."""
        address, titles = Address.parse(text), self.site.titles
        if self.site.embedded:
            address.page = next(iter(titles))
        elif address.page and address.page not in titles:
            self.notice, address = "That link is to a page which this app does not have.", Address()
        self.address, self.chosen, self.last_good = address, None, None
        self.setups = self.site.pages.get(titles.get(address.page, ""), ())
        if address.page == OPEN and address.folder and self.site.open_folder:
            try:
                self.setups = self.site.open_folder(address.folder)
            except InputError as error:
                self.notice = str(error)
        if self.setup and address.source not in ("", self.setup.name):
            self.notice = f"This app has no {address.source[:80]!r}, so it shows {self.setup.label}."
            address.source = ""
        self._watch()
        if asked := [side.run.past.asked_for.get(side.key, 0) for side in self.sides if side.is_live]:
            address.step = min(asked) if address.moves else min(address.step, *asked)
            if address.moves and not address.step:
                self.notice = "The app no longer has that game's replies, so this is a new game."
                address.moves = ()

    def do_folder(self, path: str) -> None:
        self.do_open(str(Address(OPEN, folder=path if os.path.isdir(path) else path.strip())))  # noqa: PTH112

    def do_source(self, name: str) -> None:
        self._change(source=name, moves=(), experiment=None)

    def do_set(self, change: dict[str, Any]) -> None:
        """A change to B alone leaves a fork where it is."""
        name, text, address = str(change.get("name")), as_text(change.get("text")), self.address
        if change.get("side") and address.other is not None:
            reached = max((len(side.run.frames) - 1 for side in self.sides), default=0)
            step = max(0, min(address.fork or 0, reached))
            self._change(other=address.other | {name: text}, step=step, experiment=None)
        elif name == SOURCE:
            self.do_source(text)
        else:
            self._change(values=address.values | {name: text}, moves=(), experiment=None)

    def do_defaults(self) -> None:
        self._change(values={}, other=None, fork=None, moves=(), experiment=None)

    def do_back(self) -> None:
        if self.last_good and not self.last_good.has_settings_of(self.address):
            self.address = replace(self.last_good, step=0)
        else:
            self.do_defaults()

    def do_without_llm(self) -> None:
        if self.setup:
            self._change(values=self.address.values | _texts(self.setup.lesson.without_llm), moves=())

    def do_compare(self) -> None:
        """Begins a comparison, or ends one."""
        self._change(other={} if self.address.other is None else None, fork=None, step=self.step, experiment=None)

    def do_fork(self) -> None:
        self._change(other={}, fork=self.step, step=self.step, experiment=None)

    def do_experiment(self, number: int) -> None:
        """One that names a recording goes there, and so does one about a single step. Any other stays on its source."""
        if not (setup := self.setup) or not 0 <= number < len(setup.lesson.experiments):
            return
        wanted, recorded = setup.lesson.experiments[number], [each.name for each in self.setups if each.kind != "Live"]
        usual = recorded[0] if wanted.step and recorded and setup.kind == "Live" else setup.name
        if not (target := next((each for each in self.setups if each.name == (wanted.source or usual)), None)):
            self.notice = f"That experiment needs the recording {wanted.source}, which this page does not have."
            return
        other = None if wanted.compare is None else _texts(wanted.compare)
        step, source = 0 if target.kind == "Live" else wanted.step, target.name
        self._change(source=source, values=_texts(wanted.set), other=other, fork=wanted.fork, moves=(), step=step)
        self.address.show, self.address.experiment = wanted.show, number
        self.plays += not step

    def do_seek(self, step: int) -> None:
        self.address.step = max(0, step)

    def do_step(self) -> None:
        self.address.step += 1

    def do_pause(self) -> None:
        self.address.step = self.step

    def do_reset(self) -> None:
        """A game begins anew, at its first question."""
        self._change(step=int(bool(self.address.moves)), moves=())

    def do_last_game(self) -> None:
        if self.last_game:
            self.do_open(str(self.last_game))
            self.last_game = None

    def do_next_event(self) -> None:
        if self.sides:
            frames = self.sides[0].run.frames
            later = (frame.step for frame in frames[self.step + 1 :] if frame.view.event)
            if (step := next(later, None)) is None:
                self.notice = "There is no later event." if self.sides[0].run.ended else "There is no later event yet."
            self.address.step = self.step if step is None else step

    def do_retry(self) -> None:
        for side in self.sides:
            side.run.retry()
        self.plays += 1

    def do_allow_download(self) -> None:
        for side in () if self.site.shared else self.sides:
            if isinstance(side.run.failure, DownloadNeeded):
                side.run.setup.may_download.add(side.run.failure.model)
                side.run.retry()

    def do_move(self, given: dict[str, Any]) -> None:
        """It says how many moves came before it, so that it can answer no question but its own."""
        move, text = self.move, " ".join(as_text(given.get("answer")).split())[:LONGEST_MOVE]
        if move and text and given.get("after") == len(self.address.moves):
            is_in_range = move.most is None or (text.isdecimal() and int(text) <= move.most)
            if is_in_range and text in (move.options or [text]):
                self._change(moves=(*self.address.moves, text), step=len(self.sides[0].run.frames))
                self.plays += 1

    def do_show(self, variant: str) -> None:
        self.address.show = variant

    def do_download(self, what: str) -> None:
        self.download = what if what in ("data", "figures") else ""

    def do_inspect(self, chosen: list[Any]) -> None:
        self.chosen = (chosen[0], chosen[1]) if [type(each) for each in chosen] == [int, int] else None

    def do_ask(self, question: str) -> None:
        """A recording is shared, and is asked only what it has answers to."""
        if self.chosen and 0 <= self.chosen[0] < len(self.sides) and question.strip():
            side, agent = self.sides[self.chosen[0]], self.chosen[1]
            if side.is_live or question in side.run.setup.questions:
                side.run.ask(agent, question[:LONGEST_QUESTION], self.interviews.setdefault((side.key, agent), []))

    def _change(self, step: int = 0, **changes: Any) -> None:
        self.address = replace(self.address, step=step, **changes)

    def _keep_up(self) -> None:
        self._watch()
        for side in self.sides:
            if side.is_live:
                side.run.past.asked_for[side.key] = max(self.address.step, side.run.past.asked_for.get(side.key, 0))
                side.run.run_to(self.address.step)
            side.run.wait(self.address.step, PATIENCE / len(self.sides))
        if not self.waiting:
            self.address.step = self.step
        works = (each.run.frames and not each.run.failure and (each.run.ended or each.is_live) for each in self.sides)
        if self.sides and all(works):
            self.last_good = replace(self.address)

    def _watch(self) -> None:
        """Take up the runs that the address describes, and let the others go."""
        before, self.sides, setup, address = self.sides, [], self.setup, self.address
        if setup and setup.study:
            first, other = settle(setup, address.values), address.other
            self._add_side(setup, first, first.changes, None, before)
            if other is not None and address.fork is None:
                setup = next((each for each in self.setups if each.study and each.name == other.get(SOURCE)), setup)
                second = settle(setup, address.values | other)
                self._add_side(setup, second, second.changes, None, before)
            elif other is not None and address.fork is not None:
                own = {name: text for name, text in other.items() if name in self.changeable}
                second = settle(setup, address.values | own)
                later = {name: each for name, each in second.shown.items() if name in own and each != first.shown[name]}
                self._add_side(setup, second, first.changes, Fork(address.fork, later, ""), before)
        for side in before:
            if not side.is_live:
                self.site.shelf.put_back(side.key)
            elif not any(side.run is each.run for each in self.sides):
                side.run.close()

    def _add_side(self, setup: RunSetup, settled: Settled, changes: Any, fork: Fork | None, before: list[Side]) -> None:
        address, make = self.address, functools.partial(Simulation, setup, changes, fork, self.address.moves)
        said = json.dumps([changes, fork and [fork.step, fork.settings], address.moves], sort_keys=True, default=repr)
        if setup.kind == "Live":
            address.past = address.past or secrets.token_hex(6)
            key: Hashable = address.page, address.past, setup.name, said
            running = {side.key: side.run for side in before + self.sides}
            run = running.get(key) or make(replace(past_named(address.past), turn=self._turn))
        else:
            run = self.site.shelf.take(key := (setup, said), make)
        self.sides.append(Side(key, settled, run))


_TAKES: dict[str, type] = dict.fromkeys(["open", "folder", "source", "show", "ask", "download"], str)
_TAKES |= {"experiment": int, "seek": int, "set": dict, "move": dict, "inspect": list}


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: as_text(value) for name, value in values.items()}
