"""JSON that holds no answer is no answer, and the LLM is told what the user wrote of each argument."""

import dataclasses
import json
from typing import Annotated

import pytest
from helpers import SMOL, Fake, ask
from pydantic import BaseModel, Field

from llmabm import LLMAgent, LLMModel, MissingAnswer, or_missing
from llmabm.llm import records
from llmabm.llm.dry_run import dry_run_session

Sum = Annotated[int, Field(ge=0, le=9)]


class Notice(BaseModel):
    """A notice for the board."""

    title: str
    description: str


class Move(BaseModel):
    type: str
    target: str | None = None


class Bid(BaseModel):
    price: float = 0
    units: int = 0


@dataclasses.dataclass
class Delivery:
    day: int = 1


@dataclasses.dataclass(slots=True)
class Payment:
    day: int = 1


class Order(BaseModel):
    payment: Payment | None = None
    bids: dict[str, list[Bid]] = {}
    delivery: Delivery | None = None
    notice: Notice | None = None


class Remark(BaseModel):
    text: str = Field(max_length=12)


def filled(schema, reply):
    llm = Fake(write=lambda request: json.dumps(reply))
    return ask(llm, lambda agent: or_missing(agent.fill("Your turn.", schema)))[0], len(llm.requests)


@pytest.mark.parametrize(
    ("schema", "reply"),
    [
        (Notice, Notice.model_json_schema() | {"properties": {"title": "Fares", "description": "Too high"}}),
        (Notice, {"title": "Notice", "description": "A notice for the board."}),
        (Move, Move.model_json_schema()),
        (Move, {"type": "object", "properties": {"type": "walk"}, "target": None}),
        (Bid, {"Price": 12.5, "Units": 4}),
        (Bid, {"cost": 12.5, "units": 4}),
        (Order, {"bids": {"corn": [{"price": 1, "units": 1}, {"Price": 12.5}]}}),
        (Order, {"delivery": {"Day": 4}}),
        (Order, {"payment": {"Day": 4}}),
        (Order, {"notice": Notice.model_json_schema()}),
    ],
)
def test_an_echo_or_a_wrong_key_is_asked_for_again_and_then_missing(schema, reply):
    form, calls = filled(schema, reply)
    assert isinstance(form, MissingAnswer)
    assert calls == 3


@pytest.mark.parametrize(
    ("reply", "form"),
    [
        ({"title": "Notice", "description": "Fares rise."}, Notice(title="Notice", description="Fares rise.")),
        ({"type": "object"}, Move(type="object")),
        ({"units": 4}, Bid(units=4)),
        ({"price": 2, "units": 4, "reason": "Cheap."}, Bid(price=2, units=4)),
        ({"bids": {"Any Key": [{"price": 2}]}}, Order(bids={"Any Key": [Bid(price=2)]})),
        ({"delivery": {"day": 4, "why": "Soon."}}, Order(delivery=Delivery(4))),
    ],
)
def test_a_real_answer_is_taken_at_once(reply, form):
    assert filled(type(form), reply) == (form, 1)


def test_an_action_is_not_called_with_defaults_in_place_of_wrong_keys():
    def bid(terms: Bid):
        pytest.fail(f"It bid {terms}.")

    llm = Fake(write=lambda request: '{"terms": {"Price": 12.5, "Units": 4}}')
    assert isinstance(ask(llm, lambda agent: or_missing(agent.act("Your turn.", [bid])))[0], MissingAnswer)


def remark_of(llm, prompt="Well?", **model_arguments):
    model = LLMModel(llm=llm, seed=0, **model_arguments)
    (form,) = model.think_together([or_missing(LLMAgent(model).fill(prompt, Remark, max_tokens=40))])
    return form, [call["outcome"] for call in records.calls(model.session.store)]


def constrained(*wishes):
    """An LLM that means to write the next wish at each new seed, and is stopped at the schema's limit."""
    by_seed, left = {}, iter(wishes)

    def write(request):
        by_seed[request.seed] = wish = by_seed.get(request.seed) or next(left)
        return json.dumps({"text": wish[: json.loads(request.schema)["properties"]["text"].get("maxLength")]})

    return Fake(write=write)


def test_text_that_its_limit_cut_short_is_not_an_answer():
    too_long = "I vote for no park at all."
    assert remark_of(constrained(too_long, "No park.")) == (Remark(text="No park."), ["invalid", "invalid", "ok"])
    form, outcomes = remark_of(constrained(*[too_long] * 3))
    assert isinstance(form, MissingAnswer)
    assert outcomes == ["invalid", "invalid", "invalid", "missing"]


def test_text_that_just_fits_its_limit_is_kept():
    assert remark_of(constrained("I vote park."))[0] == Remark(text="I vote park.")
    assert remark_of(Fake(), session=dry_run_session())[1] == ["ok"]


@pytest.mark.local
def test_a_real_llm_is_not_cut_short_in_silence():
    form, outcomes = remark_of(f"hf:{SMOL}", 'Put this in "text": The council should build a park by the river.')
    assert outcomes[0] == "invalid" or len(form.text) < 12


DOCSTRINGS = {
    "Google": "Args:\n    other: Not this.\n    amount (int): What you give,\n        in thousands of euros.",
    "NumPy": "Parameters\n----------\nother\n    Not this.\n"
    "amount : int\n    What you give,\n    in thousands of euros.",
    "Sphinx": ":param other: Not this.\n:param int amount: What you give,\n    in thousands of euros.",
    "no style": "amount: What you give, in thousands of euros.",
}


@pytest.mark.parametrize("style", DOCSTRINGS)
@pytest.mark.parametrize("hint", [Sum, float])
def test_an_arguments_whole_description_reaches_the_llm(style, hint):
    def donate(amount: hint): ...

    donate.__doc__ = f"Donate.\n\n{DOCSTRINGS[style]}"
    llm = Fake(write=lambda request: '{"amount": 1}')
    ask(llm, lambda agent: agent.act("An appeal arrives.", [donate]))
    question = llm.requests[-1].messages[-1].content
    assert "What you give, in thousands of euros." in question
    assert "Not this" not in question


def test_an_agent_of_a_class_made_in_a_function_is_shown_by_its_number():
    class Voter(LLMAgent): ...

    model = LLMModel(llm=(llm := Fake()), seed=1)
    first, *others = (Voter(model) for _ in range(3))
    model.think([first], "choose", "Whom do you back?", others)
    assert llm.requests[0].options == ("Agent 2", "Agent 3")


class Card(BaseModel):
    job: str = Field(description="What you do for a living")


@pytest.mark.parametrize(("job", "is_answer"), [("Job", False), ("What you do for a living", False), ("baker", True)])
def test_a_field_that_holds_its_own_title_or_description_is_no_answer(job, is_answer):
    llm = Fake(write=lambda _: json.dumps({"job": job}))
    assert bool(ask(llm, lambda agent: or_missing(agent.fill("You?", Card)))[0]) == is_answer
