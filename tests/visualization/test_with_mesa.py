"""Our components in Mesa's own page, and Mesa's in ours."""

import re
import time

import pytest
from browsing import Visitor, served, served_by_solara
from helpers import ROOT, until
from mock_server import completion

from llmabm import InputError
from llmabm.batch.recordings import recordings
from llmabm.models import MAIN_STUDIES
from llmabm.visualization import components, dashboard

pytestmark = pytest.mark.browser
OWN = """
import solara
from mesa.visualization import make_plot_component, make_space_component
from mesa.visualization.components import AgentPortrayalStyle

@solara.component
def Counter(model):
    clicks, set_clicks = solara.use_state(0)
    solara.Button(f"{clicks} clicks", on_click=lambda: set_clicks(clicks + 1))

grid = make_space_component(lambda agent: AgentPortrayalStyle(color=["blue", "orange"][agent.group]))
words = lambda model: solara.Text(f"Step {model.current_step} has {model.happy} happy")
every = [grid, make_plot_component("happy"), words, lambda model: 1 / 0]
"""


def restless(body):
    return completion(body, "stay", top={"stay": -0.7, "move": -0.7 - len(str(body["messages"])) % 3})


def test_schelling_runs_in_plain_solaraviz_with_mesas_grid_beside_our_inspector(browser, server, tmp_path):
    server.respond = restless
    (tmp_path / "page.py").write_text(
        f"import sys\nsys.path.insert(0, {str(ROOT / 'examples')!r})\nimport schelling\n"
        f"schelling.Schelling.default_llm = {server.spec!r}\nfrom schelling_page import page\n"
    )
    with served_by_solara(tmp_path, "page.py") as url:
        visitor = Visitor(browser, url)
        page, grid = visitor.page, visitor.page.locator(".vue-grid-item img").first
        page.locator(".draw", has_text=re.compile("Step 0: it drew.*Do you stay or move")).wait_for()
        before = grid.get_attribute("src")
        page.get_by_role("button", name="Step").click()
        page.locator(".draw", has_text="Step 1: it drew").wait_for()
        until(lambda: grid.get_attribute("src") != before)
        assert visitor.pictures(".vue-grid-item img") == 1
        assert (visitor.has_in_view(".vue-grid-item img"), visitor.has_in_view(".part select")) == (True, True)
        assert grid.bounding_box()["x"] + grid.bounding_box()["width"] <= page.locator(".inspector").bounding_box()["x"]

        page.locator(".dot.agent").nth(4).click()
        page.locator(".inspector[aria-label='Agent 5']").wait_for()
        assert re.fullmatch(r"Agent 5, at \(\d, \d\)", visitor.text(".part option:checked"))
        assert visitor.text(".lines .chosen").split()[-1] in visitor.text(".draw summary")
        assert visitor.count(".chart .curve") == 2
        page.get_by_role("button", name="Reset").click()
        page.locator(".draw", has_text="Step 0: it drew").wait_for()
        assert not visitor.problems
        visitor.context.close()
    assert "Traceback" not in (tmp_path / "app.log").read_text()


def test_ones_own_components_show_the_step_on_screen_and_cost_no_calls(browser, server, tmp_path):
    server.respond = restless
    (tmp_path / "own.py").write_text(OWN)
    named = ["--component", "own.py:every", "--component", "own.py:Counter", "--llm", server.spec]
    with served(tmp_path, ROOT / "examples" / "schelling.py:Schelling", *named) as url:
        visitor = Visitor(browser, url, "schelling?width=5")
        visitor.press("0 clicks")
        grids = []
        for step in 2, 1, 2:
            asked = len(server.requests)
            visitor.page.get_by_label("Time").fill(str(step))
            visitor.sees(".own", f"Step {step} has")
            visitor.sees(".headline", f"Step {step}")
            assert (
                re.search(r"Happy [^.]*?(\d+)\.", visitor.text(".shows"))[1]
                == visitor.text(".own:has-text('happy')").split()[-2]
            )
            until(lambda: visitor.page.locator(".own img").first.get_attribute("src") not in grids[-1:])
            grids.append(visitor.page.locator(".own img").first.get_attribute("src"))
        assert (len(server.requests), server.repeats, visitor.pictures(".own img")) == (asked, 0, 2)
        visitor.sees(".own", "1 clicks")
        visitor.sees(".own", "This component failed")
        assert not visitor.problems
        visitor.context.close()
    assert "ZeroDivisionError: division by zero (own.py, line" in (tmp_path / "app.log").read_text()


@pytest.mark.parametrize("name", MAIN_STUDIES)
def test_a_study_works_in_plain_solaraviz_and_as_a_dashboard(name):
    import ipyvuetify
    import solara
    from mesa.visualization import SolaraViz

    from llmabm.visualization.mesa_components import PartWidget
    from llmabm.visualization.page import PageWidget

    recorded = next(each for each in recordings().values() if each.study == name)
    model = recorded.model()
    again = {"llm": recorded.llm_name, "session": recorded.session(), "seed": 0, **recorded.settings}
    mesas = SolaraViz(model, components=components(type(model)), model_params=again)
    _, page = solara.render(solara.AppLayout([mesas]), handle_error=False)
    before = [each.part_json for each in page.find(PartWidget).widgets]
    page.find(ipyvuetify.Btn, children=["Step"]).widget.click()
    after = [each.part_json for each in page.find(PartWidget).widgets]
    assert (model.current_step, len(after), before[0] != after[0], '"call"' in after[3]) == (1, 4, True, True)
    page.find(ipyvuetify.Btn, children=["Reset"]).widget.click()
    page.close()

    own = lambda model: solara.Button(f"At {model.current_step}")  # noqa: E731
    _, page = solara.render(dashboard(recorded.name, components=[own]), handle_error=False)
    widget = page.find(PageWidget).widget
    until(
        lambda: (
            widget.vue_act([{"do": "open", "value": "?_step=1", "id": time.time()}])
            or '"step": 1' in widget.status_json
        )
    )
    widget.vue_act([{"do": "poll", "id": 0}])
    assert page.find(ipyvuetify.Btn).widget.children == ["At 1"]
    page.close()


def test_what_is_no_model_or_no_component_is_named():
    with pytest.raises(InputError, match="takes a subclass"):
        components(dict)
    with pytest.raises(InputError, match="not a str"):
        dashboard("debate-135M", components=["default"])
