"""A mind, reflection and planning, in a model that is not the town."""

import itertools
import math
from datetime import datetime, timedelta

import pytest
from helpers import Fake, ask
from hypothesis import given
from hypothesis import strategies as st
from townsfolk import Words, townsfolk, write

from llmabm import InputError, UsageError, together
from llmabm.cognition import DEFAULT_EMBEDDER, Mind, Planner, reflect
from llmabm.cognition.planning import split
from llmabm.llm import EmbedRequest, LocalLLM, TextRequest

TUESDAY, MINUTE, HOUR = datetime(2025, 6, 3, 6), timedelta(minutes=1), timedelta(hours=1)
PLACES = ["home", "the cafe", "the park"]


def minded(action, llm=None, **options):
    return ask(llm or townsfolk(), lambda agent: action(Mind(agent, embedder=Words(), **options)), persona="Ann")[0]


def by_odds(odds):
    def score(request):
        value = next((value for word, value in odds.items() if word in request.messages[-1].content), -3)
        return [-math.log1p(math.exp(-value)), -math.log1p(math.exp(value))]

    return Fake(score)


def test_importance_is_placed_between_routine_and_major_examples():
    llm = by_odds({"flooded": 0, "abroad": 0, "married": 0, "third": -2, "huge": 4, "tiny": -9})
    assert minded(lambda mind: together(*map(mind.importance, ["a third", "huge", "tiny"])), llm) == [4, 10, 1]
    assert all("Ann" not in request.messages[0].content for request in llm.requests)


def test_a_model_that_cannot_tell_the_examples_apart_gives_flat_importance():
    llm = by_odds({"flooded": -2.99, "noise": -2.9})
    assert minded(lambda mind: mind.importance("noise"), llm) == 2


@pytest.mark.parametrize(("reply", "importance", "failures"), [("7", 7, 0), ("no idea", None, 1)])
def test_without_scores_importance_is_rated_and_never_made_up(reply, importance, failures):
    llm = Fake(write=lambda request: reply)
    llm.scores = False

    async def act(mind):
        return (await mind.remember("It rained.", TUESDAY)).importance, len(mind.failures)

    assert minded(act, llm) == (importance, failures)


def test_a_lean_to_yes_is_taken_out():
    llm = by_odds({"N/A": 5, "dull": 5})
    answers = ask(llm, lambda agent: Mind(agent).agrees("dull?", "N/A?"), n=400)
    assert 160 < sum(answers) < 240


def test_recall_returns_stored_text_and_prompts_stay_in_budget_however_much_is_stored():
    llm = townsfolk()

    async def act(mind):
        await mind.remember("The bridge {is} closed.\nTruly.", TUESDAY, source="radio", importance=9)
        await together(*(mind.remember(f"Cloud {n} " * 9, TUESDAY, importance=1) for n in range(2000)))
        await mind.remember("Wordy " * 5000, TUESDAY)
        await reflect(mind, TUESDAY)
        await mind.answer("Wordy?", TUESDAY)
        await Planner(mind).plan_day(TUESDAY, TUESDAY + 16 * HOUR, PLACES)
        return (await mind.recall("bridge closed", TUESDAY))[0]

    best = minded(act, llm, tokens=100)
    assert (best.text, best.source) == ("The bridge {is} closed.\nTruly.", "radio")
    assert max(len(request.messages[-1].content) for request in llm.requests) < 4 * 200 + 300


@pytest.mark.parametrize(
    ("reply", "cited"), [(" it rains (because of 2, 9).", 1), (" it rains. (Memory 2, Memory 8)", 1), (" it rains.", 3)]
)
def test_an_insight_rests_on_what_it_cites_or_else_on_all_it_saw(reply, cited):
    llm = townsfolk(write=lambda request: reply if request.prefill == "I realise that" else write(request))

    async def act(mind):
        await together(*(mind.remember(f"Fact {n}.", TUESDAY, importance=n) for n in (9, 5, 1)))
        assert mind.unreflected == 15
        return await reflect(mind, TUESDAY, questions=1), mind

    (insight,), mind = minded(act, llm)
    assert (insight.kind, insight.text, mind.unreflected) == ("reflection", "It rains.", 0)
    assert [each.text for each in mind.memories if each.id in insight.evidence] == (
        ["Fact 5."] if cited == 1 else ["Fact 9.", "Fact 5.", "Fact 1."]
    )


def test_reflection_reads_the_last_hundred_and_can_cite_reflections():
    llm = townsfolk()

    async def act(mind):
        await mind.remember("Ancient.", TUESDAY, importance=10)
        await together(*(mind.remember(f"Fact {n}.", TUESDAY, importance=1) for n in range(100)))
        return await reflect(mind, TUESDAY), await reflect(mind, TUESDAY + HOUR, questions=1)

    (first,), (second,) = minded(act, llm)
    assert "Ancient" not in next(r for r in llm.requests if r.prefill == "1.").messages[-1].content
    assert first.id in second.evidence


def test_an_interview_leaves_no_trace():
    async def act(mind, asked):
        await together(*(mind.remember(f"Fact {n}.", TUESDAY + n * HOUR) for n in range(30)))
        if asked:
            await together(mind.answer("Fact?", TUESDAY + 40 * HOUR), mind.answer("Or?", TUESDAY, ["a", "b"]))
        return mind.memories.retrieve(await mind.embed("x"), TUESDAY + 41 * HOUR, 99), mind.agent.random.random()

    assert minded(lambda mind: act(mind, True), tokens=20) == minded(lambda mind: act(mind, False), tokens=20)


async def planned(mind, hours=16, invited=True):
    if invited:
        await mind.remember("There is a party at the cafe.", TUESDAY - HOUR)
    planner = Planner(mind)
    await planner.plan_day(TUESDAY, TUESDAY + hours * HOUR, PLACES)
    return planner


def tiles(activities, start, end):
    edges = [start, *itertools.chain(*((each.start, each.end) for each in activities)), end]
    return edges[::2] == edges[1::2]


@pytest.mark.parametrize("hours", range(13, 19))
def test_a_day_has_five_to_eight_parts_around_its_highlight(hours):
    parts = minded(lambda mind: planned(mind, hours)).parts
    assert 5 <= len(parts) <= 8
    assert tiles(parts, TUESDAY, TUESDAY + hours * HOUR)
    (party,) = (part for part in parts if "party" in part.text)
    assert (party.place, party.start.hour, party.end.hour, party.memory.minutes) == ("the cafe", 17, 19, 120)


def test_steps_are_planned_an_hour_at_a_time_and_each_names_the_plan_above_it():
    async def act(mind):
        planner = await planned(mind)
        return [await planner.activity(TUESDAY + n * MINUTE) for n in range(0, 60, 5)], list(mind.memories)

    steps, memories = minded(act)
    steps, by_id = list(dict.fromkeys(steps)), {each.id: each for each in memories}
    assert tiles(steps, TUESDAY, TUESDAY + HOUR)
    assert [each.minutes for each in memories if each.minutes and each.minutes < 60] == [15] * 4
    hour = by_id[steps[0].memory.evidence[0]]
    assert (hour.minutes, by_id[hour.evidence[0]].minutes) == (60, 120)


def test_a_reaction_replans_from_that_moment_and_keeps_the_rest():
    monday = TUESDAY - 24 * HOUR

    async def act(mind):
        planner, now = Planner(mind), monday + 35 * MINUTE
        await planner.plan_day(monday, monday + 16 * HOUR, PLACES)
        await planner.activity(monday + 30 * MINUTE)
        assert await planner.react([await mind.remember("A cat sat.", now)], now, PLACES) is None
        assert await planner.react([await mind.remember("A party tomorrow.", now)], now, PLACES) is None
        alarm = await mind.remember("The stove is on fire.", now)
        part = await planner.react([alarm], now, PLACES)
        return part, alarm, planner.parts, await planner.activity(now)

    part, alarm, parts, step = minded(act)
    assert (part.text, part.start, part.memory.evidence) == ("fight the fire", alarm.time, (alarm.id,))
    assert tiles(parts, monday, monday + 16 * HOUR)
    assert (step.start, step.place) == (alarm.time, "the cafe")
    assert step.end - step.start <= 15 * MINUTE


def test_an_unusable_plan_is_asked_three_times_then_recorded_and_not_replaced():
    llm = townsfolk(write=lambda request: " ... ")

    async def act(mind):
        planner = await planned(mind, invited=False)
        return planner.parts, await planner.activity(TUESDAY), mind

    parts, step, mind = minded(act, llm)
    assert (parts, step, list(mind.memories)) == ([], None, [])
    assert [failure.what for failure in mind.failures] == ["plan"] * 7
    assert sum(isinstance(request, TextRequest) for request in llm.requests) == 21


def test_unusable_steps_leave_the_agent_on_its_own_plan_and_are_counted_once():
    llm = townsfolk(write=lambda request: "Only one" if "steps" in request.prefill else write(request))

    async def act(mind):
        planner = await planned(mind)
        return {(await planner.activity(TUESDAY + n * MINUTE)).text for n in range(0, 60, 5)}, len(mind.failures)

    assert minded(act, llm) == ({"have something to eat"}, 2)


@given(st.integers(1, 200))
def test_steps_last_five_to_fifteen_minutes(fives):
    end = TUESDAY + 5 * fives * MINUTE
    spans = split((TUESDAY, end), 15 * MINUTE, 5 * MINUTE)
    assert sum((stop - start for start, stop in spans), timedelta()) == end - TUESDAY
    assert {(stop - start) / MINUTE for start, stop in spans} <= {5, 10, 15}


@pytest.mark.parametrize(("text", "importance"), [(" ", 1), (None, 1), ("x", 0), ("x", 11)])
def test_a_senseless_memory_is_refused(text, importance):
    with pytest.raises(InputError):
        minded(lambda mind: mind.remember(text, TUESDAY, importance=importance))


@pytest.mark.local
def test_local_embeddings_give_the_similarities_that_sentence_transformers_publishes():
    # From the quickstart at sbert.net, for all-MiniLM-L6-v2.
    texts = "The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."
    encoder = LocalLLM(DEFAULT_EMBEDDER.removeprefix("hf:"))
    a, b, c, long = encoder.embed([*map(EmbedRequest, texts), EmbedRequest("word " * 999)])
    cosines = [sum(x * y for x, y in zip(p.vector, q.vector, strict=True)) for p, q in [(a, b), (a, c), (b, c)]]
    assert cosines == pytest.approx([0.6660, 0.1046, 0.1411], abs=2e-4)
    assert (a.notes, "256 tokens" in long.notes[0]) == ((), True)


@pytest.mark.parametrize(
    "reply", [" bake bread, and", "I'll bake bread.", "Today, I will bake bread", "As Ann, I will bake bread"]
)
def test_an_activity_is_read_whether_or_not_the_server_could_prefill(reply):
    planner = minded(lambda mind: planned(mind, invited=False), townsfolk(write=lambda request: reply))
    assert {part.text for part in planner.parts} == {"bake bread"}


@pytest.mark.parametrize(
    ("name", "forgetful"),
    [
        ("remember", lambda mind: mind.remember("The bridge is closed.", TUESDAY)),
        ("recall", lambda mind: mind.recall("Bridge?", TUESDAY)),
        ("agrees", lambda mind: mind.agrees("Go?", "N/A?")),
        ("answer", lambda mind: mind.answer("Go?", TUESDAY)),
        ("reflect", lambda mind: reflect(mind=mind, now=TUESDAY)),
        ("plan_day", lambda mind: Planner(mind).plan_day(TUESDAY, TUESDAY + 12 * HOUR, PLACES)),
        ("activity", lambda mind: Planner(mind).activity(TUESDAY)),
    ],
)
def test_a_forgotten_await_stops_the_run(name, forgetful):
    async def act(mind):
        return bool(forgetful(mind))

    with pytest.raises(UsageError, match=rf"{name}\(\) was called but never ran"):
        minded(act)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda mind: mind.remember("It rained.", 3), "must be a datetime"),
        (lambda mind: mind.recall("Rain?", 3), "must be a datetime"),
        (lambda mind: mind.remember("It rained.", TUESDAY, source=mind.agent), "source is text"),
    ],
)
def test_a_wrong_time_or_source_is_named(action, message):
    with pytest.raises(InputError, match=message):
        minded(action)


def test_without_torch_the_error_says_that_memories_need_an_embedder(monkeypatch):
    monkeypatch.setattr("llmabm.llm.local.backend.PACKAGES", ["no_such_package"])
    with pytest.raises(InputError, match="Name a server's encoder as the embedder"):
        ask(townsfolk(), lambda agent: Mind(agent).remember("It rained.", TUESDAY))


@pytest.mark.parametrize(("detail", "minutes"), [("parts", 120), ("hours", 60), ("steps", 15)])
def test_a_plan_stops_at_the_level_of_detail_asked_for(detail, minutes):
    async def act(mind):
        planner = Planner(mind, detail=detail)
        await planner.plan_day(TUESDAY, TUESDAY + 12 * HOUR, PLACES)
        return await planner.activity(planner.parts[-1].start)

    activity = minded(act)
    assert activity.end - activity.start == minutes * MINUTE
