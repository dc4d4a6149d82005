"""One visitor: where they are, the runs that they watch, and what each of their actions does."""

import json
import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from llmabm import InputError, MoveNeeded
from llmabm.batch.plans.forks import ALWAYS_CHANGEABLE, Fork
from llmabm.batch.recordings import recordings
from llmabm.visualization.address import Address, as_text
from llmabm.visualization.connections import DownloadNeeded, EarlierReplies
from llmabm.visualization.controls import Settled, settle
from llmabm.visualization.setups import RunSetup
from llmabm.visualization.simulation import Interview, Simulation
from llmabm.visualization.site import OPEN, Site

LONGEST_QUESTION = 500
PATIENCE = 0.15
"""The seconds that an action waits for its frame. After that, the page is shown as it is, and asks again."""


class Side(NamedTuple):
    """One of the runs on a page: A, or B beside it."""

    key: Hashable
    settled: Settled
    run: Simulation


class Visit:
    """Each method named ``do_...`` is an action of the page. All that they set is in ``address``."""

    def __init__(self, site: Site) -> None:
        self.site, self.address = site, Address()
        self.setups: Sequence[RunSetup] = ()
        self.sides: list[Side] = []
        self.notice = ""
        self.chosen: tuple[int, int] | None = None
        """The side and the agent in the inspector."""
        self.interviews: dict[tuple[Hashable, int], Interview] = {}
        self.last_good: Address | None = None
        self.plays = 0
        """It goes up when the page should start to play."""
        self._live: dict[str, list[Side]] = {}
        self._turn, self._earlier = threading.Lock(), EarlierReplies()

    @property
    def setup(self) -> RunSetup | None:
        named = (setup for setup in self.setups if setup.name == self.address.source)
        return next(named, self.setups[0] if self.setups else None)

    @property
    def changeable(self) -> list[str]:
        return [*ALWAYS_CHANGEABLE, *self.setup.study.model.changeable] if self.setup and self.setup.study else []

    @property
    def step(self) -> int:
        """The step on screen. Two runs keep in step while both can go on."""
        coming = [len(side.run.frames) - 1 for side in self.sides if side.run.working]
        return max(
            0, min(self.address.step, max((len(side.run.frames) - 1 for side in self.sides), default=0), *coming)
        )

    @property
    def waiting(self) -> bool:
        return any(side.run.working and len(side.run.frames) <= self.address.step for side in self.sides)

    def act(self, action: Mapping[str, Any]) -> None:
        """An action that no page of ours would send does nothing."""
        name, value = action.get("do"), action.get("value")
        if name != "poll":
            self.notice = ""
        if (method := getattr(self, f"do_{name}", None)) and isinstance(value, _TAKES.get(str(name), type(None))):
            method(*([] if value is None else [value]))
        self._keep_up()

    def close(self) -> None:
        self._watch([])
        for side in (side for sides in self._live.values() for side in sides):
            side.run.close()

    def do_open(self, text: str) -> None:
        """A link never spends anything on a live model beyond its start."""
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
            self.notice, address.source = (
                f"This app has no {address.source[:80]!r}, so it shows {self.setup.label}.",
                "",
            )
        self._watch(self._wanted())
        if self.setup and self.setup.kind == "Live":
            address.step = min([address.step, *(max(0, len(side.run.frames) - 1) for side in self.sides)])

    def do_folder(self, path: str) -> None:
        self.do_open(str(Address(OPEN, folder=path.strip())))

    def do_source(self, name: str) -> None:
        self._change(source=name, moves=(), experiment=None)

    def do_set(self, change: dict[str, Any]) -> None:
        """A change to B alone leaves a fork where it is."""
        name, text, address = str(change.get("name")), as_text(change.get("text")), self.address
        if change.get("side") and address.other is not None:
            reached = max((len(side.run.frames) - 1 for side in self.sides), default=0)
            step = max(0, min(address.fork or 0, reached))
            self._change(other=address.other | {name: text}, step=step, experiment=None)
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
            self._change(values=self.address.values | _texts(self.setup.lesson.without_llm))

    def do_compare(self) -> None:
        """Begins a comparison, or ends one."""
        self._change(other={} if self.address.other is None else None, fork=None, step=self.step, experiment=None)

    def do_fork(self) -> None:
        self._change(other={}, fork=self.step, step=self.step, experiment=None)

    def do_experiment(self, number: int) -> None:
        """A live model stands in for its study's first recording, but not in an experiment about one moment of it."""
        if not (setup := self.setup) or not setup.study or not 0 <= number < len(setup.lesson.experiments):
            return
        wanted = setup.lesson.experiments[number]
        first = next((each.name for each in recordings().values() if each.study == setup.study.name), "")
        is_live = setup.kind == "Live" and wanted.source in ("", first)
        source = self.address.source if is_live else wanted.source or self.address.source
        if is_live and wanted.step and first in (each.name for each in self.setups):
            is_live, source = False, first
        if source not in ("", *(each.name for each in self.setups)):
            self.notice = f"That experiment needs the recording {source}, which this page does not have."
            return
        other = None if wanted.compare is None else _texts(wanted.compare)
        step = 0 if is_live else wanted.step
        self._change(source=source, values=_texts(wanted.set), other=other, fork=wanted.fork, moves=(), step=step)
        self.address.show, self.address.experiment = wanted.show, number
        self.plays += not step

    def do_seek(self, step: int) -> None:
        self.address.step = max(0, step)

    def do_step(self) -> None:
        self.address.step += 1

    def do_pause(self) -> None:
        self.address.step = self.step

    def do_next_event(self) -> None:
        if self.sides:
            frames = self.sides[0].run.frames
            later = (frame.step for frame in frames[self.step + 1 :] if frame.view.event)
            if (step := next(later, None)) is None:
                self.notice = "There is none later." if self.sides[0].run.ended else "There is none later yet."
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

    def do_move(self, amount: int) -> None:
        move = self.sides[0].run.failure if len(self.sides) == 1 else None
        if isinstance(move, MoveNeeded) and 0 <= amount <= move.most:
            self._change(moves=(*self.address.moves, amount), step=len(self.sides[0].run.frames))
            self.plays += 1

    def do_show(self, variant: str) -> None:
        self.address.show = variant

    def do_inspect(self, chosen: list[Any]) -> None:
        self.chosen = (chosen[0], chosen[1]) if [type(each) for each in chosen] == [int, int] else None

    def do_ask(self, question: str) -> None:
        """A recording is shared, and is asked only what it has answers to."""
        if self.chosen and 0 <= self.chosen[0] < len(self.sides) and question.strip():
            side, agent = self.sides[self.chosen[0]], self.chosen[1]
            if side.run.setup.kind == "Live" or question in side.run.setup.questions:
                side.run.ask(agent, question[:LONGEST_QUESTION], self.interviews.setdefault((side.key, agent), []))

    def _change(self, step: int = 0, **changes: Any) -> None:
        self.address = replace(self.address, step=step, **changes)

    def _keep_up(self) -> None:
        self._watch(self._wanted())
        for side in self.sides:
            if side.run.setup.kind == "Live":
                side.run.run_to(self.address.step)
            side.run.wait(self.address.step, PATIENCE / len(self.sides))
        if not self.waiting:
            self.address.step = self.step
        if self.sides and all(side.run.frames and not side.run.failure for side in self.sides):
            is_covered = all(side.run.ended or side.run.setup.kind == "Live" for side in self.sides)
            self.last_good = replace(self.address) if is_covered else self.last_good

    def _wanted(self) -> list[tuple[Settled, dict[str, Any], Fork | None]]:
        """Each side's settings, with the changes that it starts from and any fork."""
        setup, address = self.setup, self.address
        if not setup or not setup.study:
            return []
        first = settle(setup, address.values)
        wanted: list[tuple[Settled, dict[str, Any], Fork | None]] = [(first, first.changes, None)]
        if address.other is not None and not setup.folder:
            own = {
                name: text for name, text in address.other.items() if address.fork is None or name in self.changeable
            }
            second = settle(setup, address.values | own)
            if address.fork is None:
                return [*wanted, (second, second.changes, None)]
            later = {name: value for name, value in second.shown.items() if name in own and value != first.shown[name]}
            wanted.append((second, first.changes, Fork(address.fork, later, "")))
        return wanted

    def _watch(self, wanted: Sequence[tuple[Settled, dict[str, Any], Fork | None]]) -> None:
        """A live run waits while its visitor is on another page, and ends when a new one takes its place."""
        before, self.sides, setup = self.sides, [], self.setup
        kept = self._live.setdefault(self.address.page, [])
        for settled, changes, fork in wanted:
            assert setup
            said = json.dumps([changes, fork and [fork.step, fork.settings]], sort_keys=True, default=repr)
            self.sides.append(self._side(setup, (setup, said, self.address.moves), settled, changes, fork, kept))
        for side in before:
            if side.run.setup.kind != "Live":
                self.site.shelf.put_back(side.key)
            elif not any(side.run is each.run for each in self.sides):
                side.run.run_to(-1)
        if setup and setup.kind == "Live" and self.sides:
            for side in kept:
                if not any(side.run is each.run for each in self.sides):
                    side.run.close()
            kept[:] = self.sides

    def _side(
        self,
        setup: RunSetup,
        key: Hashable,
        settled: Settled,
        changes: dict[str, Any],
        fork: Fork | None,
        kept: list[Side],
    ) -> Side:
        moves = self.address.moves
        if setup.kind != "Live":
            return Side(key, settled, self.site.shelf.take(key, lambda: Simulation(setup, changes, fork, moves)))
        run = next((side.run for side in [*kept, *self.sides] if side.key == key), None)
        return Side(key, settled, run or Simulation(setup, changes, fork, moves, self._turn, self._earlier))


_TAKES: dict[str, type] = dict.fromkeys(["open", "folder", "source", "show", "ask"], str)
_TAKES |= dict.fromkeys(["experiment", "seek", "move"], int) | {"set": dict, "inspect": list}


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: as_text(value) for name, value in values.items()}
