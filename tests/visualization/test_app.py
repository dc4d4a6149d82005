"""The app in headless Chromium, on a wide screen and on a phone."""

import contextlib
import random
import re
import threading

import pytest
from browsing import Cable, Visitor, served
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
    visitor.sees(".shows", re.compile("6 for O and 5 for I. Now: 11 for [OI]"))
    visitor.press("Melt it")
    visitor.sees(".watch", "until round 3")
    visitor.sees(".headline", re.compile(r"A: Round \d+ of 12: m = 1.00. B: Round \d+ of 12: m = -?0\."))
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
    visitor.page.locator(".card[href='#survey']").click()
    visitor.sees(".shows", "For the average answer: ")
    visitor.sees(".lines", "Fit to use for means")
    visitor.press("vote")
    visitor.sees(".chart", "% for Bob Dole")
    visitor.sees(".shows", "on the question \u201cvote\u201d")
    assert "Question: vote" in visitor.download("Figures").read("1-everyone-s-answers.svg").decode()


def test_the_news_shows_its_control_and_exports_every_intervention(visit):
    visitor = visit("news?temperature=1&_step=20")
    visitor.sees(".headline", "2025")
    visitor.page.locator(".dot.agent").first.click()
    visitor.sees(".draw[open] .chances", "The odds that it drew from")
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
    visitor.sees(".shows.side1", "Now: 11 for O")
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
    visitor.sees(".activity", "Asking the LLM")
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
    visitor.sees(".dot")
    assert visitor.has_in_view("button.play")
    visitor.press("The folder's report")
    visitor.sees(".board img[alt=dynamics]")
    assert visitor.pictures() > 0
    visitor.choose_source("mine-0")
    visitor.page.locator(".dot.agent").first.click()
    assert (visitor.text(".inspector .persona"), visitor.count("#bold")) == (MARKUP, 0)


def test_a_class_steps_through_folders_and_sees_no_path_or_address(visit, tmp_path, monkeypatch, mock):
    monkeypatch.setattr(on_miss, "from_spec", lambda *_: Words())
    run("town", "town", llm=townsfolk(), n=6, hours=3, embedder="words", checker="words")
    run("news", "news", llm=newsy(), n=5, last_year=2012)
    mock.respond = lambda body: error(401, "No")
    (home := tmp_path / "Ann  Lee").mkdir()
    folders = [(tmp_path / name).rename(home / name) for name in ("town", "news")]
    with served(tmp_path, EXAMPLE, *folders, "--shared", "--llm", mock.spec) as url:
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
        assert not re.search(
            f"127.0.0.1|{tmp_path.name}|Ann  Lee|examples/|Open a folder", seen + "".join(visitor.received)
        )
    assert "401" in (tmp_path / "app.log").read_text()


def test_the_inspector_shows_the_odds_that_were_drawn_from(visit):
    visitor = visit("debate?start=0&bias=1&conformity=0&_step=1")
    visitor.sees(".headline", "Round 1")
    visitor.page.locator(".dot.agent").first.click()
    visitor.sees(".draw", "it drew \u201cO\u201d")
    drawn_from, llms_own = (float(visitor.text(f"{each}[open] td + td")[:-1]) for each in (".draw", ".call"))
    assert llms_own < 30 < 90 < drawn_from


def test_two_llms_stand_side_by_side_with_one_colour_a_vote_and_the_same_axes(visit, mock):
    mock.respond = vote
    visitor = visit("debate")
    visitor.press("Compare side by side")
    visitor.sees(".sides")
    visitor.choose_source("debate-1.7B")
    visitor.sees(".shows.side1", "debate-1.7B")
    assert [each.split("-")[1] for each in visitor.page.locator(".badge").all_inner_texts()] == ["135M", "1.7B"]

    visitor = visit("referendum?b.seed=3&b.n=6")
    visitor.press("Step")
    visitor.sees(".headline", "Step 1")
    looks = "(dots) => dots.map((dot) => dot.querySelector('.mark').textContent + dot.firstChild.getAttribute('fill'))"
    pairs = set(visitor.page.eval_on_selector_all(".dot", looks))
    assert len(pairs) == len({each[0] for each in pairs}) == len({each[1:] for each in pairs}) > 1
    ticks = [visitor.page.locator(f".chart.side{side} .tick").all_text_contents() for side in "01"]
    assert ticks[0] == ticks[1] != []


def test_the_disguised_game_says_which_game_people_played(visit):
    visitor = visit("games?form=disguised&_step=2")
    visitor.sees(".chart", "real people in the plain game")
    visitor.sees(".shows", "in % of the stake")


def test_the_towns_data_wait_for_its_end_and_all_its_memories_can_be_searched(browser, tmp_path):
    with served(tmp_path) as url:
        visitor = Visitor(browser, url, "town")
        visitor.sees(".headline", "Monday")
        data = visitor.download("Data")
        assert (len(data.read("model.csv").splitlines()), b"says" in data.read("interviews.jsonl")) == (578, True)
        visitor.press("See who comes")
        visitor.sees(".headline", "Tuesday, 6 pm")
        for dot in visitor.page.locator(".large .dot.agent").all():
            dot.click(trial=True)  # It fails if another lies over it.
        visitor.page.locator(".large .dot.agent").first.click()
        visitor.sees(".inspector summary", re.compile(r"Memories \((\d{3}|[4-9]\d)\)"))
        visitor.page.get_by_label("Search its memories").fill("LANTERN")
        visitor.sees(".inspector details[open] p", re.compile("^Monday .*lantern"))
        rows = visitor.page.locator("details:has(summary:text('Memories')) p").all_inner_texts()
        assert all("lantern" in row.lower() for row in rows)
        visitor.context.close()


def test_a_live_game_survives_a_double_click_a_reload_and_an_outage_and_reset_starts_anew(visit, mock):
    def fickle(body):
        best, other = map(str, luck.sample(range(10), 2))
        if "Answer with exactly one of" in (question := body["messages"][-1]["content"]):
            best, other, *_ = question.rpartition("one of: ")[2].rstrip(".").split(", ")
        return completion(body, best, top={best: -0.5 - luck.random(), other: -1 - luck.random()})

    def played():
        return visitor.page.locator(".panel", has_text="What the game told you").locator(".lines p").all_inner_texts()

    luck, mock.respond = random.Random(0), fickle
    visitor = visit("games?_source=live-1")
    visitor.press("Take a seat")
    visitor.sees(".move", "Round 1.")
    visitor.page.get_by_role("button", name="20", exact=True).dblclick(delay=150)
    visitor.sees(".move", "Round 2.")
    visitor.press("3")
    visitor.sees(".move", "Round 3.")
    before, asked = played(), len(mock.requests)
    visitor.page.reload()
    visitor.sees(".move", "Round 3.")
    assert (played(), len(mock.requests), "_moves=20,3" in visitor.page.url) == (before, asked, True)

    mock.respond = lambda body: error(401, "It is down.")
    visitor.press("7")
    visitor.sees(".problem", "Your game is kept")
    assert visitor.page.locator(".problem button").all_inner_texts() == ["Try again"]
    visitor.page.reload()
    visitor.sees(".problem", "Your game is kept")
    mock.respond = fickle
    visitor.press("Try again")
    visitor.sees(".move", "Round 4.")
    assert played()[1:] == before

    visitor.press("Reset")
    visitor.sees(".move", "Round 1.")
    visitor.press("Return to your last game")
    visitor.sees(".move", "Round 4.")
    visitor.press("Reset")
    visitor.sees(".move", "Round 1.")
    visitor.page.reload()
    visitor.sees(".transport")
    visitor.page.go_back()
    visitor.sees(".move", "Round 4.")
    assert played()[1:] == before


def test_a_double_click_plays_one_move_and_a_question_of_punishment_says_what_it_is_about(visit):
    visitor = visit("games?seat=true&treatment=punishment")
    visitor.sees(".move", "Round 1.")
    visitor.press("9")
    visitor.sees(".move", "Round 1, member 1 of 3")
    zero = visitor.page.get_by_role("button", name="0", exact=True)
    zero.click()
    visitor.sees(".move", "Round 1, member 2 of 3")
    zero.dispatch_event("click", {"detail": 2})
    visitor.press("1")
    visitor.sees(".move", "Round 1, member 3 of 3")
    assert visitor.page.url.endswith("_moves=9,0,1")


def test_a_student_types_what_they_do_in_a_live_scenario(visit, mock):
    def agreeable(body):
        if not body.get("logprobs"):
            return completion(body, "I think it over.")
        return completion(body, "none", top={"none": -0.1, "Yes": -0.2, "No": -3})

    mock.respond = agreeable
    visitor = visit("scenario?file=bargain")
    visitor.control("seat").select_option("Kit")
    visitor.sees(".problem", "needs a live LLM")
    visitor.page.locator(".problem button", has_text="Use Live").click()
    visitor.sees(".badge", "Live")
    visitor.press("Play")
    visitor.sees(".move", "Kit's turn")
    visitor.page.get_by_label("Your move").fill(f"I whistle, {MARKUP}")
    visitor.page.keyboard.press("Enter")
    visitor.sees(".move", "round 2 of 3")
    visitor.sees(".lines", "I whistle")
    visitor.page.reload()
    visitor.sees(".move", "round 2 of 3")
    assert (visitor.count("#bold"), "worth 30" in visitor.text(".run"), "worth 70" in visitor.text(".run")) == (
        0,
        True,
        False,
    )


def test_play_goes_on_after_the_network_drops_for_three_seconds(visit, app):
    with contextlib.closing(Cable(app[0])) as cable:
        visitor = visit("debate", cable.url)
        visitor.sees(".headline", "Round 0")
        visitor.page.evaluate(WATCH)
        visitor.press("Play")
        visitor.sees(".headline", "Round 2")
        cable.is_cut = True
        visitor.page.wait_for_timeout(3000)
        cable.mend()
        visitor.sees(".headline", "Round 12")
        assert [int(each.split()[1]) for each in visitor.page.evaluate("seen")] == list(range(1, 13))


def test_on_a_phone_the_picture_and_play_stay_in_view(browser, app):
    visitor = Visitor(browser, app[0], width=390)
    for title in "Debate", "Town", "News", "Games":
        visitor.tab(title)
        visitor.page.locator(".experiments button").nth(1).click()
        visitor.sees(".watch")
        visitor.sees(".panel.first > svg")
        for place in "nav", ".settings h2:last-of-type":
            visitor.page.locator(place).scroll_into_view_if_needed()
            assert (visitor.has_in_view("button.play"), visitor.has_in_view(".panel.first > svg")) == (True, True)
    visitor.context.close()


def test_a_slider_of_ones_own_model_runs_at_either_end(visit, mock):
    mock.respond = vote
    visitor = visit("referendum")
    for end in "min", "max":
        visitor.control("n").fill(value := visitor.control("n").get_attribute(end))
        visitor.sees(".command", f"n={value}")
        visitor.press("Step")
        visitor.sees(".headline", "Step 1")
        assert (visitor.count(".dot"), visitor.count(".problem")) == (int(value), 0)


def test_an_edit_is_announced_and_a_reload_runs_it(browser, tmp_path):
    source = "from llmabm import *\nclass Own(LLMModel):\n    'First?'\n    total_steps = 5\n    def step(self): pass\n"
    (tmp_path / "own.py").write_text(source)
    with served(tmp_path, "own.py:Own") as url:
        visitor = Visitor(browser, url, "own")
        visitor.press("Play")
        visitor.sees(".headline", "Step 5")
        visitor.page.wait_for_url("**_step=5**")
        (tmp_path / "own.py").write_text(source + "?")
        visitor.press("Reset")
        visitor.sees(".notice", "You have edited your code")
        visitor.page.reload()
        visitor.sees("body", "Cannot import own.py")
        (tmp_path / "own.py").write_text(source.replace("First", "Second"))
        visitor.page.reload()
        visitor.sees("h1", "Second?")
        assert not visitor.count(".notice")
        visitor.context.close()
