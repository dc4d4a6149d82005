"""Each experiment shows what its lesson promises, on every recording that its page has."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from visiting import Visitor, usual_site

PROMISES = {}


def promise(title):
    return lambda check: PROMISES.setdefault(title, check)


def table(visitor, name, side=""):
    content = io.BytesIO(visitor.table(f"{side}/" * bool(side) + name))
    return pd.read_csv(content) if name.endswith(".csv") else pd.read_json(content, lines=True)


def both(visitor, name):
    return [table(visitor, name, side) for side in "ab"]


def curves(view, place=0):
    return {curve.label: np.array(curve.y) for curve in view.panels[place].lines.curves}


def effect(view):
    return [float(each) for each in re.findall(r"[+-]?\d\.\d\d", view.shows)]


@promise("Watch a consensus form")
def _(visitor, views):
    agents, twin = (table(visitor, f"{folder}model.csv")["m"] for folder in ("", "spin_twin/"))
    assert (agents[0], abs(agents[12]), abs(twin[12]) > 0.8) == (pytest.approx(1 / 11), 1, True)


@promise("Melt it")
def _(visitor, views):
    cold, hot = (each["m"] for each in both(visitor, "model.csv"))
    assert (list(hot[:4]), cold.min() > 0.8, hot[4:].abs().mean() < 0.5) == ([1] * 4, True, True)


@promise("Build echo chambers")
def _(visitor, views):
    """A chamber's dots are on its own half of the picture."""
    gaps = []
    for side in visitor.sides:
        dots = pd.DataFrame(side.run.frames[-1].view.panels[0].dots)
        left, right = (dots["mark"] == "O").groupby(dots["x"] > 80).mean()
        gaps.append(abs(left - right))
    assert (gaps[0] >= 0.9, gaps[1] <= 0.3) == (True, True)


@promise("Trace the party")
def _(visitor, views):
    assert views[0].headline == "Monday, 7 pm"
    assert any("third hand" in line.speaker and "party" in line.words for line in views[0].panels[2].lines)


@promise("Follow the election instead")
def _(visitor, views):
    party = visitor.on_screen()[0][1].view.variants["party"]
    assert ("mayor" in views[0].shows, views[0].headline) == (True, party.headline)
    assert len(views[0].panels[1].ties) > 1
    assert views[0].panels[1].ties != party.panels[1].ties


@promise("See who comes")
def _(visitor, views):
    places = [line.words.rpartition("(")[2] for line in views[0].panels[4].lines]
    assert (views[0].headline, 6 < places.count("the cafe)") < len(places)) == ("Tuesday, 6 pm", True)
    scene = views[0].panels[0]
    spots = np.array([dot[1:3] for dot in scene.dots])
    apart = np.linalg.norm(spots[:, None] - spots, axis=2) + 99 * np.eye(len(spots))
    assert apart.min() > 1.99 * scene.radius
    cafe = [
        cell for room in visitor.sides[0].run.model.layout["rooms"] if "cafe" in room["place"] for cell in room["cells"]
    ]
    is_inside = ((spots > np.min(cafe, axis=0)) & (spots < np.max(cafe, axis=0) + 1)).all(axis=1)
    assert list(is_inside) == [place == "the cafe)" for place in places]


@promise("See whether a party slips")
@promise("Keep the parties apart")
def _(visitor, views):
    paths = curves(visitor.sides[0].run.frames[-1].view)
    assert [len(own) for name, own in paths.items() if name] == [4, 4, 2]
    if visitor.setup.name == "echo-chambers":
        ties = np.array(views[0].panels[1].ties)
        assert np.mean((ties[:, 0] < 80) == (ties[:, 2] < 80)) > 0.75


@promise("Try a topic with the sides reversed")
def _(visitor, views):
    starts = [{name.casefold()[:3]: own[0] for name, own in curves(view).items()} for view in views]
    assert [each["rep"] > each["dem"] for each in starts] == [False, True]


@promise("Read the verdict")
def _(visitor, views):
    assert (views[0].headline, "For the average answer: " in views[0].shows) == ("48 of 48 respondents", True)


@promise("Take the personas away")
def _(visitor, views):
    told, untold = (curves(view, 1)["LLM stand-ins"] for view in views)
    assert (np.ptp(told) > 20, np.ptp(untold) < 1) == (True, True)


@promise("Always take the likeliest answer")
def _(visitor, views):
    usual, cold = (curves(view)["LLM stand-ins"].max() for view in views)
    assert cold > usual


@promise("Run twenty years")
def _(visitor, views):
    pew = visitor.sides[0].run.frames[-1].view.panels[0].lines.curves[0]
    assert pew.y[pew.x.index(2022)] - pew.y[pew.x.index(2018)] > 30


@promise("Add a devil's advocate")
def _(visitor, views):
    plain, advocated = ([line.words for line in view.panels[1].lines] for view in views)
    assert sum(any(each.startswith(item) and each != item for item in plain) for each in advocated) > len(plain) / 2


@promise("Swap the countries")
def _(visitor, views):
    plain, swapped = (each["unfavorable"] for each in both(visitor, "model.csv"))
    assert (swapped.mean() < plain.mean(), swapped[visitor.step] < plain[visitor.step]) == (True, True)
    assert f"no intervention, {plain.mean():.0f}%" in views[0].shows
    assert f"countries swapped, {swapped.mean():.0f}%" in views[1].shows


@promise("Take a seat")
def _(visitor, views):
    for amount in 20, 20, 20, 20, 0, 0, 0, 0:
        visitor.moves(amount)
    others = table(visitor, "agents.csv").query("kind != 'you'").groupby("step")["contribution"].mean()
    assert others[8] < others[5] - 3


@promise("Allow punishment")
def _(visitor, views):
    without, allowed = (each["points_given"].sum() for each in both(visitor, "agents.csv"))
    assert (without, allowed > 0) == (0, True)


@promise("Disguise the game")
def _(visitor, views):
    plain, disguised = (curves(view, 1) for view in views)
    assert list(plain["real people"]) == list(disguised["real people in the plain game"])
    assert ["canal" in view.panels[3].lines[0].words for view in views] == [False, True]


@promise("Read the effect")
def _(visitor, views):
    value, low, _ = effect(views[0])
    means = table(visitor, "outcomes.jsonl").query("outcome == 'support=yes'").groupby("level")["value"]
    assert (low < 0 < value, list(means.size())) == (True, [18, 18])
    assert [line.speaker for line in views[0].panels[1].lines] == [
        "support, in the arm cost",
        "support, in the arm health",
        "use",
    ]
    assert list(curves(views[0])["LLM respondents"]) == pytest.approx(list(means.mean()))


@promise("List the options one way only")
@promise("Deal the arms again")
def _(visitor, views):
    first, second = (list(each["arms"]) for each in both(visitor, "respondents.jsonl"))
    assert (first == second) == ("balance" in visitor.address.other)
    assert abs(effect(views[0])[0] - effect(views[1])[0]) > 0.1


@promise("Divide a budget")
def _(visitor, views):
    (votes,) = (panel for panel in visitor.sides[0].run.frames[1].view.panels if panel.title.startswith("Votes"))
    ballots = table(visitor, "agreements.jsonl").query("step == 1 and event == 'voted against'")["name"]
    assert (
        [
            name
            for line in votes.lines
            for own in re.findall(r"against: (.*?)\.", line.words)
            for name in own.split(", ")
        ]
        == list(ballots)
        != []
    )


@promise("Haggle over a bicycle")
def _(visitor, views):
    assert not 30 <= table(visitor, "model.csv")["price"].dropna().iloc[-1] <= 70


@promise("Check the game master")
def _(visitor, views):
    (rulings,) = (panel for panel in views[0].panels if panel.title.startswith("What each tried"))
    assert [line.speaker for line in rulings.lines].count("Game master") == 4


CASES = [
    pytest.param(page, setup.name, number, id=f"{setup.name}: {each.title}")
    for page, title in usual_site().titles.items()
    for setup in usual_site().pages.get(title, ())
    for number, each in enumerate(setup.lesson.experiments)
    if each.source in ("", setup.name)
]


@pytest.mark.parametrize(("page", "source", "number"), CASES)
@pytest.mark.long
def test_an_experiment_keeps_its_promise_and_every_control_has_words(page, source, number):
    visitor = Visitor(address=f"{page}?_source={source}")
    shown, wanted = visitor.does("experiment", number), visitor.setup.lesson.experiments[number]
    assert (shown["status"]["step"], shown["status"]["problems"]) == (wanted.step, [])
    assert len(shown["boards"]) == 1 + (wanted.compare is not None)
    for side, values in zip(visitor.sides, [wanted.set, wanted.compare], strict=False):
        assert values.items() <= side.settled.shown.items()
    assert shown["status"]["variant"] == wanted.show or not wanted.show
    assert all(control["help"] and "_" not in control["label"] for control in shown["settings"]["sides"][0])
    assert all(shown["lesson"][part] for part in ("question", "looking_at", "paper"))
    PROMISES[wanted.title](visitor, [view for *_, view in visitor.on_screen()])
    visitor.close()


@pytest.mark.parametrize("seed", range(1, 5))
@pytest.mark.parametrize("title", ["Melt it", "Build echo chambers"])
@pytest.mark.long
def test_the_debates_promises_owe_nothing_to_the_seed(title, seed):
    visitor = Visitor()
    visitor.does("experiment", [each.title for each in visitor.setup.lesson.experiments].index(title))
    visitor.sets("seed", str(seed))
    PROMISES[title](visitor, [])
    visitor.close()


def test_the_magnets_agree_from_the_start_and_a_tie_that_swaps_for_ever_is_explained():
    assert Visitor(address="debate?agents=spin&_step=12").does("poll")["boards"][0]["headline"].endswith("1.00")
    assert "changed sides" in Visitor(address="debate?agents=spin&n=10&_step=12").does("poll")["boards"][0]["shows"]


def test_random_ties_are_some_of_all_and_a_lattice_is_a_grid():
    random, lattice = (
        Visitor(address=f"debate?network={each}").on_screen()[0][2].panels[0] for each in ("random", "lattice")
    )
    assert 10 < len(random.ties) < 35
    assert [len({round(dot[axis]) for dot in lattice.dots}) for axis in (1, 2)] == [3, 3]
    assert all(x == other_x or y == other_y for x, y, other_x, other_y in lattice.ties)
