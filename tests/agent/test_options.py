"""Options that are any objects, and the order in which they are listed."""

import enum

import mesa
import numpy as np
import pytest
from helpers import Asker, Fake, ask
from mesa.discrete_space import OrthogonalMooreGrid

from llmabm import InputError, LLMAgent, LLMModel


class Side(enum.Enum):
    LEFT = 1
    RIGHT = 2


def last_is_best(request):
    return [-9] * (len(request.options) - 1) + [-0.01]


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ([0, 10, 20], ("0", "10", "20")),
        (range(2), ("0", "1")),
        (np.array([0.5, 1.5]), ("0.5", "1.5")),
        (Side, ("Side.LEFT", "Side.RIGHT")),
        ([True, None], ("True", "None")),
        ([[1], [2]], ("[1]", "[2]")),
    ],
)
def test_the_object_comes_back(options, shown):
    llm = Fake(last_is_best)
    (chosen,) = ask(llm, lambda agent: agent.choose("Which?", options), temperature=0)
    assert (chosen, type(chosen)) == (list(options)[-1], type(list(options)[-1]))
    assert llm.requests[0].options == shown
    assert llm.requests[0].messages[-1].content.endswith(f"one of: {', '.join(shown)}.")


def test_agents_and_cells_are_shown_without_their_place_in_memory():
    llm = Fake(last_is_best)
    model = LLMModel(llm=llm, seed=0, temperature=0)
    grid, (asker, ann, third) = OrthogonalMooreGrid((1, 2), random=model.random), [Asker(model) for _ in range(3)]
    ann.name, ann.cell = "Ann", grid[0, 1]
    assert model.think([asker], "do", lambda agent: agent.choose("Who?", [ann, third])) == [third]
    assert model.think([asker], "do", lambda agent: agent.choose("Where?", grid.all_cells)) == [ann.cell]
    assert [request.options for request in llm.requests] == [("Ann", "Agent 3"), ("(0, 0)", "(0, 1)")]
    with pytest.raises(InputError, match="show="):
        model.think([asker], "do", lambda agent: agent.choose("What?", [object(), object()]))


def test_scores_and_biases_go_by_the_object():
    llm = Fake(last_is_best)
    assert ask(llm, lambda agent: agent.score("?", Side, show=lambda side: side.name)) == [
        {Side.LEFT: -9, Side.RIGHT: -0.01}
    ]
    assert ask(llm, lambda agent: agent.choose("?", [1, 2], bias={1: 20}), temperature=0) == [1]
    assert llm.requests[0].options == ("LEFT", "RIGHT")


def likes_the_first_listed(request):
    """Log-odds of 2 for whichever comes first, and 1 for c."""
    listed = request.messages[-1].content.rpartition(": ")[2].rstrip(".").split(", ")
    return [-3 + 2 * (option == listed[0]) + (option == "c") for option in request.options]


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("how", ["shuffle", "balance"])
def test_shuffling_or_balancing_removes_the_bias_of_order(how, sampled):
    llm = Fake(likes_the_first_listed, lambda request: request.options[0])
    plain = ask(llm, lambda agent: agent.choose("?", ["a", "b"], sampled=sampled), n=400)
    fair = ask(llm, lambda agent: agent.choose("?", ["a", "b"], sampled=sampled, **{how: True}), n=400)
    assert plain.count("a") / 400 > 0.8
    assert fair.count("a") / 400 == pytest.approx(0.5, abs=0.07)


def test_a_balanced_score_keeps_the_real_preference_and_takes_one_batch():
    llm = Fake(likes_the_first_listed)
    (scores,) = ask(llm, lambda agent: agent.score("?", ["a", "b", "c"], balance=True))
    assert [scores["b"] - scores["a"], scores["c"] - scores["a"]] == pytest.approx([0, 1])
    assert list(map(len, llm.batches)) == [3]


def test_the_order_comes_from_the_agents_own_stream():
    def orders(n):
        llm = Fake()
        ask(llm, lambda agent: agent.choose(f"{agent.unique_id}?", list("abcdef"), shuffle=True), n=n)
        return [request.options for request in llm.requests]

    assert orders(5)[:2] == orders(2)
    assert len(set(orders(5))) == 5
    with pytest.raises(InputError, match="instruct=True"):
        ask(Fake(), lambda agent: agent.choose("?", ["a", "b"], shuffle=True, instruct=False))


def test_one_value_needs_no_call():
    llm = Fake()
    assert ask(llm, lambda agent: agent.rate("How many?", 3, 3)) + ask(llm, lambda agent: agent.choose("?", [7])) == [
        3,
        7,
    ]
    assert not llm.requests


def test_an_agent_has_no_private_method_that_a_users_own_could_replace():
    ours = [base for base in LLMAgent.__mro__ if base.__module__.startswith("llmabm")]
    private = {name for base in ours for name in vars(base) if name[0] == "_" and name[1] != "_"}
    assert private <= set(dir(mesa.Agent))


def test_a_set_of_options_is_listed_in_the_same_order_in_every_process():
    llm = Fake()
    ask(llm, lambda agent: agent.choose("?", set("hgfedcba")))
    ask(llm, lambda agent: agent.choose("?", {100, 9, -1}))
    ask(llm, lambda agent: agent.choose("?", set(agent.model.agents)), n=11)
    assert [request.options for request in llm.requests] == [
        tuple("abcdefgh"),
        ("-1", "9", "100"),
        tuple(f"Agent {number}" for number in range(1, 12)),
    ]


def test_a_bias_goes_to_the_option_where_another_is_shown_by_its_name():
    swapped = {"a": "b", "b": "a"}.get
    assert ask(Fake(), lambda agent: agent.choose("?", ["a", "b"], show=swapped, bias={"b": 50})) == ["b"]
    assert ask(Fake(), lambda agent: agent.choose("?", np.arange(3), bias={2: 50})) == [2]


def test_a_question_that_is_asked_again_gives_this_times_options():
    lists = ["a"], [enum.StrEnum("Letter", "a").a], [1], [True]
    chosen = [ask(Fake(), lambda agent, options=options: agent.choose("?", options))[0] for options in lists]
    assert list(map(type, chosen)) == [type(first) for (first,) in lists]
