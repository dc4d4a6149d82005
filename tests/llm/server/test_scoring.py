"""Options' probabilities from a server's likeliest tokens, against those of the model that a mock serves."""

import itertools
import math

import pytest
from helpers import ask, outputs
from hypothesis import given
from hypothesis import strategies as st
from mock_server import completion, conformist, llm_of

from llmabm import BudgetExceeded
from llmabm.batch import replay, run
from llmabm.llm import Budget, Message, ScoreRequest, Session, records
from llmabm.llm.server.logprobs import AnswerTree, Position

pytestmark = pytest.mark.usefixtures("quick_reports")

END = "<|im_end|>"


def next_tokens(replies, begun):
    """The model gives each of ``replies``, a tuple of tokens, with its chance."""
    chances = {}
    for tokens, chance in replies.items():
        for length, token in enumerate([*tokens, END]):
            if "".join(tokens[:length]) == begun:
                chances[token] = chances.get(token, 0) + chance
    return {token: chance / sum(chances.values()) for token, chance in chances.items()}


def serving(replies, trims=False, silent_at_the_end=False):
    """It continues a prefill, and writes the likeliest reply."""

    def respond(body):
        last = body["messages"][-1]
        begun = last["content"].partition(":")[2] if last["role"] == "assistant" else ""
        text, places = "", []
        while len(places) < body["max_tokens"] and not text.endswith(END):
            top = next_tokens(replies, (begun.rstrip() if trims else begun) + text)
            token = max(top, key=top.get)
            if token == END and silent_at_the_end and body["temperature"] <= 1:
                break
            listed = [{"token": token, "logprob": math.log(chance)} for token, chance in top.items()]
            places.append({"token": token, "top_logprobs": listed})
            text += token
        reply = completion(body, text.removesuffix(END))
        reply["choices"][0]["logprobs"] = {"content": places}
        return reply

    return respond


def chances(llm, options, **kwargs):
    (scores,) = ask(llm, lambda agent: agent.score("Which?", options), **kwargs)
    return scores and [math.exp(score) for score in scores.values()]


@pytest.mark.parametrize("owner", ["someone", "llamacpp"])
def test_a_rare_whole_spelling_does_not_hide_the_tokens_that_begin_an_option(server, owner):
    top = {" Re": 0.656, " Accept": 0.315, " reject": 0.004, " accept": 0.001}
    server.pose_as(owner)
    server.respond = lambda body: completion(body, " Re", top={token: math.log(p) for token, p in top.items()})
    accept, reject = chances(server.spec, ["Accept", "Reject"])
    assert accept / (accept + reject) == pytest.approx(0.324, abs=0.0005)


@pytest.mark.parametrize(
    ("top", "options", "expected"),
    [
        ({"O": 0.4, " I": 0.1, "x": 0.05}, ("O", "I"), (0.4, 0.1)),
        ({"Yes": 0.3, " yes": 0.3, "No.": 0.1, "Not": 0.2}, ("yes", "no"), (0.6, 0.1)),
        ({"park": 0.4, "libr": 0.1, " L": 0.1, "parking": 0.3}, ("park", "library"), (0.4, 0.2)),
        ({"同": 0.7, "反对": 0.2}, ("同意", "反对"), (0.7, 0.2)),
        ({"1": 0.4, "10": 0.1}, ("1", "10"), (0.4, 0.1)),
        ({"a": 0.5, "A": 0.2}, ("a", "A"), (0.5, 0.2)),
        ({"1": 0.4, "2": 0.1}, ("1", "10"), ()),
        ({"Strongly": 0.8, "Agree": 0.1}, ("Strongly agree", "Agree", "Strongly disagree"), ()),
        ({" I": 0.6, " Ind": 0.1, " Dem": 0.2}, ("Independent", "Democrat"), ()),
        ({"\ufffd": 0.6, "同意": 0.1, "反对": 0.2}, ("同意", "反对"), ()),
        ({" ": 0.6, "1": 0.1, "2": 0.2}, ("1", "2"), ()),
        ({"Okay": 0.97, "O": 0.01, "I": 0.02}, ("O", "I"), (0.01, 0.02)),
        ({"O": 0.9}, ("O", "I"), ()),
    ],
)
def test_first_tokens_alone_give_every_option_or_none(top, options, expected):
    tree = AnswerTree(options, continues=False)
    tree.add("", [Position("", list(top.items()))])
    assert [math.exp(each) for each in tree.logprobs()] == pytest.approx(expected)


SPELLINGS = [
    [(" Strong", "ly", " agree"), (" Agree",), (" Dis", "agree"), (" Strong", "ly", " dis", "agree")],
    [(" ", "1"), (" ", "2"), (" ", "1", "0"), (" ", "1", "1")],
    [(" agree",), (" agree", " strongly"), (" A", "b", "stain"), (" ", "同", "意")],
]


@given(st.sampled_from(SPELLINGS), st.lists(st.floats(0.05, 1), min_size=6, max_size=6))
def test_following_a_reply_gives_the_models_own_chances(spellings, weights):
    others = [(" Strong", "er"), (" A", " fair", " point")]
    replies = {tokens: weight / sum(weights) for tokens, weight in zip(spellings + others, weights, strict=True)}
    tree = AnswerTree(["".join(tokens).strip() for tokens in spellings])
    while (begun := tree.wanted()) is not None:
        tree.add(begun, [Position("", list(next_tokens(replies, begun).items()))])
    expected = [replies[tokens] for tokens in spellings]
    assert [math.exp(each) for each in tree.logprobs()] == pytest.approx(expected, abs=0.011)


DIGITS = {(" ", "1"): 0.1, (" ", "2"): 0.3, (" ", "3"): 0.5, (" Good",): 0.1}
TENS = {(" ", "1"): 0.2, (" ", "1", "0"): 0.3, (" ", "2", "."): 0.3, (" ", "2", " out"): 0.2}


@pytest.mark.parametrize(("owner", "trims"), [("llamacpp", False), ("vllm", True), ("someone", False)])
def test_a_lone_space_is_stepped_past(server, owner, trims):
    server.pose_as(owner)
    server.respond = serving(DIGITS, trims)
    assert chances(server.spec, ["1", "2", "3"]) == pytest.approx([0.1, 0.3, 0.5])


def test_a_server_has_the_same_floor_as_any_back_end(server):
    top = {"Okay": 0.97, "O": 0.01, "I": 0.02}
    server.respond = lambda body: completion(body, "Okay", top={token: math.log(p) for token, p in top.items()})
    assert chances(server.spec, ["O", "I"]) is None
    (scores,) = ask(server.spec, lambda agent: agent.score("Which?", ["O", "I"], min_mass=0.01))
    assert [math.exp(score) for score in scores.values()] == pytest.approx([0.01, 0.02])


@pytest.mark.parametrize("owner", ["llamacpp", "library"])
def test_one_is_told_from_ten_and_every_call_is_booked(server, owner):
    server.pose_as(owner)
    server.respond, session = serving(TENS, silent_at_the_end=owner == "library"), Session()
    assert chances(server.spec, ["1", "2", "10"], session=session) == pytest.approx([0.2, 0.3, 0.3])
    assert session.ledger.spent.calls == len(server.requests) >= 5
    assert records.provenance(session.store)[0]["prompt_tokens"] == session.ledger.spent.prompt_tokens

    server.requests.clear()
    with pytest.raises(BudgetExceeded):
        chances(server.spec, ["1", "2", "10"], session=Session(budget=Budget(max_calls=3)))
    assert len(server.requests) == 3


def test_called_directly_a_back_end_makes_all_the_calls_itself(server):
    server.pose_as("llamacpp")
    server.respond = serving(TENS)
    (reply,) = llm_of(server).score([ScoreRequest((Message("user", "Which?"),), ("1", "2", "10"), "Rating:")])
    assert [math.exp(each) for each in reply.logprobs] == pytest.approx([0.2, 0.3, 0.3])
    assert reply.completion_tokens == len(server.requests)


@pytest.mark.parametrize(("own_case", "expected"), [(0.3, [0.3, 0.4]), (0.01, [0.21, 0.21])])
def test_with_a_prefill_another_case_counts_only_where_the_model_prefers_it(server, own_case, expected):
    server.pose_as("llamacpp")
    replies = {(" yes",): own_case, (" no",): 0.4 if own_case > 0.1 else 0.01, (" Yes",): 0.2, (" No",): 0.2}
    replies[(" Well",)] = 1 - sum(replies.values())
    server.respond = serving({tokens: max(chance, 1e-9) for tokens, chance in replies.items()})
    yes, no = chances(server.spec, ["yes", "no"])
    assert yes / no == pytest.approx(expected[0] / expected[1])


@pytest.mark.parametrize("lacking", [{0}, {0, 1, 4}])
def test_a_reply_without_log_probabilities_does_not_change_the_mode(server, lacking):
    settings = {"llm": llm_of(server, concurrency=1), "n": 5, "rounds": 2, "conformity": 0.5}
    clean, counter = run("debate", "clean", **settings), itertools.count()
    server.respond = lambda body: conformist(body, logprobs=next(counter) not in lacking)
    rough = run("debate", "rough", **settings | {"llm": llm_of(server, concurrency=1)})
    assert rough.manifest["models"][0]["mode"] == "scores"
    assert outputs(rough.path, ["model.csv", "agents.csv"]) == outputs(clean.path, ["model.csv", "agents.csv"])


@pytest.mark.warns("Some of the server's replies had no log")
def test_a_prompt_that_never_gets_them_is_sampled_alone_and_the_report_says_so(server):
    def respond(body):
        persona, question, *_ = (turn["content"] for turn in body["messages"])
        return conformist(body, logprobs="chose: " in question or persona.endswith(" "))

    server.respond = respond
    folder = run("debate", "out", llm=server.spec, n=7, rounds=2, temperature=3)
    assert folder.manifest["models"][0]["mode"] == "mixed"
    assert any("sampled and parsed" in line for line in folder.summary["cautions"])
    assert outputs(replay("out", "again").path) == outputs(folder.path)


PLACES = ["the cafe", "the park", "home"]


def by_letters(top, written="B"):
    """A server that cannot prefill, and so shows no more of a place than "the"."""

    def respond(body):
        is_lettered = "A for " in str(body["messages"])
        tokens = top if is_lettered else {"the": 0.9, "home": 0.1}
        return completion(body, written if is_lettered else "the", top={t: math.log(p) for t, p in tokens.items()})

    return respond


@pytest.mark.filterwarnings("ignore::llmabm.LLMWarning")
def test_options_that_share_a_first_token_are_scored_by_letters(server):
    server.respond = by_letters({"A": 0.2, "B": 0.7, "C": 0.1})
    assert chances(server.spec, PLACES) == pytest.approx([0.2, 0.7, 0.1])
    assert "A for the cafe, B for the park, C for home." in str(server.requests[-1]["messages"])
    for how in {}, {"instruct": False, "prefill": "I am at"}, {"bias": {"home": -1}}:
        assert ask(server.spec, lambda agent, how=how: agent.choose("Where?", PLACES, **how), temperature=0) == [
            "the park"
        ]
    (balanced,) = ask(server.spec, lambda agent: agent.score("Where?", PLACES, balance=True))
    assert list(balanced.values()) == pytest.approx([math.log(0.2 * 0.7 * 0.1) / 3] * 3)


@pytest.mark.filterwarnings("ignore::llmabm.LLMWarning")
@pytest.mark.parametrize(("written", "chosen"), [("B", "the park"), ("C for home", "home"), ("The park.", "the park")])
def test_where_letters_cannot_be_scored_either_a_letter_or_an_option_is_read(server, written, chosen):
    server.respond = by_letters({"B": 0.9}, written)
    assert ask(server.spec, lambda agent: agent.choose("Where?", PLACES)) == [chosen]
