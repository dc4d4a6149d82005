"""``load`` with readers that share a name, or that are mended."""

import functools
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from helpers import outputs

from llmabm import Findings, LLMModel, UsageError
from llmabm.batch import open_run, replay, run, sweep

pytestmark = pytest.mark.usefixtures("quick_reports")


@pytest.fixture(autouse=True)
def _numbers():
    Path("numbers.txt").write_text("1 20 300")


def nth(path, place):
    return int(path.read_text().split()[place])


def nth_reader(place):
    return lambda path: nth(path, place)


class ReadsTwice(LLMModel):
    def __init__(self, steps=0, rng=None):
        super().__init__(rng=rng)
        readers = [lambda path: nth(path, 0), lambda path: nth(path, 1), *map(nth_reader, (2, 0))]
        readers += [functools.partial(nth, place=place) for place in (1, 2)]
        self.found = [self.load("numbers.txt", reader) for reader in readers]

    def summary(self):
        return {"found": self.found}

    @classmethod
    def analyse(cls, results):
        return Findings(values={"last": results.loaded("numbers.txt", nth_reader(2))})


def test_readers_of_one_name_each_get_their_own_data_and_replay_without_the_file():
    folder = run(ReadsTwice, "out")
    assert (folder.summary["numbers"]["found"], folder.summary["values"]["last"]) == ([1, 20, 300, 1, 20, 300], 300)
    Path("numbers.txt").unlink()
    assert outputs(replay("out", "again", model=ReadsTwice).path) == outputs(folder.path)


class LeansOnItself(LLMModel):
    def __init__(self, place=0, steps=0, rng=None):
        super().__init__(rng=rng)
        self.found = self.load("numbers.txt", lambda path: nth(path, self.params.place))
        self.shuffled = self.load("numbers.txt", lambda path: random.sample(range(99), 9))

    def summary(self):
        return {"found": self.found, "shuffled": self.shuffled, "draw": random.random()}


def test_a_reader_that_depends_on_a_varied_setting_is_refused_and_never_given_another_runs_data():
    with pytest.raises(UsageError, match="as arguments"):
        sweep(LeansOnItself, "varied", vary={"place": [0, 1]})
    assert list(open_run("varied").results["found"]) == [1]


def test_a_reader_may_draw_and_the_run_that_calls_it_draws_as_any_other():
    both = sweep(LeansOnItself, "both", vary={"seed": [1, 2]}, place=1).results
    alone = sweep(LeansOnItself, "alone", seed=2, place=1).results
    assert both.drop(columns="run").iloc[1].tolist() == alone.drop(columns="run").iloc[0].tolist()


@pytest.fixture
def reading(lab):
    reader = "PLACES = {'bonus': 0}\ndef bonus(path):\n    return int(path.read_text().split()[PLACES['bonus']])\n"
    lab.write("lib/lab_rules.py", reader)
    lab.edit("lab/poll.py", "lab_rules.BONUS", "self.load(Path.cwd() / 'numbers.txt', lab_rules.bonus)")
    return lab


@pytest.mark.parametrize(("old", "new"), [("': 0", "': 2"), ("return int", "return 300 * int")])
def test_a_mended_reader_is_used_on_resuming_and_replaying(reading, old, new):
    reading.sweep(out="finished")
    reading.sweep("--max-calls", 20)
    reading.edit("lib/lab_rules.py", old, new)
    assert "model.csv differs at run 0, step 2" in reading.replay(folder="finished").err
    assert "model.csv differs at run 0, step 2" in reading.sweep().err
    assert reading.sweep("--rebuild").status == 0
    assert open_run("out").results["score"].min() >= 300
    Path("numbers.txt").unlink()
    assert reading.replay(out="without").status == 0


def test_without_the_file_a_mended_reader_is_refused_but_another_python_is_not(reading):
    reading.sweep()
    Path("numbers.txt").unlink()
    reading.edit("lib/lab_rules.py", "return int", "return 300 * int")
    assert "the file itself is needed" in reading.replay().err
    reading.edit("lib/lab_rules.py", "300 * ", "")
    with closing(sqlite3.connect("out/calls.sqlite")) as db, db:
        db.execute("""UPDATE inputs SET reading = '["bonus"]' || char(10) || 'Python 3.99: 0abc'""")
    assert reading.replay(out="elsewhere").status == 0


def test_a_file_of_the_same_name_and_other_contents_is_another_file(reading):
    reading.sweep()
    reading.write("new/numbers.txt", "7 8 9")
    reading.edit("lab/poll.py", "/ 'numbers.txt'", "/ 'new' / 'numbers.txt'")
    assert reading.sweep(runs=4).status == 2
    reading.write("new/numbers.txt", "1 20 300")
    assert reading.sweep(runs=4).status == 0
