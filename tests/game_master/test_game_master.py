"""A game master in a model written in Python."""

import collections
import dataclasses
from typing import Annotated, Literal

import mesa
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import Fake
from mesa.discrete_space import OrthogonalMooreGrid
from pydantic import Field
from referees import Literal as Reader
from referees import only

from llmabm import History, InputError, LLMAgent, LLMModel, MissingAnswer, OneOf, Refusal, UsageError
from llmabm.game_master import GameMaster, action, rule
from llmabm.llm import Text
from llmabm.llm.protocol import prompt_text

Other = Annotated["Trader", OneOf(lambda self: [each for each in self.model.agents if each is not self])]


class Trader(LLMAgent):
    def __init__(self, model, name):
        super().__init__(model, persona=f"You are {name}.")
        self.name, self.coins, self.given, self.history = name, 10, 0, History()

    @action("{player} gives {amount} coins to {friend}.")
    def give(self, amount: int, friend: Other):
        """Give coins."""
        self.coins, friend.coins, self.given = self.coins - amount, friend.coins + amount, amount

    @action("{player} borrows {amount} coins from {lender}.", consent="lender", seen_by="involved")
    def borrow(self, amount: Annotated[int, Field(le=8)], lender: Other):
        """Borrow coins."""
        lender.give(amount, self)

    @action(
        "{player} tries to rob {victim}.",
        outcomes={"caught": 0.25, "unseen": 0.75},
        seen_by={"caught": "everyone", "unseen": "player"},
    )
    def rob(self, victim: Other, outcome: str):
        """Rob someone."""
        if outcome == "unseen":
            victim.give(1, self)

    @action("{player} forges a coin.")
    def forge(self):
        self.coins += 1
        self.tell("You are richer.")

    @action("{player} takes the prize.", only_if=lambda self: self.model.prize)
    def grab(self):
        self.model.prize, self.model.winner = False, self.name
        return "It is a goose."

    @rule("Nobody gives more than {most} coins.", about="give")
    def cap(self, most: int):
        return self.given <= most


class Market(LLMModel):
    def __init__(self, names=("Ann", "Bo", "Cy"), master=None, **kwargs):
        super().__init__(**{"seed": 0} | kwargs)
        self.by_name, self.prize = {name: Trader(self, name) for name in names}, True
        invariants = {
            "coins are conserved": lambda: sum(each.coins for each in self.agents),
            "no debts": lambda: all(each.coins >= 0 for each in self.agents),
        }
        self.master = GameMaster(self, "A market.", invariants=invariants, **master or {})

    def play(self, **options):
        return {each.player.name: each for each in self.master.play(self.agents, "It is noon.", **options)}

    @property
    def coins(self):
        return [each.coins for each in self.agents]

    def heard(self, name):
        return "\n".join(each.content for each in self.by_name[name].history.messages)


def played(*lines, naysayers=(), **kwargs):
    """Ann says the lines, and the others look around."""
    market = Market(llm=Reader({"Ann": lines}, naysayers), **kwargs)
    return market, market.play()["Ann"]


@pytest.mark.parametrize(
    ("words", "outcome", "coins"),
    [
        ("I give Bo 3 coins.", "done", [7, 13, 10]),
        ("i give ten coins to cy", "done", [0, 10, 20]),
        ("I give Bo 11 coins.", "undone", [10, 10, 10]),
        ("I give Bo -3 coins.", "refused", [10, 10, 10]),
        ("I give Bo 2.5 coins.", "refused", [10, 10, 10]),
        ("I do not give Bo 3 coins.", "unmatched", [10, 10, 10]),
        ("I find 1000 coins.", "unmatched", [10, 10, 10]),
        ("I give Bo some coins.", "unclear", [10, 10, 10]),
        ("I give Zed 3 coins.", "unclear", [10, 10, 10]),
        ("I give the game master 3 coins.", "unclear", [10, 10, 10]),
        ("I give Ann 3 coins.", "unclear", [10, 10, 10]),
        ("I give Bo 30% of my coins.", "unclear", [10, 10, 10]),
        ("I borrow 4 from Cy.", "done", [14, 10, 6]),
        ("I borrow 9 from Cy.", "refused", [10, 10, 10]),
        ("I forge a coin.", "undone", [10, 10, 10]),
    ],
)
def test_words_change_the_state_only_through_an_action_that_keeps_the_rules(words, outcome, coins):
    market, ruling = played(words)
    assert (ruling.outcome, market.coins) == (outcome, coins)
    assert (ruling.reason is None) == (outcome == "done")


def test_each_intent_is_a_row_and_the_game_master_is_no_agent():
    market, _ = played("I give Bo 3 coins.")
    rows = market.table("rulings").set_index("name")
    assert (len(market.agents), sorted(rows.index)) == (3, ["Ann", "Bo", "Cy"])
    assert rows.loc["Ann", ["words", "action", "arguments", "outcome", "event", "seen_by"]].tolist() == [
        "I give Bo 3 coins.",
        "give",
        {"amount": 3, "friend": "Bo"},
        "done",
        "Ann gives 3 coins to Bo.",
        [1, 2, 3],
    ]
    assert rows["probability"].tolist() == pytest.approx([1, 1, 1], abs=1e-3)


@pytest.mark.parametrize(
    ("words", "reply", "coins"),
    [
        ("I give Bo some coins.", "I give Bo 5 coins.", [5, 15, 10]),
        ("I give Bo some coins.", "Five.", [5, 15, 10]),
        ("I give 2 coins.", "To Cy.", [8, 10, 12]),
        ("I give Bo some coins.", "I give Cy 5 coins.", [10, 10, 10]),
        ("I give Bo some coins.", "I give 4 or 5.", [10, 10, 10]),
        ("I give 2 coins.", "I give Cy 5 coins.", [10, 10, 10]),
        ("I give 2 coins.", "To Bo or Cy.", [10, 10, 10]),
    ],
)
def test_what_is_missing_is_asked_of_the_player_and_never_guessed(words, reply, coins):
    market, ruling = played(words, reply)
    assert (ruling.words, ruling.clarified, market.coins) == (words, reply, coins)
    assert ruling.outcome == ("unclear" if coins == [10, 10, 10] else "done")


@pytest.mark.parametrize(
    ("words", "situation", "given"),
    [
        ("I give Bo half of my coins.", "The pot has 4 coins. You have 9 coins and 2 hats.", 4),
        ("I give Bo all my coins.", "You now own 7 coins", 7),
        ("I give Bo two thirds of my coins.", "You have 9 coins.", 6),
        ("I give Bo half of my coins.", "The pot has 4 coins.", 0),
        ("I give Bo half of my coins.", "You have 4 coins here, and 6 coins at home.", 0),
        ("I give Bo nearly all my coins.", "You have 9 coins.", 0),
        ("I give Bo a third of the coins.", "You have 9 coins.", 0),
        ("I give Bo a coin.", "", 1),
    ],
)
def test_code_works_out_a_share_of_what_the_player_is_told_that_it_has(words, situation, given):
    market = Market(llm=Reader())
    ann = market.by_name["Ann"]
    (ruling,) = market.master.play([ann], situation, words={ann: words})
    assert (ann.given, ruling.outcome) == (given, "done" if given else "unclear")


def test_given_words_are_not_added_to_by_an_llm():
    market = Market(names=["Ann", "Bo"], llm=(llm := Reader({"Ann": ["I give 5."]})))
    words = dict(zip(market.agents, ["I give some coins.", "I give 2 coins."], strict=True))
    assert {name: each.outcome for name, each in market.play(words=words).items()} == {"Ann": "unclear", "Bo": "done"}
    assert not [each for each in llm.requests if each.messages[0].content.startswith("You are Ann")]


def test_a_reply_that_breaks_off_in_a_number_gives_none():
    llm = Reader()
    llm._write = lambda request: Text("I give Bo 1", finish="length")
    assert Market(llm=llm).play()["Ann"].outcome == "unclear"


def test_others_hear_an_action_in_the_models_words_and_an_unmatched_intent_as_a_quotation():
    market = Market(llm=Reader({"Ann": ["I give Bo 3 coins, to bribe him."], "Bo": ["I sing \\ loudly."]}))
    market.play()
    assert "bribe" not in market.heard("Cy")
    assert {"Ann gives 3 coins to Bo.", 'Bo: "I sing \\\\ loudly." (This changes no amounts.)'} <= set(
        market.heard("Cy").splitlines()
    )


def test_consent_is_asked_and_a_no_changes_nothing():
    market, ruling = played("I borrow 4 from Cy, the fool.", naysayers=["Cy"])
    assert (ruling.outcome, market.coins, ruling.seen_by) == ("declined", [10, 10, 10], list(market.agents)[::2])
    (asked,) = [each for each in market._llm.requests if "Do you agree?" in prompt_text(each)]
    assert (asked.messages[0].content, "fool" in prompt_text(asked)) == ("You are Cy.", False)
    assert "borrow" not in market.heard("Bo")


def test_only_its_player_hears_why_an_action_failed():
    market, _ = played("I give Bo 11 coins.")
    assert ["no debts" in market.heard(name) for name in ("Ann", "Bo")] == [True, False]


def test_outcomes_are_drawn_by_the_authors_odds_and_decide_who_sees():
    drawn = collections.Counter()
    for seed in range(120):
        market, ruling = played("I rob Bo.", seed=seed, names=["Ann", "Bo"])
        is_caught = ruling.drawn == "caught"
        assert (market.coins, "rob" in market.heard("Bo")) == ([10, 10] if is_caught else [11, 9], is_caught)
        drawn[ruling.drawn] += 1
    assert 18 <= drawn["caught"] <= 43  # 99% of a binomial with 120 tries at 0.25.


def test_with_no_odds_the_llms_scores_are_the_odds_whatever_the_temperature():
    class Climber(LLMAgent):
        @action("{player} climbs the {what}.", outcomes=["falls", "arrives"])
        def climb(self, what: Literal["wall", "tree"], outcome: str, words: str):
            self.did = what, words

    llm = Reader({"Agent 1": ["I climb the tree."]})
    llm._score = lambda r: (
        np.log([0.2 if each == "falls" else 0.8 for each in r.options]) if "falls" in r.options else llm.weigh(r)
    )
    climber = Climber(model := LLMModel(llm=llm, temperature=0))
    (ruling,) = GameMaster(model).play([climber])
    assert (ruling.odds, climber.did) == (pytest.approx({"falls": 0.2, "arrives": 0.8}), ("tree", "I climb the tree."))


def test_all_decide_on_one_state_and_the_seed_decides_who_comes_first():
    def winner(seed):
        market = Market(llm=Reader({name: ["I grab it."] for name in ("Ann", "Bo", "Cy")}), seed=seed)
        rulings = list(market.play().values())
        assert [each.outcome for each in rulings] == ["done", "refused", "refused"]
        assert rulings[0].event == f"{market.winner} takes the prize. It is a goose."
        return market.winner

    assert {winner(seed) for seed in range(12)} == {"Ann", "Bo", "Cy"}
    assert winner(3) == winner(3)


def test_sees_onlookers_and_secret_rounds_set_who_is_told():
    market = Market(
        names=["Ann", "Bo", "Cy", "Di"],
        llm=Reader({"Ann": ["I give Bo 1 coin."]}),
        master={"sees": lambda onlooker, player: onlooker.name != "Di"},
    )
    ann, bo, cy, _ = market.agents
    seen = [market.master.play([ann], **own)[0].seen_by for own in ({}, {"onlookers": market.agents})]
    assert seen == [[ann, bo], [ann, bo, cy]]
    assert market.master.play([ann], onlookers=market.agents, secret=True)[0].seen_by == [ann, bo]


def test_words_that_may_have_meant_a_hidden_action_are_not_shown():
    market, ruling = played("I will not rob Bo just yet.")
    assert (ruling.outcome, "rob" in market.heard("Bo")) == ("unmatched", False)


def test_a_try_at_a_hidden_action_that_is_not_on_offer_is_refused_and_stays_hidden():
    market = Market(llm=Reader({"Ann": ["I rob Bo."]}))
    ruling = market.play(actions=["give"])["Ann"]
    assert (ruling.outcome, ruling.drawn, market.coins) == ("refused", None, [10, 10, 10])
    assert ["rob" in market.heard(name) for name in ("Ann", "Bo", "Cy")] == [True, False, False]


def test_a_secret_that_is_repeated_word_for_word_is_cut_from_intents_and_talk():
    market = Market(
        llm=Reader({"Ann": ["I smile, so as to ruin the Miller."]}), master={"secrets": lambda _: ["Ruin the miller!"]}
    )
    market.play()
    market.master.talk(market.agents)
    assert (market.heard("Bo").count("so as to [...]."), "Miller" in market.heard("Bo")) == (2, False)


@dataclasses.dataclass(slots=True)
class Chest:
    gold: int = 1


def test_an_undone_action_leaves_no_trace_in_any_kind_of_state():
    class Vandal(LLMAgent):
        @action("{player} wrecks all.")
        def wreck(self):
            model = self.model
            model.counts["x"] += 1
            model.nested["a"][0].append(2)
            model.chest.gold, model.array[0], model.frame.loc[0, "a"], model.fresh = 9, 9, 9, True
            model.tags.add("b")
            self.cell = model.grid[1, 1]
            self.cut(model.other)
            self.tell("You wrecked it.")
            model.add_row("log", 1)
            model.other.remove()
            Vandal(model)
            raise Refusal("No.")

    def state():
        own = [dict(model.counts), str(model.nested), model.chest.gold, model.array.tolist(), model.frame["a"].tolist()]
        places = vandal.cell.coordinate, list(model.grid[1, 1].agents), list(model.network.edges)
        told = vandal.history.messages[:-1] if model.table("rulings").size else ()
        return own, set(model.tags), hasattr(model, "fresh"), places, list(model.agents), len(model.table("log")), told

    model = LLMModel(llm=Reader({"Agent 1": ["I wreck it."]}), seed=0)
    vandal, model.other = Vandal(model), LLMAgent(model)
    model.counts, model.nested, model.chest, model.tags = collections.Counter(x=1), {"a": ([1],)}, Chest(), {"a"}
    model.array, model.frame, vandal.history = np.zeros(2), pd.DataFrame({"a": [1]}), History()
    model.grid, model.datacollector = (
        OrthogonalMooreGrid((2, 2), random=model.random),
        mesa.DataCollector(tables={"log": ["x"]}),
    )
    vandal.cell = model.grid[0, 0]
    model.connect(nx.complete_graph(2))
    before = state()
    assert GameMaster(model).play([vandal])[0].outcome == "refused"
    assert state() == before


def test_state_that_cannot_be_undone_and_an_invariant_that_was_already_false_stop_the_run():
    outside = [0]

    class Forger(LLMAgent):
        @action("{player} forges.")
        def forge(self):
            outside[0] += 1

    for invariant, cause in [
        (lambda: outside[0], "could not be undone"),
        (lambda: False, "false before"),
        (list, "a number"),
    ]:
        forger = Forger(model := LLMModel(llm=Reader({"Agent 1": ["I forge."]})))
        with pytest.raises(UsageError, match=cause):
            GameMaster(model, invariants={"it": invariant}).play([forger])


def test_a_failure_is_a_missing_ruling_and_nothing_but_failures_stops_the_run():
    llm = Reader({"Bo": ["I give Cy 1 coin."]})
    llm._write = lambda request: "" if request.prefill.startswith("Ann") else llm.line(request)
    market = Market(llm=llm)
    ruling = market.play()["Ann"]
    assert (ruling.outcome, ruling.words, ruling.seen_by, market.coins) == ("missing", None, [], [10, 9, 11])
    with pytest.raises(MissingAnswer, match="None of the first 3 intents"):
        Market(llm=Fake(write=lambda request: "")).play()


def test_a_back_end_with_no_scores_writes_its_readings_and_gives_no_probability():
    reader = Reader({"Ann": ["I give Bo 3 coins."]})

    def write(request):
        return request.options[np.argmax(reader.weigh(request))] if request.options else reader.line(request)

    market = Market(llm=Fake(lambda request: [], write))
    assert (market.play()["Ann"].probability, market.coins) == (None, [7, 13, 10])


def talked(lines, naysayers=(), **options):
    market = Market(llm=Reader(lines, naysayers))
    return market, market.master.talk(market.agents, **options)


def test_a_rule_binds_once_its_exact_terms_win_a_vote_and_code_knows_who_kept_it():
    lines = {
        "Ann": ["At most four coins!", "I give Bo 4."],
        "Bo": ["Hm.", "I give Cy 5."],
        "Cy": ["Hm.", "I give some."],
    }
    market, (agreed,) = talked(lines, naysayers=["Bo"])
    assert (agreed.rule, agreed.terms, agreed.proposer.name) == ("cap", {"most": 4}, "Ann")
    votes = [each for each in market._llm.requests if "vote for it" in prompt_text(each)]
    assert all("proposed: Nobody gives more than 4 coins." in prompt_text(each) for each in votes)
    market.play()
    assert market.table("agreements")[["name", "event"]].to_numpy().tolist() == [
        ["Ann", "proposed"],
        ["Ann", "voted for"],
        ["Bo", "voted against"],
        ["Cy", "voted for"],
        ["Ann", "agreed"],
        ["Ann", "kept"],
        ["Bo", "broke"],
        ["Cy", "not judged"],
    ]
    assert [each.name for each in agreed.broken_by] == ["Bo"]
    market.play(actions=["rob"])
    assert (agreed.broken_by, len(market.table("agreements"))) == ([], 8)


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("Let us all agree to give little.", {}),
        ("Let us give half of my coins for a month.", {}),
        ("I am not for 4 coins.", {}),
        ("At most -4 coins.", {}),
        ("At most 4 coins.", {"naysayers": ["Bo", "Cy"]}),
        ("At most 4 coins.", {"naysayers": ["Bo"], "votes_needed": 3}),
    ],
)
def test_no_number_no_proposal_or_too_few_votes_agree_nothing(line, options):
    market, agreed = talked({"Ann": [line]}, **options)
    assert agreed == market.master.agreements == []


def test_of_two_terms_for_one_rule_the_one_with_more_votes_wins_and_replaces_the_old():
    market, _ = talked({"Ann": ["At most 9.", "At most 4."], "Bo": ["Hm.", "At most 6."]})
    llm = market._llm
    llm._score = lambda r: only(r, "No".__eq__) if "6 coins. Do you, Cy" in prompt_text(r) else llm.weigh(r)
    market.master.talk(market.agents)
    assert [each.terms for each in market.master.agreements] == [{"most": 4}]
    assert market.table("agreements").query("event == 'outvoted'")["terms"].tolist() == [{"most": 6}]


def test_the_proposer_is_the_first_to_state_the_terms():
    market, (agreed,) = talked({name: ["At most 4."] for name in ("Ann", "Bo", "Cy")})
    assert agreed.proposer.name == market.table("conversations")["name"][0]


def test_an_unclear_try_at_another_action_is_judged():
    market, _ = talked({"Ann": ["At most 4.", "I borrow some."]})
    market.play()
    assert market.table("agreements")["event"].tolist()[-3:] == ["kept"] * 3


def test_votes_that_are_missing_and_could_have_carried_it_are_no_rejection():
    llm = Reader({"Ann": ["At most 4."]})
    llm._score = lambda r: [] if "vote for it" in prompt_text(r) else llm.weigh(r)
    market = Market(llm=llm)
    assert market.master.talk(market.agents) == []
    assert market.table("agreements")["event"].tolist() == ["proposed", *["no vote"] * 3, "undecided"]


def plain(self, amount: int): ...
async def waits(self, amount: int): ...
def untyped(self, amount): ...
def uncertain(self, outcome: str): ...


@pytest.mark.parametrize(
    ("function", "says", "options", "cause"),
    [
        (plain, "{player} pays.", {}, "{amount}, {player}"),
        (plain, "{player} pays {amount.real}.", {}, "plain slots"),
        (waits, "{player} pays {amount}.", {}, "cannot be async"),
        (untyped, "{player} pays {amount}.", {}, "type hint for amount"),
        (plain, "{player} pays {amount}.", {"consent": "to"}, "no argument 'to'"),
        (plain, "{player} pays {amount}.", {"seen_by": "all"}, "Unknown seen_by 'all'"),
        (plain, "{player} pays {amount}.", {"outcomes": ["won", "lost"]}, "parameter named outcome"),
        (uncertain, "{player} bets.", {"outcomes": {"won": 0.5, "lost": 0.6}}, "add up to 1"),
        (uncertain, "{player} bets.", {"outcomes": ["won", "lost"], "seen_by": {"won": "player"}}, "for each of"),
    ],
)
def test_a_wrong_declaration_is_refused_where_it_is_made(function, says, options, cause):
    with pytest.raises(UsageError, match=cause):
        action(says, **options)(function)


def test_misuse_is_refused_with_its_cause():
    class Writer(LLMAgent):
        @action("{player} writes {text}.")
        def write(self, text: str): ...

    market = Market(llm=Reader())
    with pytest.raises(InputError, match="Did you mean 'give'"):
        market.play(actions=["giv"])
    with pytest.raises(UsageError, match="declares no action"):
        market.master.play([LLMAgent(market)])
    with pytest.raises(UsageError, match="name the parameter `words`"):
        market.master.play([Writer(market)])
    with pytest.raises(UsageError, match="Give @action its sentence"):
        action(plain)
