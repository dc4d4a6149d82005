"""The study that runs a TOML file."""

import json
from pathlib import Path

import pytest
from helpers import ROOT, outputs
from hypothesis import given, settings
from hypothesis import strategies as st
from referees import Babbler, Literal

from llmabm import InputError, MissingAnswer
from llmabm.batch import fork, replay, run, sweep
from llmabm.llm import Session
from llmabm.llm.protocol import prompt_text
from llmabm.models.scenario import Scenario

pytestmark = pytest.mark.usefixtures("quick_reports")
FAIR = """\
premise = "A village fair."
rounds = 2
resources = ["coins"]
[[players]]
name = "Ann"
persona = "You sell honey."
goal = "Make friends."
coins = 10
[[players]]
name = "Bo"
coins = 5
"""
PORT = ROOT / "tests" / "fixtures" / "port.toml"
SECRETS = {"Ann": "Corner the zinc trade", "Bo": "Sink the quartz fleet", "Cy": "Bribe the jade warden"}


def saved(text, name="s.toml"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def finished(text, lines=None, naysayers=(), **params):
    model = Scenario(file=saved(text), llm=Literal(lines, naysayers), **{"seed": 0} | params)
    model.run_model()
    return model


def coins(model):
    return {name: own["coins"] for name, own in model.books.held.items()}


def test_the_least_file_runs_from_the_command_line_into_the_promised_tables(cli):
    folder = run("scenario", "out", file=saved(FAIR), llm=Literal({"Ann": ["I give Bo 3 coins."]}))
    assert folder.agents.query("step == 2")[["name", "coins"]].to_numpy().tolist() == [["Ann", 4], ["Bo", 11]]
    rows = [json.loads(line) for line in Path("out/rulings.jsonl").read_text().splitlines()]
    assert sorted((row["step"], row["name"], row["outcome"]) for row in rows) == [
        (step, *each) for step in (1, 2) for each in (("Ann", "done"), ("Bo", "unmatched"))
    ]
    assert any(line.startswith("2 of 4 intents matched no action (50%)") for line in folder.summary["statements"])
    assert "I look around." in Path("out/report.html").read_text()
    Path("s.toml").unlink()
    assert cli("replay", "out", "--out", "again").status == 0
    assert outputs(Path("again"), ["model.csv", "rulings.jsonl"]) == outputs(
        folder.path, ["model.csv", "rulings.jsonl"]
    )


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.booleans())
@pytest.mark.long
def test_a_back_end_that_answers_at_random_breaks_nothing_and_leaks_nothing(seed, gives_scores):
    """The books are kept again here, from the rulings alone and the rules as port.toml words them."""
    model = Scenario(file=str(PORT), llm=(llm := Babbler(seed, gives_scores)), seed=seed)
    try:
        model.run_model()
    except MissingAnswer:
        assert not gives_scores
        return
    held = {name: {"coins": 10, "crates": 2} for name in SECRETS} | {"dock": {"coins": 0, "crates": 12}}

    def move(source, to, resource, amount):
        held[source][resource] -= amount
        held[to][resource] += amount
        assert 0 <= amount == int(amount)
        assert held[source][resource] >= 0

    rulings = model.table("rulings")
    for row in rulings.query("outcome == 'done'").itertuples():
        own = row.arguments
        if row.action == "give":
            move(row.name, own["other"], own["resource"], own["amount"])
        elif row.action == "sell":
            move(row.name, own["other"], "crates", own["amount"])
            move(own["other"], row.name, "coins", own["price"])
        elif row.drawn == "unseen":
            move("dock", row.name, "crates", own["amount"])
    assert {name.lower(): own for name, own in held.items()} == model.books.held
    assert model.table("model")[["total_coins", "total_crates"]].drop_duplicates().to_numpy().tolist() == [[30, 18]]
    assert sorted(rulings["name"]) == sorted([*SECRETS] * 3)

    for request in llm.requests:
        if reader := next((name for name in SECRETS if f"You are {name}." in request.messages[0].content), None):
            sent = prompt_text(request).lower()
            assert [name for name, secret in SECRETS.items() if secret.lower() in sent] == [reader]
            assert "the customs are bribed" not in sent or reader == "Cy"
            unseen = (f"{name.lower()} tries to smuggle" for name in SECRETS if name != reader)
            assert all("caught" in line for line in sent.splitlines() if line.startswith(tuple(unseen)))


def test_the_random_back_end_reaches_every_outcome_and_blurts_out_its_secret():
    """Or else the test above could pass by doing nothing."""
    outcomes, words = set(), ""
    for seed in range(12):
        (model := Scenario(file=str(PORT), llm=Babbler(seed), seed=seed)).run_model()
        outcomes |= set(model.table("rulings")["outcome"]) | set(model.table("agreements").get("event", []))
        words += " ".join(model.table("rulings")["words"].dropna())
    assert {"done", "declined", "refused", "unclear", "unmatched", "agreed", "kept"} <= outcomes
    assert all(secret in words for secret in SECRETS.values())


def test_a_round_of_25_takes_at_most_8_calls_a_player_and_12_batches():
    """Each intent needs all that one can: a second question, consent, and an outcome that the LLM judges."""
    text = """premise = "A fair."\nrounds = 1\nresources = ["coins"]\n[population]\nn = 25\ncoins = 10
[[actions]]\nname = "wager"\nsays = "{player} wagers {stake} {resource} with {other}."\nconsent = true
outcomes = [{ name = "won" }, { name = "lost" }]"""
    lines = {
        f"Player {k}": [f"At 12 I wager with Player {k % 25 + 1}.", f"I wager 77 with Player {k % 25 + 1}."]
        for k in range(1, 26)
    }
    llm = Literal(lines)
    llm._score = lambda r: [-40 * ("?" not in each) for each in r.options] if r.prefill == "Values:" else llm.weigh(r)
    (model := Scenario(file=saved(text), llm=llm, seed=0)).run_model()
    rulings = model.table("rulings")
    assert (rulings["clarified"].notna() & rulings["drawn"].notna()).all()
    assert (len(llm.requests), len(llm.batches)) == (8 * 25, 8)


def test_only_declared_rules_make_or_destroy_and_a_shortage_refuses_the_whole_action():
    text = (
        FAIR
        + """
[parameters]
wage = 3
[[pots]]
name = "town chest"
[[actions]]
name = "work"
says = "{player} works {hours} hours at {wage} coins."
only_if = "hours <= 8"
changes = [
  { make = "coins", amount = "wage * hours", to = "player" },
  { move = "coins", amount = 12, from = "player", to = "town chest" },
]
[[events]]
round = 2
at = "end"
text = "Thieves! You have {player.coins} left."
changes = { destroy = "coins", amount = "each.coins // 2 + 4", from = "everyone" }
"""
    )
    model = finished(text, {"Ann": ["I work 4 hours.", "I work 9 hours."], "Bo": ["I work 1 hour."]})
    assert coins(model) == {"town_chest": 12, "ann": 1, "bo": 0}
    assert set(model.table("rulings")["reason"].dropna()) == {
        "Bo does not have enough coins.",
        "The rules do not allow that.",
    }
    assert model.table("events")["text"].tolist() == [
        "Thieves! You have 1 left.",
        "Thieves! You have 0 left. Bo did not have enough coins, so less was taken.",
    ]
    assert "Ann works 4 hours at 3 coins." in model.table("rulings")["event"].tolist()


def test_an_agreement_is_judged_and_its_penalty_paid():
    text = (
        FAIR
        + """
[[scenes]]
kind = "talk"
when = "round == 1"
[[scenes]]
[[agreements]]
name = "tithe"
says = "Each gives at least {least} coins."
about = "give"
kept_if = "give.amount >= least"
if_broken = { text = "{player} is fined.", changes = { destroy = "coins", amount = "2 * least", from = "player" } }
"""
    )
    model = finished(text, {"Ann": ["At least 2, say I.", "I give Bo 2 coins."]})
    judged = model.table("agreements").query("event in ('kept', 'broke')")
    assert judged[["name", "event"]].to_numpy().tolist() == [["Ann", "kept"], ["Bo", "broke"]] * 2
    assert (coins(model), model.table("events")["text"].tolist()) == ({"ann": 6, "bo": 1}, ["Bo is fined."] * 2)


def test_a_private_scene_is_heard_by_its_players_alone():
    text = FAIR + '[[players]]\nname = "Cy"\n[[scenes]]\nkind = "talk"\nplayers = ["Ann", "Bo"]\n[[scenes]]\n'
    model = finished(text, {"Ann": ["The walrus is ours.", "I wait."]})
    assert ["walrus" in str(each.history.messages) for each in model.players] == [True, True, False]


def test_the_council_spends_what_it_votes_for_and_no_more_than_it_has():
    model = Scenario(llm=Literal({"Rosa": ["60 for the school."]}), seed=0)
    model.run_model()
    assert model.table("model")[["budget_dollars", "school_dollars"]].iloc[-1].tolist() == [40, 60]
    assert sum("cannot be carried out" in each for each in model.table("events")["text"]) == 2
    assert model.table("agents").query("step == 3")["fair"].between(1, 5).all()


def test_the_bargain_ends_with_a_sale_and_splits_the_surplus():
    lines = {"Kit": ["I sell for 80."], "Lena": ["I buy for 45."]}
    model = Scenario(file="bargain", llm=Literal(lines, naysayers=["Lena"]), seed=0)
    model.run_model()
    found = model.summary()
    assert [found[name] for name in ("sold", "price", "seller_gain", "buyer_gain")] == [1, 45, 15, 25]
    assert (model.current_step, [each.answers["content"] in ("no", "yes") for each in model.players]) == (1, [True] * 2)


WAGES = FAIR.replace("coins = 10", 'coins = "start"') + (
    '[parameters]\nstart = 10\nwage = 1\n[[events]]\nchanges = { make = "coins", amount = "wage", to = "everyone" }\n'
)


def test_the_files_parameters_are_swept_and_forked_and_a_wrong_one_is_named(cli):
    folder = sweep("scenario", "out", file=saved(WAGES), llm=Literal(), vary={"wage": ["1", 3]}, start=0)
    assert folder.results[["wage", "total_coins"]].to_numpy().tolist() == [[1, 9], [3, 17]]
    conditions = {"control": {}, "rich": {"start": 20}}
    assert sweep("scenario", "two", file="s.toml", llm=Literal(), conditions=conditions).results[
        "total_coins"
    ].tolist() == [19, 29]
    assert replay("two", "again").results["total_coins"].tolist() == [19, 29]
    run("scenario", "parent", file="s.toml", llm=(llm := Literal()))
    assert fork("parent", "fork", step=1, llms=[llm], wage=5).model["total_coins"].tolist() == [15, 17, 27]
    with pytest.raises(InputError, match="start cannot change"):
        fork("parent", "other", step=1, llms=[llm], start=5)
    for wrong, cause in ({"wag": 2}, "Did you mean 'wage'"), ({"wage": "high"}, "it is a number"):
        with pytest.raises(InputError, match=cause):
            Scenario(file="s.toml", llm=llm, **wrong)


def test_a_population_plays_with_its_personas_and_attributes():
    Path("own").mkdir()
    saved("name,party\nAnn,left\nAnn,right\n,left\n", "own/people.csv")
    file = saved(FAIR + '[population]\nfile = "people.csv"\ngoal = "Be {player}."\ncoins = 2\n', "own/s.toml")
    model = Scenario(file=file, llm=Literal(), session=Session())
    assert [each.name for each in model.players] == ["Ann", "Bo", "Ann 1", "Ann 2", "Player 3"]
    assert model.table("agents")["party"].tolist()[2:] == ["left", "right", "left"]
    assert "Be Ann 2." in model.players[3].persona


def test_letter_case_a_byte_order_mark_and_braces_in_a_text_change_nothing():
    typed = FAIR.replace("premise", "Premise").replace("coins = 10", "Coins = 10").replace("[[players]]", "[[Players]]")
    Path("typed.toml").write_bytes(
        typed.replace("honey.", "honey {0} {a-b} }.").replace("\n", "\r\n").encode("utf-8-sig")
    )
    model = Scenario(file="typed.toml", llm=Literal())
    assert (coins(model), "honey {0} {a-b} }." in model.players[0].persona) == ({"ann": 10, "bo": 5}, True)


def test_a_pot_that_runs_short_favours_nobody_and_its_event_says_so():
    text = f"""{FAIR}[[pots]]\nname = "kitty"\ncoins = 3\n[[events]]\nround = 1\ntext = "All get 3."
changes = [{{ move = "coins", amount = 3, from = "kitty", to = "everyone" }}]"""
    models = [finished(text, seed=seed) for seed in range(8)]
    assert {(coins(each)["ann"], coins(each)["bo"]) for each in models} == {(13, 5), (10, 8)}
    assert models[0].table("events")["text"].tolist() == [
        "All get 3. kitty did not have enough coins, so less was taken."
    ]


def test_an_event_tells_nobody_of_another_players_shortage():
    text = f"""{FAIR}[[events]]\nround = 1\ntext = "A tax."
changes = [{{ destroy = "coins", amount = 7, from = "everyone" }}]"""
    assert finished(text).table("events")[["text", "seen_by"]].to_numpy().tolist() == [
        ["A tax.", [1]],
        ["A tax. Bo did not have enough coins, so less was taken.", [2]],
    ]


def test_a_division_by_zero_that_is_not_the_players_doing_stops_the_run():
    text = FAIR + ACTION + 'changes = [{ make = "coins", amount = "amount / (Bo.coins - 5)", to = "Ann" }]'
    with pytest.raises(InputError, match="line 15"):
        finished(text, {"Ann": ["I buy 2."]})


def test_a_parameter_that_nothing_uses_cannot_be_set():
    with pytest.raises(InputError, match="line 13: Setting fine would change nothing"):
        finished(FAIR + "[parameters]\nfine = 1", fine=2)


def test_each_option_of_a_closing_question_has_its_share():
    model = finished(
        FAIR + '[[questions]]\nid = "stay"\ntext = "Do you, {player}, stay?"\noptions = ["Yes", "No"]', {}, ["Bo"]
    )
    assert model.table("model")[["stay_yes", "stay_no"]].iloc[-1].tolist() == [0.5, 0.5]


ACTION = '[[actions]]\nname = "buy"\nsays = "{player} buys {amount}."\n'


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (FAIR.replace("coins = 5", "coin = 5"), 11, "Did you mean 'coins'"),
        (FAIR.replace("coins = 5", "coins = -5"), 11, "from 0 to"),
        (FAIR.replace("coins = 5", "coins = 2.5"), 11, "whole units"),
        (FAIR.replace("coins = 5", 'coins = "five"'), 11, "Unknown name 'five'"),
        (FAIR.replace("coins = 5", "coins = [5]"), 11, "give a number"),
        (FAIR.replace("coins = 5", "coins = "), 11, "not valid TOML"),
        (FAIR.replace('"Bo"', '"ann"'), 10, "used twice"),
        (FAIR.replace('name = "Bo"\n', ""), 9, "`name` is missing"),
        (FAIR.replace("rounds = 2", "rounds = 0"), 2, "whole number from 1"),
        (FAIR.replace("rounds = 2", "round = 2"), 2, "Did you mean 'rounds'"),
        (FAIR.replace("Make friends", "Pay {price}"), 7, "Unknown name 'price'"),
        (FAIR.replace('["coins"]', '[\n  "coins",\n  "step",\n]'), 5, "already means something"),
        (FAIR + 'ends_when = "true"', 12, "above the first line"),
        (FAIR + '[parameters]\nends_when = "true"', 13, "above the first line"),
        (FAIR + '[measures]\nends_when = "round > 1"', 13, "above the first line"),
        (FAIR + "[actions]\nname = 'x'", 12, r"\[\[actions\]\]"),
        (FAIR + "[[claims]]\nsays = 'x'", 12, "in a config"),
        (FAIR + ACTION + "consnet = true", 15, "Did you mean 'consent'"),
        (FAIR + ACTION + "consent = true", 15, "needs {other}"),
        (
            FAIR
            + ACTION
            + 'changes = [\n{ make = "coins", amount = 1, to = "Ann" },\n{ make = "gold", amount = 1, to = "Ann" },\n]',
            17,
            "resource 'gold'",
        ),
        (FAIR + ACTION + 'changes = [{ move = "coins", amount = 1, to = "Ann" }]', 15, "`move` with `from` and `to`"),
        (FAIR + ACTION + "only_if = \"__import__('os')\"", 15, "not a number or a formula"),
        (FAIR + ACTION + 'only_if = "amount.__class__"', 15, "Unknown name"),
        (FAIR + ACTION + 'only_if = "9 ** 9 ** 9"', 15, "not a number or a formula"),
        (
            FAIR + ACTION + 'outcomes = [{ name = "ab", chance = 0.5 }, { name = "cd", chance = 0.7 }]',
            15,
            "add up to 1",
        ),
        (FAIR + '[[scenes]]\nkind = "fight"', 13, "'action' or 'talk'"),
        (FAIR + '[[scenes]]\ntext = """\nA\nB"""\nplayers = ["Anne"]', 16, "Did you mean 'ann'"),
        (FAIR + '[[agreements]]\nname = "peace"\nsays = "All keep the peace."', 14, "needs a number"),
        (FAIR + '[[events]]\nround = 3\ntext = "Rain."', 13, "has 2 rounds"),
        (
            FAIR + '[[events]]\nround = 2\nchanges = { make = "coins", amount = "1 / (round - 2)", to = "Bo" }',
            14,
            "by zero",
        ),
    ],
)
def test_a_mistake_is_named_with_its_line(text, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        finished(text)
    assert "s.toml" in str(raised.value)
    assert f"line {line}:" in str(raised.value) or f"line {line}," in str(raised.value)


@pytest.mark.parametrize(
    ("text", "cause"), [(FAIR + "#" * 400_000, "larger than"), (FAIR + "[population]\nn = 201", "200")]
)
def test_a_file_past_a_limit_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        finished(text)
