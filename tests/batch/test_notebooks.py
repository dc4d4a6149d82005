"""A model that is written and edited in a notebook."""

import json

import pytest
from helpers import Fake

from llmabm import InputError
from llmabm.batch import run

CELL = '''
from typing import Annotated, Literal
import mesa
from llmabm import LLMAgent, LLMModel, OneOf

NAMES = {"ada", "bo", "cy"}

def question():
    return "Which name?"

class Speaker(LLMAgent):
    word = None

    async def speak(self):
        await self.act(question(), [self.use])

    def use(self, word: Annotated[str, OneOf(lambda self: sorted(NAMES))], tone: Literal["soft", "loud"]):
        """Use a name."""
        self.word = word

class Naming(LLMModel):
    def __init__(self, n=3, steps=1, rng=None):
        super().__init__(rng=rng)
        Speaker.create_agents(self, n)
        words = {"words": lambda model: len(set(model.agents.get("word")))}
        self.datacollector = mesa.DataCollector(words, {"word": "word"})
        self.datacollector.collect(self)

    def step(self):
        self.think(self.agents, "speak")
        self.datacollector.collect(self)
'''


def model_of(source):
    exec(source, names := {"__name__": "kernel"})
    return names["Naming"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Which name?", "What name?"),
        ('"cy"', '"di"'),
        ('"loud"', '"shrill"'),
        ("Use a name.", "Say a name."),
        ("sorted(NAMES)", "sorted(NAMES)[1:]"),
        ("word = None", "word = 'ada'"),
        ("len(set(", "2 * len(set("),
        ('self.think(self.agents, "speak")', 'self.think(self.agents[:1], "speak")'),
    ],
)
def test_an_edit_to_anything_that_the_model_uses_is_noticed(old, new):
    run(model_of(CELL), "out", llm=Fake())
    with pytest.raises(InputError, match="code has changed"):
        run(model_of(CELL.replace(old, new)), "out", llm=Fake())


@pytest.mark.parametrize(
    "more",
    [
        "import functools\n@functools.cache\ndef question(): return 'EDIT?'",
        "import functools\nquestion = functools.partial(str.strip, 'EDIT?')",
        "import functools\nquestion = functools.wraps(question)(lambda: 'EDIT?')",
        "Word = Literal['EDIT', 'b']\ndef use(self, word: 'Word'): ...\nSpeaker.use = use",
    ],
)
def test_an_edit_behind_a_wrapper_or_a_quoted_hint_is_noticed(more):
    run(model_of(CELL + more), "out", llm=Fake())
    with pytest.raises(InputError, match="code has changed"):
        run(model_of(CELL + more.replace("EDIT", "edit")), "out", llm=Fake())


def test_a_comment_or_another_variable_is_no_edit_and_nor_is_having_run():
    model = model_of(CELL)
    run(model, "out", llm=Fake())
    for same in model, model_of(f"# Mine\n\nspeak = 5\n{CELL}"):
        with pytest.warns(match="had already finished"):
            assert run(same, "out", llm=Fake()).manifest["study"]["name"] == "notebook:Naming"


def in_a_kernel(*cells):
    nbclient, nbformat = map(pytest.importorskip, ["nbclient", "nbformat"])
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=300, startup_timeout=300, allow_errors=True).execute()
    return notebook


@pytest.mark.browser
def test_in_real_jupyter_kernels(server):
    from mock_server import completion

    server.respond = lambda body: completion(body, "ada", top=dict.fromkeys(["ada", "bo", "cy", "soft", "loud"], -1.7))
    go = f"from llmabm.batch import run\nlen(run(Naming, 'out', llm={server.spec!r}).agents)"
    show = f"from llmabm.visualization import dashboard\ndashboard(Naming, llm={server.spec!r})"
    as_a_browser = (
        "import time, ipywidgets\n"
        "(page,) = [each for each in ipywidgets.widgets.widget._instances.values() if hasattr(each, 'vue_act')]\n"
        "while 'panels' not in page.boards_json:\n"
        "    page.vue_act([{'do': 'open', 'value': '', 'id': time.time()}]); time.sleep(0.1)"
    )
    assert in_a_kernel(CELL, go).cells[1].outputs[-1].data["text/plain"] == "6"

    notebook = in_a_kernel("x = 1", CELL, go, CELL.replace("Which", "What"), go, show, as_a_browser)
    again, edited, page = (notebook.cells[index].outputs for index in (2, 4, 5))
    assert "had already finished" in again[0].text
    assert "code has changed" in edited[-1].evalue
    assert "application/vnd.jupyter.widget-view+json" in page[-1].data
    widgets = notebook.metadata.widgets["application/vnd.jupyter.widget-state+json"]["state"].values()
    (boards,) = [widget["state"]["boards_json"] for widget in widgets if "boards_json" in widget["state"]]
    panels = json.loads(boards)[0]["panels"]
    assert (panels[0]["title"], len(panels[0]["dots"])) == ("Agents, by word", 3)
