"""A user's own back end, named by its file or by another package's entry point."""

import math
from pathlib import Path

import pytest
from helpers import ask, outputs, say

from llmabm import InputError
from llmabm.batch import open_run, sweep
from llmabm.llm import from_spec
from llmabm.llm.server import providers

OWN = """
import math
from pathlib import Path
from llmabm.llm import Backend, Scores

Path("imported").touch()

class Leaning(Backend):
    def __init__(self, chance=0.5):
        self.chance = chance

    def score(self, requests):
        return [Scores((math.log(self.chance), math.log(1 - self.chance))) for _ in requests]
"""


@pytest.fixture(autouse=True)
def own():
    Path("mine.py").write_text(OWN)


@pytest.mark.parametrize(
    ("flags", "lean"),
    [
        (["--llm", "mine.py:Leaning", "--llm-option", "chance=0.9"], math.log(9)),
        (["--set", 'models=["mine.py:Leaning"]'], 0),
    ],
)
def test_it_runs_from_the_command_line_and_a_replay_does_not_import_it(cli, flags, lean):
    assert cli("run", "debate", *flags, "--out", "out").status == 0
    assert list(open_run("out").agents["lean"].dropna().unique()) == [pytest.approx(lean)]
    Path("imported").unlink()
    assert cli("replay", "out", "--out", "again").status == 0
    assert outputs(Path("again")) == outputs(Path("out"))
    assert not Path("imported").exists()


@pytest.mark.cluster
def test_it_travels_to_workers():
    folder = sweep("debate", "out", llm=from_spec("mine.py:Leaning", {"chance": 0.9}), runs=2, rounds=1, workers=2)
    assert list(folder.agents["lean"].dropna().unique()) == [pytest.approx(math.log(9))]


def test_its_options_are_part_of_its_name():
    assert str(from_spec("mine.py:Leaning", {"chance": "0.9"})) == "mine.py:Leaning (chance=0.9)"


@pytest.mark.parametrize(
    ("spec", "options", "cause"),
    [
        ("mine.py", {}, "Name the class too"),
        ("mine.py:Leanin", {}, "Did you mean 'Leaning'"),
        ("yours.py:Leaning", {}, "no file yours.py"),
        ("mine.py:Path", {}, "must be a subclass"),
        ("mine.py:math", {}, "Cannot make"),
        ("mine.py:Leaning", {"odds": 2}, "odds"),
    ],
)
def test_a_wrong_one_is_named(spec, options, cause):
    with pytest.raises(InputError, match=cause):
        from_spec(spec, options)


def test_a_package_adds_providers_by_entry_point(server, tmp_path, monkeypatch, request):
    row = f"Provider(name='campus', url='{server.url}', key_variable='CAMPUS_KEY', always={{'user': 'lab'}})"
    Path("campus.py").write_text(
        f"from llmabm.llm import Backend, Provider, Text\nROW = {row}\n"
        "class Echo(Backend):\n    def __init__(self, model):\n        self.model = model\n"
        "    def generate(self, requests):\n        return [Text(self.model) for _ in requests]\n"
    )
    Path("campus-1.dist-info").mkdir()
    Path("campus-1.dist-info/METADATA").write_text("Name: campus\nVersion: 1\n")
    Path("campus-1.dist-info/entry_points.txt").write_text(
        "[llmabm.providers]\ncampus = campus:ROW\necho = campus:Echo\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("CAMPUS_KEY", "campus-key")
    providers.registered.cache_clear()
    request.addfinalizer(providers.registered.cache_clear)
    ask("campus:mock", say)
    assert (server.keys, server.requests[0]["user"]) == (["Bearer campus-key"], "lab")
    assert ask("echo:hello", say) == ["hello"]
