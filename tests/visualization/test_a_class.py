"""A class is sent no path and no server's address, and the terminal gets what the class does not."""

import json
import re
from pathlib import Path

import pytest
from helpers import EXAMPLE, Fake, debate_scores
from mock_server import completion, error
from visiting import Visitor

from llmabm.batch import run, sweep
from llmabm.visualization.options import AppOptions
from llmabm.visualization.privacy import public

ODD_NAMES = ["Ann  Lee", "my very own files", "Lee, Ann; 'lab' (old)"]
OWN = """
import warnings
import mesa
from llmabm import LLMAgent, LLMModel, LLMWarning, Parameters

class Reader(LLMModel):
    class Params(Parameters):
        steps: int = 2
        file: str = ""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        LLMAgent(self).source = self.params.file
        self.text = self.params.file and self.load(self.params.file, read)
        self.datacollector = mesa.DataCollector({"length": lambda model: len(model.text)}, {"source": "source"})
        self.datacollector.collect(self)

    def step(self):
        if not self.params.file:
            open(__file__ + ".absent")
        self.datacollector.collect(self)

def read(path):
    return path.read_text()
"""


def all_that_is_sent(site, page):
    sent = []
    for source in site.pages[site.titles[page]]:
        visitor = Visitor(site, f"{page}?_source={source.name}")
        visitor.does("seek", 1)
        sent.append(json.dumps(visitor.does("inspect", [0, 1])))
        sent += [
            files.read(name).decode() for files in map(visitor.files, ["data", "figures"]) for name in files.namelist()
        ]
    return "\n".join(sent)


@pytest.mark.parametrize("name", ODD_NAMES)
def test_no_page_table_or_figure_names_a_folder_of_the_hosts(name, tmp_path, server, caplog):
    (home := tmp_path / "private" / name).mkdir(parents=True)
    for each in "ab":
        (home / each).mkdir()
        (home / each / "notes.txt").write_text(each * (1 + "ab".index(each)))
    (home / "own.py").write_text(OWN)
    own, files = f"{home}/own.py:Reader", [str(home / each / "notes.txt") for each in "ab"]
    sweep(own, home / "out", llm=server.spec, vary={"file": files})
    options = {"targets": [own, str(home / "out")], "llms": [server.spec]}
    for shared in False, True:
        caplog.clear()
        site = AppOptions(**options, shared=shared).site()
        sent = all_that_is_sent(site, "folders") + all_that_is_sent(site, "reader")
        assert [each in sent for each in ("private", tmp_path.name, "127.0.0.1")] == [not shared] * 3
        assert ("Length is 1." in sent, "Length is 2." in sent, "notes.txt" in sent) == (True, True, True)
        assert re.search(r"FileNotFoundError.*own\.py\.absent.*own\.py, line", caplog.text)


@pytest.mark.parametrize("where", ["llm", "models", None])
def test_no_server_is_named_and_a_report_is_shown_only_if_it_cannot_name_one(server, caplog, where):
    named = {"llm": server.spec, "models": [server.spec, server.spec.replace("mock", "other")]}
    settings = {"llm": Fake(debate_scores, name="small (dtype=int8)")} | ({where: named[where]} if where else {})
    run("debate", "out", rounds=1, n=4, **settings)
    server.respond = lambda body: error(400, "mock.internal refuses")
    site = AppOptions(targets=[EXAMPLE, "out"], llms=[server.spec], shared=True).site()
    sent = "".join(all_that_is_sent(site, page) for page in ("folders", "referendum"))
    assert not re.search(rf"127\.0\.0\.1|mock\.internal|{Path(EXAMPLE).parent}", sent)
    assert ("Findings" in sent, "Round 1 of 1" in sent) == (not where, True)
    assert ("has the details" in sent, "mock.internal refuses" in caplog.text) == (True, True)


def test_a_visitors_own_words_are_not_taken_for_a_path(server):
    server.respond = lambda body: completion(body, "Yes", top={"Yes": -0.4, "No": -1.2})
    visitor = Visitor(AppOptions(llms=[server.spec], shared=True).site(), "debate?_source=live-1")
    visitor.sets("question", "/etc/hosts or http://a.b/c?")
    shown = visitor.does("inspect", [0, 1])
    assert "/etc/hosts or http://a.b/c?" in str(shown["inspector"])
    assert shown["settings"]["command"] == ""  # Without its server, the spec would be another provider's.


@pytest.mark.parametrize(
    "folder", ["/home/ann/", "~/a  b/", "../ann/", "C:\\Users\\Ann Lee\\", "\\\\host\\ann\\", "lab/"]
)
def test_a_file_goes_by_its_name(folder):
    assert public([f"{folder}a.csv", f"hf:{folder}a.gguf (dtype=int8)", f"{folder}a.py:Mine"]) == [
        "a.csv",
        "a.gguf",
        "a.py:Mine",
    ]
