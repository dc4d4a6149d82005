"""The app in headless Chromium."""

import re
import threading
import zipfile

import pytest
from browsing import QUIET, Visitor, chromium, served
from helpers import EXAMPLE, Fake, debate_scores, until
from mock_server import MockServer, completion, conformist, error
from newsroom import newsy
from townsfolk import Words, townsfolk

from llmabm.batch import run
from llmabm.llm import on_miss
from llmabm.visualization.options import AppOptions

pytestmark = pytest.mark.browser
PAGES = AppOptions().pages()
MARKUP = '<img src=x onerror="throw 1"><b id=bold>{{ 6 * 7 }}</b>'


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=QUIET)


@pytest.fixture(scope="module")
def mock():
    server = MockServer()
    yield server
    server.close()


@pytest.fixture(scope="module")
def app(tmp_path_factory, mock):
    folder = tmp_path_factory.mktemp("app")
    with served(folder, EXAMPLE, "--llm", mock.spec, "--llm-option", "concurrency=32") as url:
        yield url
    assert "Traceback" not in (folder / "app.log").read_text()


@pytest.fixture
def visit(browser, app, mock):
    visitors = []

    def visitor(tab=None, url=app):
        visitors.append(Visitor(browser, url))
        if tab:
            visitors[-1].tab(tab)
            visitors[-1].sees(".command", f"run {tab.lower()}")
            visitors[-1].sees(".board")
        return visitors[-1]

    yield visitor
    mock.respond, mock.latency = conformist, 0
    for each in visitors:
        assert "Traceback" not in each.text("body")
        each.context.close()
        assert not each.problems


@pytest.mark.parametrize("title", PAGES)
def test_a_page_steps_plays_pauses_resets_and_inspects(visit, title):
    visitor, source = visit(title), PAGES[title][0]
    assert visitor.text(".badge") == f"Recorded: {source.llm_name}"
    first = visitor.text(".headline")
    visitor.press("Step")
    visitor.sees_no(".headline", first)
    second = visitor.text(".headline")
    visitor.page.locator(".dot.agent").nth(1 if title == "Town" else -1).click()  # Most of the town is still asleep.
    visitor.sees(".inspector .call .turn")
    assert visitor.pictures() == visitor.page.locator(".board .chart").count() >= (title != "Town")
    visitor.press("Play")
    visitor.sees_no(".headline", second)
    visitor.page.get_by_role("button", name=re.compile("^(Pause|Reset)$")).first.click()
    visitor.sees("button", "Play")
    visitor.press("Reset")
    visitor.sees(".headline", first)
    assert not visitor.page.locator(".problem").count()


@pytest.mark.parametrize("title", PAGES)
def test_each_control_changes_the_run_or_says_that_it_needs_a_live_model(visit, title):
    visitor, source = visit(title), PAGES[title][0]
    for name, control in source.controls.items():
        now = source.start[name]
        if isinstance(now, bool):
            visitor.page.get_by_text(name, exact=True).click()
        elif isinstance(control, list):
            visitor.select(name, str(next(value for value in control if value != now)))
        else:
            visitor.slide(name, "ArrowLeft" if now > control.low else "ArrowRight")
        visitor.sees(".command", re.compile(r"--seed [^0]" if name == "seed" else rf"\b{name}=(?!{now}(\s|$))"))
        visitor.sees(".board, .problem")
        assert all("needs a live model" in text for text in visitor.page.locator(".problem").all_inner_texts())


def test_visitors_are_independent_and_rules_are_told_from_recordings(visit):
    one, other = visit("Debate"), visit("Debate")
    one.select("agents", "spin")
    one.sees(".badge", "Rule-based")
    other.press("Step")
    other.sees(".headline", "Round 1")
    assert "Round 0" in one.text(".headline")
    assert "Recorded" in other.text(".badge")
    for button, inside in ("Data", "agents.csv"), ("Figures", "1-llm-agents.svg"):
        with other.page.expect_download() as download:
            other.page.get_by_role("button", name=button).click()
        assert inside in zipfile.ZipFile(download.value.path()).namelist()


def test_a_slow_model_leaves_the_buttons_working_and_an_error_can_be_resumed(visit, mock):
    def vote(body):
        return completion(body, "park", top={"park": -0.4, "library": -1.2})

    visitor = visit()
    assert visitor.text(".badge").startswith("Live: openai:mock")
    mock.respond, mock.latency = lambda body: mock.released.wait(120) and vote(body), 5
    visitor.press("Play")
    visitor.sees(".activity", "Asking the model")
    visitor.press("Pause")
    visitor.sees("button", "Play")
    visitor.press("Reset")
    visitor.sees(".activity", "Waiting")  # Both have answered, though the server has not.
    mock.released.set()
    visitor.sees(".headline", "Step 0")

    mock.respond, mock.latency = lambda body: error(401, MARKUP), 0
    visitor.press("Step")
    visitor.sees(".problem", "401")
    mock.respond = vote
    visitor.press("Resume")
    visitor.sees(".headline", "Step 5")
    assert not visitor.page.locator(".problem, #bold").count()


@pytest.mark.parametrize("title", PAGES)
def test_each_page_answers_its_buttons_while_a_reply_takes_five_seconds(visit, mock, title):
    if title == "Town":
        pytest.importorskip("torch", reason="a live town embeds its memories")
    held, asked = threading.Event(), len(mock.requests)
    mock.respond, mock.latency = lambda body: held.wait(120) and error(401, "no"), 5
    visitor = visit(title)
    first = visitor.text(".headline")
    visitor.switch_to("Live")
    visitor.press("Play")
    visitor.sees(".activity", "Asking the model")
    until(lambda: len(mock.requests) > asked)
    visitor.press("Pause")
    visitor.sees("button", "Play")
    visitor.press("Reset")
    visitor.sees(".activity", "Waiting")
    assert mock.in_flight == 1  # The new run has not begun beside the old one.
    visitor.switch_to("Recorded")
    held.set()
    visitor.sees(".headline", first)
    visitor.press("Step")
    visitor.sees_no(".headline", first)


def test_a_folder_opens_and_its_text_stays_text(visit, tmp_path):
    run(
        "debate",
        "run",
        llm=Fake(debate_scores),
        n=3,
        rounds=1,
        prompts={"persona": MARKUP.replace("{", "{{").replace("}", "}}")},
    )
    visitor = visit()
    visitor.tab("Open a folder")
    field = visitor.page.get_by_label("A run or sweep folder")
    for path, shown in ("nowhere", ".problem"), (tmp_path / "run", ".board img"):
        field.fill(str(path))
        field.press("Enter")
        visitor.sees(shown)
    assert visitor.pictures() > 0
    visitor.select("Agents' replies", "run 0")
    visitor.page.locator(".dot.agent").first.click()
    assert visitor.text(".inspector .persona") == MARKUP
    assert not visitor.page.locator("#bold").count()


def test_the_town_and_the_news_are_drawn_from_their_folders(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(on_miss, "from_spec", lambda *_: Words())
    run("town", "town", llm=townsfolk(), n=6, hours=3, embedder="words")
    run("news", "news", llm=newsy(), n=5, last_year=2012)
    with served(tmp_path, "town", "news") as url:
        visitor = visit(url=url)
        visitor.select("Agents' replies", "town, run 0")
        visitor.sees(".headline", "Monday, 6 am")
        visitor.slide("time", "End")
        visitor.sees(".headline", "Monday, 9 am")
        visitor.page.locator(".lines .agent").first.click()
        for part in "Plan", "Memories":
            visitor.sees(".inspector summary", part)
        visitor.page.get_by_label("Question").fill("Is it raining?")
        visitor.page.get_by_label("Question").press("Enter")
        visitor.sees(".answer", "needs a live model")
        assert visitor.page.locator(".dot.agent").count() == 6

        visitor.select("Agents' replies", "news, run 0")
        visitor.sees(".headline", "2005")
        visitor.slide("time", "End")
        visitor.sees(".headline", "2012")
        assert visitor.pictures() == 2
    assert "Traceback" not in (tmp_path / "app.log").read_text()


def test_a_shared_app_opens_no_folder_and_has_no_field_to_name_anything(visit, tmp_path):
    with served(tmp_path, "--shared") as url:
        visitor = visit(url=url)
        assert [each.lower() for each in visitor.page.get_by_role("tab").all_inner_texts()] == [*map(str.lower, PAGES)]
        assert not visitor.page.locator("input[type=text]:not([readonly])").count()


@pytest.mark.parametrize("name", [each.study.name for setups in PAGES.values() for each in setups[:1]])
@pytest.mark.filterwarnings("ignore:In a question of purpose:llmabm.LLMWarning")
def test_a_study_works_in_plain_solaraviz_and_as_a_dashboard(name):
    import ipyvuetify
    import solara
    from mesa.visualization import SolaraViz

    from llmabm.batch.recordings import recordings
    from llmabm.visualization import dashboard

    recorded = next(each for each in recordings().values() if each.study == name)
    model = recorded.model()
    again = {"llm": recorded.llm_name, "session": recorded.session(), "seed": 0, **recorded.settings}
    _, page = solara.render(solara.AppLayout([SolaraViz(model, components=[], model_params=again)]), handle_error=False)
    page.find(ipyvuetify.Btn, children=["Step"]).widget.click()
    assert model.current_step == 1
    page.find(ipyvuetify.Btn, children=["Reset"]).widget.click()
    page.close()

    _, page = solara.render(dashboard(recorded.name), handle_error=False)
    page.find(ipyvuetify.Btn, children=["Play"]).assert_single()
    page.close()
