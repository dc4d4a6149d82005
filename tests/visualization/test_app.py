"""The app in headless Chromium, on a wide screen and on a phone."""

import re
import threading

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
# Every headline that reaches the page, in order.
WATCH = """() => { window.seen = []; const headline = document.querySelector(".headline");
    new MutationObserver(() => seen.push(headline.innerText))
    .observe(headline, {characterData: true, subtree: true}); }"""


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
    """It has no downloaded model, and any download would go to the mock."""
    folder = tmp_path_factory.mktemp("app")
    hub = {"HF_HUB_CACHE": str(folder / "hub"), "HF_ENDPOINT": mock.spec.partition("@")[2]}
    with served(folder, EXAMPLE, "--llm", mock.spec, "--llm-option", "concurrency=32", **hub) as url:
        yield url, folder
    assert "Traceback" not in (folder / "app.log").read_text()


@pytest.fixture(params=[1280, 390])
def visit(request, browser, app, mock):
    visitors = []

    def visitor(address="", url=app[0]):
        visitors.append(Visitor(browser, url, address, request.param))
        return visitors[-1]

    yield visitor
    mock.respond, mock.latency = conformist, 0
    for each in visitors:
        assert "Traceback" not in each.text("body")
        each.context.close()
        assert not each.problems


def vote(body):
    return completion(body, "park", top={"park": -0.4, "library": -1.2})


def test_every_page_is_a_lesson_that_steps_inspects_and_resets(visit):
    visitor = visit()
    assert visitor.count(".card") == 1 + len(PAGES)
    for title, (source, *_) in PAGES.items():
        visitor.tab(title)
        visitor.sees(".board .panel")
        assert visitor.text(".badge") == f"Recorded: {source.llm_name}"
        assert (visitor.text("h1"), visitor.count(".experiments button")) == (source.lesson.question, 3)
        assert all(len(visitor.text(part)) > 100 for part in (".looking", ".paper"))
        first = visitor.text(".headline")
        visitor.press("Step")
        visitor.sees_no(".headline", first)
        visitor.sees(".shows", "This run shows")
        agents = visitor.page.locator(".lines .agent" if title == "Scenario" else ".dot.agent")
        agents.nth(1 if title == "Town" else -1).click()  # Most of the town is asleep.
        visitor.sees(".inspector .call .turn")
        visitor.press("Close the inspector")
        assert visitor.pictures() == visitor.count(".board .picture") == (title == "Debate")
        assert visitor.count(".curve path[d^=M]") or title == "Town"
        visitor.press("Reset")
        visitor.sees(".headline", first)
        assert not visitor.count(".problem")


def test_from_the_front_page_a_consensus_forms_and_melts(visit):
    visitor = visit()
    visitor.page.locator(".card", has_text="Debate").click()
    visitor.sees(".shows", re.compile("5 for O and 5 for I. Now: 10 for [OI]"))
    visitor.press("Melt it")
    visitor.sees(".watch", "until round 5")
    visitor.sees(".headline", "Round 5")
    visitor.sees(".shows.side1", re.compile(r"Temperature: 2[\s\S]*Now: \d for O and \d for I"))
    visitor.press("Build echo chambers")
    visitor.sees(".shows", "10 for O in chamber 1; 10 for I in chamber 2")
    visitor.sees("[data-name=homophily]")


def test_the_party_is_traced_to_a_third_hand_hearer(visit):
    visitor = visit()
    visitor.page.locator(".card", has_text="Town").click()
    visitor.sees(".lines p", re.compile(r"Rosa → \w+ → \w+ → \w+ \(third hand.*Rosa's hosting a lantern party"))
    visitor.sees(".headline", "Monday, 7 pm")
    visitor.sees("h3", "Failures: ")
    visitor.sees(".warnings", "no usable answer")
    visitor.press("candidacy")
    visitor.sees(".shows", "Tom running for mayor")
    visitor.page.get_by_label("Time").fill("0")
    visitor.sees(".shows", "1 of 25")
    visitor.press("Next talk")
    visitor.sees(".lines p", re.compile(r"^\w+ to \w+, \d\d:15"))
    visitor.page.locator(".lines .agent").first.click()
    visitor.press("Have you heard any news?")
    visitor.sees(".answer", "Have you heard")
    assert "No answer" not in visitor.text(".answer")


def test_the_surveys_verdict_is_read_and_its_questions_chosen(visit):
    visitor = visit()
    visitor.page.locator(".card", has_text="Survey").click()
    visitor.sees(".shows", "For the average answer: ")
    visitor.sees(".lines", "Fit to use for means")
    visitor.press("vote")
    visitor.sees(".chart", "% for Bob Dole")
    assert "1-everyone-s-answers.svg" in visitor.download("Figures").namelist()


def test_the_news_shows_its_control_and_exports_every_intervention(visit):
    visitor = visit("news?temperature=1&_step=20")
    visitor.sees(".headline", "2025")
    visitor.page.locator(".dot.agent").first.click()
    visitor.sees(".call[open] .chances", "At temperature 1")
    opened = visitor.page.locator(".call[open] summary").all_inner_texts()
    assert opened == ["Step 20: survey (scored)", "Step 20: control (scored)"]
    visitor.press("Close the inspector")
    assert {"agents.csv", "facts/agents.csv", "counterfactual/agents.csv"} <= set(visitor.download("Data").namelist())


def test_a_student_takes_a_seat_and_a_reload_keeps_the_game(visit):
    visitor = visit("games")
    visitor.press("Take a seat")
    for number, amount in enumerate(["20", "0"], 1):
        visitor.sees(".move", f"Round {number}.")
        visitor.press(amount)
    visitor.sees(".move", "Round 3.")
    visitor.sees(".badge", "Rule-based")
    earned = visitor.text(".headline")
    until(lambda: "_moves=20,0" in visitor.page.evaluate("location.hash"))
    visitor.page.reload()
    visitor.sees(".headline", earned)


def test_two_settings_are_compared_and_a_run_is_forked_from_the_step_on_screen(visit):
    visitor = visit("debate?_step=3")
    visitor.sees(".headline", "Round 3")
    visitor.press("Fork from this step")
    visitor.sees(".shows.side1", "After step 3")
    visitor.control("bias").fill("1")
    visitor.sees(".command", "fork runs/a --step 3")
    visitor.page.get_by_label("Time").fill("12")
    visitor.sees(".shows.side1", "Now: 10 for O")
    visitor.press("Stop comparing")
    visitor.press("Compare side by side")
    visitor.control("agents").select_option("spin")
    visitor.sees(".side1 h3", "Spin agents")
    assert (visitor.text(".side0 h3"), visitor.text(".command").count("--seed 0")) == ("A LLM agents", 2)


@pytest.mark.parametrize("button", ["Compare side by side", "Fork from this step"])
def test_a_setting_made_before_a_comparison_is_on_screen_goes_to_b(visit, button):
    visitor = visit("debate?_step=3")
    visitor.sees(".headline", "Round 3")
    visitor.page.get_by_role("button", name=button).evaluate(
        """(button) => { button.click(); const bias = document.querySelector("[data-name=bias] input");
        bias.value = 1; bias.dispatchEvent(new Event("change")); }"""
    )
    visitor.sees(".command", "bias=1")
    assert ["bias=1" in line for line in visitor.text(".command").splitlines()] == [False, True]


def test_settings_survive_a_tab_a_recording_a_reload_and_being_shared(visit):
    visitor = visit("debate")
    visitor.control("conformity").fill("2")
    visitor.sees(".command", "conformity=2")
    visitor.choose_source("debate-360M")
    visitor.sees(".badge", "360M")
    visitor.tab("Survey")
    visitor.page.reload()
    visitor.sees("h1", "survey")
    visitor.tab("Debate")
    visitor.press("Step")
    visitor.sees(".headline", "Round 1")
    until(lambda: "_step=1" in visitor.page.evaluate("location.hash"))
    student = visit(visitor.page.evaluate("location.hash")[1:])
    student.sees(".headline", visitor.text(".headline"))
    assert (student.control("conformity").input_value(), student.text(".badge")) == ("2", visitor.text(".badge"))
    student.press("Default settings")
    student.sees_no(".command", "conformity")
    assert "conformity=2" in visitor.text(".command")
    visitor.page.go_back()
    visitor.sees("h1", "survey")


def test_twelve_agents_are_marked_before_play_with_a_way_on(visit):
    visitor = visit("debate")
    visitor.control("n").fill("12")
    visitor.sees(".marked", "Agents")
    visitor.sees(".problem", "does not cover")
    assert visitor.page.get_by_role("button", name="Play").is_disabled()
    visitor.press("Use rule-based agents")
    visitor.sees(".badge", "Rule-based")
    visitor.press("Step")
    visitor.sees(".headline", "Round 1")
    assert (visitor.count(".dot"), visitor.count(".problem")) == (12, 0)


def test_under_load_play_skips_no_round_and_a_late_pause_does_not_restart(visit):
    visitor = visit("debate")
    visitor.sees(".headline", "Round 0")
    visitor.page.evaluate(WATCH)
    visitor.page.evaluate("setInterval(() => { for (const end = Date.now() + 700; Date.now() < end; ); }, 1000)")
    visitor.press("Play")
    visitor.sees(".headline", "Round 12")
    visitor.sees("button.play", "Play")
    visitor.page.locator("button.play").click(force=True)
    visitor.page.locator(".dot.agent").first.click()  # Its answer comes after any that the click had.
    visitor.sees(".inspector")
    assert [int(each.split()[1]) for each in visitor.page.evaluate("seen")] == list(range(1, 13))


def test_the_keyboard_alone_plays_sets_and_inspects(visit):
    visitor = visit("debate")
    visitor.sees(".dot")
    keys = visitor.page.keyboard

    def tab_to(name):
        focused = "document.activeElement.getAttribute('aria-label') || document.activeElement.innerText || ''"
        for _ in range(60):
            keys.press("Tab")
            if visitor.page.evaluate(focused).startswith(name):
                return
        raise AssertionError(name)

    tab_to("Step")
    keys.press("Enter")
    visitor.sees(".headline", "Round 1")
    tab_to("Agent 2 ")
    keys.press("Enter")
    visitor.sees(".inspector:focus", "Agent 2")
    keys.press("Escape")
    visitor.sees(".dot:focus")
    tab_to("Temperature")
    keys.press("ArrowRight")
    visitor.sees(".command", "temperature=0.25")


def test_a_question_of_ones_own_goes_to_a_live_model_and_stays_text(visit, mock):
    mock.respond = lambda body: completion(body, "Yes", top={"Yes": -0.4, "No": -1.2})
    visitor = visit("debate")
    assert visitor.control("question").is_disabled()
    visitor.choose_source("live-1")
    visitor.control("question").fill(MARKUP)
    visitor.control("question").press("Enter")
    visitor.sees(".legend", "Yes")
    visitor.page.locator(".dot.agent").first.click()
    visitor.sees(".inspector .turn", MARKUP)
    assert (visitor.count("#bold"), "the reply begins" in visitor.text(".inspector")) == (0, False)
    assert "onerror" in str(mock.requests[-1])


def test_a_slow_model_leaves_the_buttons_working_and_an_error_can_be_resumed(visit, mock):
    held = threading.Event()
    mock.respond = lambda body: held.wait(120) and vote(body)
    visitor = visit("referendum")
    visitor.sees("[data-name=n]", "Number of agents")
    assert visitor.text(".badge").startswith("Live: openai:mock")
    visitor.press("Play")
    visitor.sees(".activity", "Asking the model")
    visitor.press("Pause")
    visitor.control("seed").fill("1")
    visitor.sees(".activity", "Waiting")  # Both have answered, though the server has not.
    held.set()
    visitor.sees(".headline", "Step 0")

    mock.respond = lambda body: error(401, MARKUP)
    visitor.press("Play")
    visitor.sees(".problem", "401")
    mock.respond = vote
    visitor.press("Try again")
    visitor.sees(".headline", "Step 5")
    assert not visitor.count(".problem, #bold")


def test_only_play_plays_a_live_model_and_it_starts_from_a_setting_not_yet_answered(visit, mock):
    mock.respond = vote
    visitor = visit()
    visitor.page.locator(".card", has_text="Referendum").click()
    visitor.sees(".headline", "Step 0")
    run_then_reset = ".experiments button:first-of-type, .transport button:nth-of-type(3)"
    visitor.page.evaluate("(both) => document.querySelectorAll(both).forEach((each) => each.click())", run_then_reset)
    visitor.sees(".watch")
    assert (visitor.text("button.play"), visitor.text(".headline")) == ("Play", "Step 0")

    visitor.page.get_by_label("Time").fill("5")
    visitor.sees(".headline", "Step 5")
    visitor.page.evaluate(
        """() => { window.seen = []; const seed = document.querySelector("[data-name=seed] input"); seed.value = 3;
        setInterval(() => seen.push(document.querySelector(".time").value), 20);
        seed.dispatchEvent(new Event("change")); document.querySelector("button.play").click(); }"""
    )
    visitor.sees(".command", "--seed 3")
    visitor.sees(".headline", "Step 5")
    assert {*"1234"} <= set(visitor.page.evaluate("seen"))


def test_a_live_town_asks_before_it_downloads_the_embedder(visit, app, mock):
    pytest.importorskip("torch", reason="a live town embeds its memories")
    mock.respond = lambda body: completion(body, "5", top={"5": -0.1})
    visitor = visit("town?_source=live-1")
    visitor.sees(".board, .problem")
    if not visitor.count(".problem"):
        visitor.press("Play")
    visitor.sees(".problem", "all-MiniLM-L6-v2, which is not on this computer yet")
    visitor.sees(".problem button", "Download it")
    assert not (app[1] / "hub").exists()


def test_folders_are_offered_and_their_text_stays_text(visit, app):
    persona = MARKUP.replace("{", "{{").replace("}", "}}")
    run("debate", app[1] / "runs" / "mine", llm=Fake(debate_scores), n=3, rounds=1, prompts={"persona": persona})
    visitor = visit("open-a-folder")
    visitor.page.get_by_label("A folder on this computer").fill("nowhere")
    visitor.press("Open")
    visitor.sees(".notice", "nowhere")
    visitor.press("runs/mine")
    visitor.sees(".board img")
    assert visitor.pictures() > 0
    visitor.choose_source("mine-0")
    visitor.page.locator(".dot.agent").first.click()
    assert (visitor.text(".inspector .persona"), visitor.count("#bold")) == (MARKUP, 0)


def test_a_class_steps_through_folders_and_sees_no_path_or_address(visit, tmp_path, monkeypatch, mock):
    monkeypatch.setattr(on_miss, "from_spec", lambda *_: Words())
    run("town", "town", llm=townsfolk(), n=6, hours=3, embedder="words", checker="words")
    run("news", "news", llm=newsy(), n=5, last_year=2012)
    mock.respond = lambda body: error(401, "No")
    with served(tmp_path, EXAMPLE, tmp_path / "town", tmp_path / "news", "--shared", "--llm", mock.spec) as url:
        visitor = visit("folders", url)
        for source, last, headline in ("1-town-0", "36", "Monday, 9 am"), ("2-news-0", "7", "2012"):
            visitor.choose_source(source)
            visitor.sees(f".time[max='{last}']")
            visitor.page.get_by_label("Time").fill(last)
            visitor.sees(".headline", headline)
        seen = visitor.text("body")
        visitor.tab("Referendum")
        visitor.press("Step")
        visitor.sees(".problem")
        assert not re.search(f"127.0.0.1|{tmp_path}|examples/|Open a folder", seen + visitor.text("body"))
    assert "401" in (tmp_path / "app.log").read_text()


@pytest.mark.parametrize("name", [setups[0].study.name for setups in PAGES.values()])
def test_a_study_works_in_plain_solaraviz_and_as_a_dashboard(name):
    import ipyvuetify
    import solara
    from mesa.visualization import SolaraViz

    from llmabm.batch.recordings import recordings
    from llmabm.visualization import dashboard
    from llmabm.visualization.page import PageWidget

    recorded = next(each for each in recordings().values() if each.study == name)
    model = recorded.model()
    again = {"llm": recorded.llm_name, "session": recorded.session(), "seed": 0, **recorded.settings}
    _, page = solara.render(solara.AppLayout([SolaraViz(model, components=[], model_params=again)]), handle_error=False)
    page.find(ipyvuetify.Btn, children=["Step"]).widget.click()
    assert model.current_step == 1
    page.find(ipyvuetify.Btn, children=["Reset"]).widget.click()
    page.close()

    _, page = solara.render(dashboard(recorded.name), handle_error=False)
    widget = page.find(PageWidget).widget
    until(lambda: widget.vue_act({"do": "open", "value": ""}) or "headline" in widget.boards_json)
    page.close()
