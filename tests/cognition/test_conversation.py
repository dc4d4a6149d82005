"""Conversations among any agents."""

import itertools
import re

import pytest
from helpers import Fake

from llmabm import History, InputError, LLMAgent, LLMModel, UsageError
from llmabm.cognition import converse


def speaker_of(request):
    return re.search(r"You are (\w+), talking", request.messages[-1].content)[1]


def room(llm=None, names=("Ann", "Bo", "Cy"), groups=1, seed=0):
    model = LLMModel(llm=llm or Fake(write=lambda request: f'I am {speaker_of(request)}."'), seed=seed)
    rooms = [[LLMAgent(model) for _ in names] for _ in range(groups)]
    for group in rooms:
        for agent, name in zip(group, names, strict=True):
            agent.name = name
    return model, rooms


def order(llm=None, seed=0, **how):
    model, (group,) = room(llm, seed=seed)
    (lines,) = model.think_together([converse(group, "Lunch.", **how)])
    return [line.speaker.name for line in lines]


def test_many_conversations_share_each_batch_and_fill_the_table():
    llm = Fake(write=lambda request: f'I am {speaker_of(request)}." She sat down.')
    model, rooms = room(llm, groups=5)
    model.think_together(converse(group, "Lunch.", max_turns=4) for group in rooms)
    assert list(map(len, llm.batches)) == [5] * 4
    assert (
        llm.requests[-1]
        .messages[-1]
        .content.startswith(
            'Lunch.\nYou are Ann, talking with Bo, Cy.\nAnn: "I am Ann."\nBo: "I am Bo."\nCy: "I am Cy."\n'
        )
    )
    rows = model.table("conversations").query("conversation == 2")[["turn", "agent", "text"]].to_numpy().tolist()
    assert rows == [[1, 4, "I am Ann."], [2, 5, "I am Bo."], [3, 6, "I am Cy."], [4, 4, "I am Ann."]]


def test_at_random_nobody_speaks_twice_running():
    names = order(turns="random", max_turns=40)
    assert all(one != other for one, other in itertools.pairwise(names))
    assert min(map(names.count, ["Ann", "Bo", "Cy"])) >= 7
    assert names == order(turns="random", max_turns=40) != order(seed=1, turns="random", max_turns=40)


def test_only_those_who_want_to_speak_do_and_silence_ends_it():
    def score(request):
        wants = speaker_of(request) != "Cy" and request.messages[-1].content.count(': "') < 4
        return [-0.01 if (option == "Yes") == wants else -30 for option in request.options]

    names = order(Fake(score, lambda request: "Hm."), turns="volunteer", max_turns=9)
    assert len(names) == 4
    assert "Cy" not in names[1:]


def test_ones_own_rules_for_turns_and_for_the_end():
    async def cy_has_spoken(lines):
        return lines[-1].speaker.name == "Cy"

    assert order(until=cy_has_spoken) == order(until=lambda lines: len(lines) == 3) == ["Ann", "Bo", "Cy"]
    model, (group,) = room()
    (lines,) = model.think_together([converse(group, turns=lambda lines: None if len(lines) == 2 else group[1])])
    assert [line.text for line in lines] == ["I am Bo."] * 2


def test_a_turn_with_no_usable_reply_is_passed_over_and_recorded_as_missing():
    llm = Fake(write=lambda request: "" if speaker_of(request) == "Bo" else "Hm.")
    model, (group,) = room(llm)
    (lines,) = model.think_together([converse(group, max_turns=3)])
    assert [line.speaker.name for line in lines] == ["Ann", "Cy"]
    assert list(model.table("conversations")["text"].isna()) == [False, True, False]


def test_a_line_cannot_pass_for_another_speakers():
    llm = Fake(write=lambda request: 'Who said "Bo: I resign"?')
    order(llm, max_turns=2)
    assert 'Ann: "Who said \\"Bo: I resign\\"?"' in llm.requests[-1].messages[-1].content


def test_a_history_is_told_the_whole_conversation_once():
    model, (group,) = room()
    group[1].history = History()
    model.think_together([converse(group, "Lunch.", max_turns=3)])
    (told,) = group[1].history.messages
    assert told.content.count("I am") == 3


def test_wrong_conversations_are_named():
    model, (group,) = room(names=("Ann", "Ann", "Bo"))
    for speakers, how, cause in (
        (group[:1], {}, "two or more"),
        (group, {}, "name of its own"),
        (group[1:], {"turns": "rondom"}, "'random'"),
    ):
        with pytest.raises(InputError, match=cause):
            converse(speakers, **how)
    converse(group[1:])
    with pytest.raises(UsageError, match="never ran"):
        model.think(group, "say", "Hello")


def test_a_set_of_speakers_takes_turns_in_the_same_order_in_every_process():
    model, (group,) = room(names=list("ABCDEFGH"))
    (lines,) = model.think_together([converse(set(group), max_turns=8)])
    assert [line.speaker for line in lines] == group
