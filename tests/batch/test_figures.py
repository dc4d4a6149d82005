"""A report's figures, whatever their axes and labels."""

import re
from xml.etree import ElementTree

import matplotlib
import mesa
import pytest

from llmabm import LLMModel, Parameters
from llmabm.batch import sweep
from llmabm.batch.reports.figures import STYLE, as_svg
from llmabm.plotting import new_axes

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def drawn(draw):
    with matplotlib.rc_context(STYLE):
        figure, axes = new_axes("x", "y")
        draw(axes)
        return axes, as_svg(figure).decode()


def labels(svg):
    """matplotlib puts each text that it draws as outlines in a comment."""
    return re.findall(r"<!-- (.*) -->", svg)


@pytest.mark.parametrize(
    ("scale", "values", "expected"),
    [("log", [0.01, 1000], {"0.01", "1000"}), ("log", [2, 6], {"3"}), ("symlog", [-100, 100], {"−10", "100"})],
)
def test_log_axes_show_numbers_and_a_dollar_sign_stays_text(scale, values, expected):
    _, svg = drawn(lambda axes: (axes.plot(["$1 to $2", "more"], values), axes.set_yscale(scale)))
    assert "mathdefault" not in svg
    assert {"$1 to $2", *expected} <= set(labels(svg))


def test_control_characters_leave_the_svg_well_formed():
    _, svg = drawn(lambda axes: (axes.bar(["a\x01b"], [1], label="c\x1bd"), axes.legend(), axes.set_title("e\0f--g")))
    assert ElementTree.fromstring(svg).tag.endswith("svg")
    assert {"a b", "c d"} <= set(labels(svg))


@pytest.mark.parametrize(
    "draw", [lambda axes: axes.bar(["北京の先生"], [1]), lambda axes: axes.set_title("北京の先生")]
)
def test_letters_that_the_font_lacks_are_left_to_the_viewer(draw):
    root = ElementTree.fromstring(drawn(draw)[1])
    assert "北京の先生" in [each.text for each in root.findall(".//{*}text")]


class Line(LLMModel):
    class Params(Parameters):
        slope: int = 0
        steps: int = 1

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.datacollector = mesa.DataCollector({"height": lambda model: model.params.slope * model.current_step})
        self.datacollector.collect(self)

    def step(self):
        self.datacollector.collect(self)


def test_every_one_of_sixteen_settings_is_drawn():
    folder = sweep(Line, "out", vary={"slope": range(16)})
    shown = [label for path in folder.path.glob("figures/*.svg") for label in labels(path.read_text())]
    assert sorted(label for label in shown if "slope" in label) == sorted(f"slope={slope}" for slope in range(16))
