"""Life in the town, with a scripted LLM that can only repeat what its prompt tells it."""

import itertools
import re

import networkx as nx
import pandas as pd
import pytest
from townsfolk import favouring, lived, score, table, town, townsfolk, write

from llmabm import InputError, MissingAnswer
from llmabm.llm import Text, records
from llmabm.models.town.talk import Talk

SECRETS = "(?i)party|mayor"


@pytest.fixture(scope="module")
def days():
    return lived(n=10, hours=38, examine=3)


def held(*group):
    group[0].model.think_together([(talk := Talk(list(group))).hold()])
    group[0].model.observer.overhear([talk])
    group[0].model.observer.copy_minds()
    return talk


def hearings(model):
    talks = table(model, "talks")
    return talks.assign(hearer=talks["hearer"].str.split("; ")).explode("hearer")


@pytest.mark.long
def test_memories_have_unique_ids_and_cite_only_earlier_ones_of_their_own(days):
    memories = table(days, "memories").set_index("id")
    assert memories.index.is_unique
    assert set(memories["kind"]) == {"tie", "background", "observation", "plan", "talk", "hearsay", "reflection"}
    assert memories["time"].min() == "2025-06-02T06:00:00"
    assert memories["importance"].between(1, 10).all()
    assert memories["source"].ne("").all()
    for number, memory in memories.iterrows():
        assert all(cited < number and memories["agent"][cited] == memory["agent"] for cited in memory["evidence"])
    assert memories.query("kind == 'reflection'")["evidence"].map(len).gt(0).all()


def test_news_passes_by_talk_from_one_who_knew_it_before(days):
    knowledge, memories = table(days, "knowledge"), table(days, "memories").set_index("id")
    for _, knowers in knowledge.groupby("fact"):
        assert len(knowers) > 3
        since = dict(zip(knowers["name"], knowers["time"], strict=True))
        for row in knowers.dropna(subset="teller").itertuples():
            assert since[row.teller] <= row.time
            assert tuple(memories.loc[row.memory, ["kind", "name", "source"]]) == ("hearsay", row.name, row.teller)
    holders = set(memories[memories["text"].str.contains("lantern party")]["name"])
    assert set(knowledge.query("fact == 'party'")["name"]) == holders


def test_without_talk_the_news_is_in_no_other_memory_or_prompt():
    model = lived(n=10, hours=38, talk=False)
    memories = table(model, "memories")
    assert memories["text"].str.contains("Rosa is").sum() > 5  # She is seen, at her party too.
    assert memories["text"].str.contains("go to the party").any()
    assert set(memories[memories["text"].str.contains(SECRETS)]["name"]) == {"Rosa Medina", "Tom Baker"}
    for call in records.calls(model.session.store):
        if call["agent"] > 2 and call["purpose"] != "interview":
            assert not re.search(SECRETS, str(call["messages"]))
    assert not re.search(SECRETS, str(model.prompts.templates))


@pytest.mark.long
def test_attendance_is_who_stood_there_and_only_a_plan_takes_them(days):
    agents = days.datacollector.get_agent_vars_dataframe().reset_index()
    there = set(agents[agents["Step"].between(35 * 12 + 1, 37 * 12) & (agents["place"] == "the cafe")]["name"])
    attendance = table(days, "attendance")
    assert set(attendance[attendance["came"]]["name"]) == there
    assert days.summary()["invited_came_party"] == len(there) - 1 > 2

    indifferent = townsfolk(write=lambda request: write(request).replace("go to the party", "read a book"))
    summary = lived(indifferent, n=10, hours=38).summary()
    assert summary["invited_party"] > 2
    assert summary["invited_came_party"] == 0


def test_news_of_an_earlier_day_is_recalled_on_its_own_day_though_work_comes_first():
    def working(request):
        return " work" if "main event or task" in request.messages[-1].content else write(request)

    memories = table(lived(townsfolk(write=working), n=2, hours=50, talk=False), "memories")
    plans = memories[(memories["kind"] == "plan") & memories["text"].str.contains("party")]
    assert list(plans["text"]) == ["My plan for Tuesday, 5 pm to 7 pm, at the cafe: go to the party."]
    assert list(plans["name"]) == ["Rosa Medina"]


def test_talks_keep_to_their_turns_cool_down_and_sight(days):
    assert table(days, "talks").groupby("talk").size().max() == 8
    talks = hearings(days).assign(time=lambda talks: pd.to_datetime(talks["time"])).drop_duplicates(["talk", "hearer"])
    talks = talks[talks["speaker"] == talks.groupby("talk")["speaker"].transform("first")]
    assert 2 < talks.groupby("talk").size().max() < 8
    pairs = [" ".join(sorted(pair)) for pair in zip(talks["speaker"], talks["hearer"], strict=True)]
    assert talks.groupby(pairs)["time"].diff().min() >= pd.Timedelta(hours=2)
    agents = days.datacollector.get_agent_vars_dataframe().reset_index().set_index(["Step", "name"])
    for talk in talks.itertuples():
        step = (talk.time - pd.Timestamp("2025-06-02T06:00")) // pd.Timedelta(minutes=5) + 1
        one, other = (agents.loc[step, name] for name in (talk.speaker, talk.hearer))
        assert (one.x - other.x) ** 2 + (one.y - other.y) ** 2 <= 64
        assert "asleep" not in (one.appears, other.appears)


@pytest.mark.parametrize("cool_down", [120, 180])
def test_a_pair_talks_again_after_its_cool_down_and_only_with_news(cool_down):
    def keen(request):
        return favouring(request, "Yes") if "(your neighbour), who is" in str(request) else score(request)

    def times(*events):
        model = lived(townsfolk(score=keen), n=2, hours=5, rest=0, cool_down=cool_down, events=events)
        return pd.to_datetime(table(model, "talks").drop_duplicates("talk")["time"])

    (first,) = times()
    hour = first.hour + 0.75 - 6
    again = times({"hour": hour, "resident": "Tom", "thought": "The school has flooded."})
    assert list(again) == [first, first + pd.Timedelta(minutes=cool_down)]


def test_one_who_has_news_picks_a_hearer_first_and_is_the_one_to_decide():
    for seed in range(8):
        llm = townsfolk()
        model = town(llm, seed=seed, max_turns=1)
        for resident in map(model.resident, ["Rosa", "Nina", "Jo"]):
            resident.awake, resident.cell = True, model.resident("Jo").cell
        model.let_talk()
        (asked,) = [request for request in llm.requests if "You have news" in request.messages[-1].content]
        assert asked.messages[0].content.startswith("You are Rosa")


def test_a_stranger_is_chosen_before_a_friend_and_both_remember_the_introduction():
    model = town(n=5, max_turns=1)
    jo, rosa, dev = map(model.resident, ["Jo", "Rosa", "Dev"])
    assert min([rosa, dev], key=jo.familiarity) is dev
    held(jo, dev), held(jo, dev)
    assert [memory.text for memory in dev.mind.memories if memory.text.startswith("I have met")] == [
        "I have met Jo Whitlock, a pharmacist, at home."
    ]
    assert "Dev Raman" in jo.acquaintances


def test_all_in_a_group_hear_a_line_and_become_acquainted():
    model = town(n=25, max_turns=1)
    rosa, *others = group = list(map(model.resident, ["Rosa", "Gus", "Mei", "Will"]))
    held(*group)
    assert all(other.name in one.acquaintances for one, other in itertools.permutations(group, 2))
    assert {(claim.text, claim.speaker) for other in others for claim in other.mind.claims} == {
        (rosa.mind.claims[0].text, "Rosa")
    }
    assert [line.kind for line in held(*others).lines] == ["small talk"]  # Each knows that the others heard it.


def test_news_that_three_people_have_told_is_not_passed_on_but_ones_own_always_is():
    model = town(n=25, max_turns=1)
    rosa, gus, mei, will, ana, leo = map(model.resident, ["Rosa", "Gus", "Mei", "Will", "Ana", "Leo"])
    for teller, hearer in [(rosa, gus), (rosa, mei), (rosa, will), (gus, will)]:
        held(teller, hearer)
    assert held(will, ana).lines[0].kind == "news"
    held(mei, will)
    assert [held(teller, leo).lines[0].kind for teller in (will, rosa)] == ["small talk", "news"]


def test_tom_does_not_repeat_that_yusuf_is_the_candidate_and_puts_the_teller_right():
    model = town(n=25, max_turns=2)
    tom, gus, mei = map(model.resident, ["Tom", "Gus", "Mei"])
    held(tom, gus)
    rumour = tom.mind.claims[0].text.replace("Tom", "Yusuf")
    model.think_together([mei.mind.remember_speech(rumour, model.now, speaker="Leo", hearer="Mei")])
    tom.share(tom.mind.claims[0], [mei])  # So only a correction would make him say it to her.
    assert [line.words for line in held(mei, tom).lines] == [rumour, tom.mind.claims[0].text]
    assert [claim.text for claim in tom.mind.claims + mei.mind.claims] == [tom.mind.claims[0].text] * 2
    assert "Yusuf" not in str([line.words for line in held(tom, model.resident("Ana")).lines])
    assert not tom.corrections


@pytest.mark.parametrize("check", [True, False])
def test_a_careless_llm_garbles_the_news_only_with_the_check_off_and_each_change_is_traced(check):
    def careless(request):
        slips = {'Jo: "': ("Tuesday", "Friday"), 'Nina: "': (" at the cafe", "")}
        return write(request).replace(*slips.get(request.prefill, ("", "")))

    model = town(townsfolk(write=careless), n=5, max_turns=1, check=check)
    for pair in itertools.pairwise(["Rosa", "Jo", "Nina", "Dev"]):
        held(*map(model.resident, pair))
    tellings = table(model, "tellings").query("fact == 'party'")
    assert list(tellings["told_from"][1:]) == list(tellings["memory"][:-1])
    assert list(tellings["whole"]) == [True, True, check, check]
    assert (tellings["dropped"].iloc[-1], tellings["added"].iloc[-1]) == (
        ([], []) if check else (["Tuesday"], ["Friday"])
    )
    assert list(table(model, "talks")["kind"]) == ["news", *["plain news" if check else "news"] * 2]
    spread = model.observer.spreads[0]
    assert [len(spread.holders(whole=whole)) for whole in (True, False)] == ([4, 0] if check else [2, 2])


def test_a_hearer_is_shown_the_words_and_never_the_tellers_claim():
    llm = townsfolk(write=lambda request: "A party!" if request.prefill == 'Rosa: "' else write(request))
    model = town(llm, max_turns=2, check=False)
    held(model.resident("Rosa"), jo := model.resident("Jo"))
    own = [call for call in records.calls(model.session.store) if call["agent"] == jo.unique_id]
    assert "lantern" not in str([call["messages"] for call in own if call["kind"] in ("score", "text")])
    assert [claim.text for claim in jo.mind.claims] == ["A party!"]


def test_an_insight_is_on_whoever_is_most_on_ones_mind_and_is_shown_in_talk_with_them():
    model = town(llm := townsfolk(), max_turns=1, reflect_at=1, facts="none")
    jo, nina = map(model.resident, ["Jo", "Nina"])
    jo.awake = True
    model.think_together([jo.remember("Nina gave me a cake.", importance=9)])
    model.think([jo], "muse")
    assert next(r for r in llm.requests if "realise" in r.prefill).messages[-1].content.endswith("What is Nina like?")
    for other in nina, model.resident("Tom"):
        held(jo, other)
    shown = [request.messages[-1].content for request in llm.requests if request.prefill == 'Jo: "']
    assert ["You think: Nina is good company" in each for each in shown] == [True, False]


def test_residents_sleep_at_home_and_never_stand_in_a_wall(days):
    agents = days.datacollector.get_agent_vars_dataframe().reset_index()
    night = agents[agents["Step"] == 21 * 12]
    assert list(night["place"]) == [resident.home for resident in days.residents]
    assert set(night["appears"]) == {"asleep"}
    assert not {days.world.rows[y][x] for x, y in zip(agents["x"], agents["y"], strict=True)} & set("#*~")


def together_in(talk):
    return itertools.combinations({*talk["speaker"], *talk["hearer"]}, 2)


def test_density_is_that_of_the_ties_and_talks(days):
    graph = nx.Graph((resident.name, other) for resident in days.residents for other in resident.role["ties"])
    graph = graph.subgraph(resident.name for resident in days.residents).copy()
    density = days.datacollector.model_vars["density"]
    assert density[0] == pytest.approx(nx.density(graph))
    graph.add_edges_from(pair for _, talk in hearings(days).groupby("talk") for pair in together_in(talk))
    assert density[0] < density[-1] == pytest.approx(nx.density(graph))


def is_interview(request):
    return "Do you know" in str(request) and "(nothing)" not in str(request)


def test_a_claim_with_no_memory_behind_it_is_invented_and_spreads_nothing():
    boasts = {'Nina: "': "Tom is running for mayor."}
    boaster = townsfolk(
        score=lambda request: favouring(request, "Yes") if is_interview(request) else score(request),
        write=lambda request: (
            boasts.get(request.prefill) or (f"Hi {request.seed}." if '"' in request.prefill else write(request))
        ),
    )
    model = lived(boaster, n=4, hours=6, check=False)
    assert model.summary()["unfounded_candidacy"] > 0
    assert model.summary()["know_candidacy"] == 1
    asked = table(model, "interviews")
    assert (asked["says"].sum(), asked["remembers"].sum()) == (8, 2)
    assert list(table(model, "controls")["answer"]) == ["Yes"] * 8


def test_an_llm_that_says_yes_to_anything_claims_nothing():
    model = lived(townsfolk(score=lambda request: favouring(request, "Yes")), hours=1, ask_acquaintance=True)
    for name in "interviews", "controls", "people":
        assert set(table(model, name)["answer"]) == {"I don't know"}


def test_each_resident_is_asked_of_every_other():
    people = table(lived(n=6, hours=0.25, talk=False, sight=0, ask_acquaintance=True), "people")
    assert len(people.drop_duplicates(["name", "other"])) == len(people) == 30
    priya = people[people["name"] == "Priya Raman"]
    for known in priya["met"], priya["remembers"], priya["answer"].eq("Yes"):
        assert list(priya[known]["other"]) == ["Dev Raman"]


def test_interviews_during_a_run_change_nothing():
    def life(model):
        return table(model, "memories"), model.datacollector.get_agent_vars_dataframe()

    pestered = town(n=5, hours=6, interview_every=1)
    while not pestered.finished:
        pestered.step()
        assert pestered.interview("nina", "What is new?").startswith("Good day")
    for one, other in zip(life(pestered), life(lived(n=5, hours=6, interview_every=0)), strict=True):
        pd.testing.assert_frame_equal(one, other)


def test_each_ablation_hides_its_kinds_of_memory():
    llm = townsfolk()
    days = lived(llm, hours=6, reflect_at=10, recency=0, importance=0)
    seen = {}
    for condition in "full", "no_reflection", "no_planning", "no_memory":
        shown = ""
        for question in "Nina good company", "plan Monday something", "throwing lantern mayor":
            days.interview("Rosa", f"{question} {condition}?", condition)
            shown += llm.requests[-1].messages[-1].content.partition("\nIt is")[0]
        seen[condition] = [text in shown for text in ("good company", "My plan", "lantern party")]
    assert seen == {
        "full": [True, True, True],
        "no_reflection": [False, True, True],
        "no_planning": [False, False, True],
        "no_memory": [False, False, False],
    }


def test_the_record_settles_each_exam_question(days):
    exam, talks = table(days, "exam"), hearings(days)
    assert set(exam["kind"]) == {"self", "memory", "plan", "reflection"}
    assert exam.groupby(["name", "question"]).size().eq(4).all()
    assert exam.groupby(["name", "kind"])["question"].nunique().max() == 2
    assert (exam["right"] == (exam["answer"] == exam["truth"])).all()
    for row in exam.query("kind == 'memory'").itertuples():
        heard = talks[talks["hearer"] == row.name]
        if quoted := re.search(r'"(.*)"', row.question):
            heard = heard[heard["words"] == quoted[1]]
        assert set(row.options) & {name.split()[0] for name in heard["speaker"]} == {row.truth}
    assert len(table(days, "answers")) == 3 * 5 * 4


@pytest.mark.parametrize(("switch", "kind"), [("reflection", "reflection"), ("planning", "plan"), ("talk", "talk")])
def test_a_switch_removes_its_kind_of_memory_from_a_whole_run(switch, kind):
    with_it, without = (table(lived(hours=6, reflect_at=10, **{switch: on}), "memories") for on in (True, False))
    assert kind in set(with_it["kind"])
    assert kind not in set(without["kind"])
    assert without["text"].str.contains("at the cafe\\.").any()


def test_without_memory_no_prompt_shows_one_and_no_news_spreads():
    llm = townsfolk()
    summary = lived(llm, hours=6, memory=False).summary()
    assert summary["talks"] > 0
    assert (summary["know_party"], summary["reflections"]) == (1, 0)
    shown = [re.search(r"Your memories:\n(.*)", request.messages[-1].content) for request in llm.requests]
    assert {match[1] for match in shown if match} == {"(nothing)"}


def test_a_planted_thought_is_remembered_and_can_be_told():
    events = [{"hour": 0.5, "resident": "Jo", "thought": "I hear that Tom is running for mayor."}]
    model = lived(hours=1, talk=False, events=events)
    (thought,) = table(model, "memories").query("source == 'user'").itertuples()
    assert (thought.name, thought.time) == ("Jo Whitlock", "2025-06-02T06:30:00")
    assert (thought.text, thought.words) == ("Tom is running for mayor.", events[0]["thought"])
    assert (model.summary()["know_candidacy"], model.summary()["garbled_candidacy"]) == (1, 1)  # It lacks the time.


def test_a_changed_object_is_seen_only_by_those_near_it_who_then_replan():
    model = lived(hours=2, talk=False, events=[{"hour": 1, "place": "the cafe", "object": "table", "state": "on fire"}])
    memories = table(model, "memories")
    witnesses = set(memories[memories["text"] == "The table at the cafe is on fire."]["name"])
    assert witnesses
    assert set(memories[memories["text"].str.contains("fight the fire")]["name"]) == witnesses
    hidden = lived(hours=2, events=[{"hour": 1, "place": "the bar", "object": "piano", "state": "on fire"}])
    assert not table(hidden, "memories")["text"].str.contains("fire").any()


def test_objects_are_in_use_while_someone_is_at_them():
    model = lived(hours=1)
    used = {thing.point for thing in model.world.things if thing.state == "in use"}
    assert used
    assert used == {resident.point for resident in model.residents if resident.thing}


def test_a_resident_knows_only_places_that_they_were_given_saw_or_heard_of():
    model = town(n=25, max_turns=1)
    ana = model.resident("Ana")
    assert ana.places == ["home", "the college", "the shop"]
    assert {thing.place for thing in ana.known_things} == {"6 Orchard Row", "the college"}
    held(model.resident("Rosa"), ana)
    assert ana.places == ["home", "the college", "the shop", "the cafe"]


def test_failures_are_counted_and_nothing_is_made_up_in_their_place():
    model = lived(townsfolk(write=lambda request: "..."), hours=2)
    failures = table(model, "failures")
    assert set(failures["what"]) == {"plan", "reflection", "talk"}
    assert model.summary()["failures"] == len(failures)
    assert set(table(model, "memories")["kind"]) == {"tie", "background", "observation"}
    assert all(resident.place == resident.home for resident in model.residents)


def test_walks_are_shortest_and_walls_block_sight():
    world = town().world
    kitchen, dining, street = (13, 9), (5, 9), (7, 5)
    assert world.place_at(kitchen) == world.place_at(dining) == "the cafe"
    assert len(world.route(dining, kitchen)) == 10  # One down, through the door, and one up.
    route = [street, *world.route(street, (60, 29))]
    assert all(abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1 for a, b in itertools.pairwise(route))
    assert kitchen not in world.in_sight(dining)
    assert ((15, 5) in world.in_sight(street), (16, 5) in world.in_sight(street)) == (True, False)
    assert all(dining in world.in_sight(point) for point in world.in_sight(dining))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n": 26}, "only 25 residents"),
        ({"events": [{"hour": 1, "resident": "Rose", "thought": "x"}]}, "Unknown resident 'Rose'"),
        ({"events": [{"hour": 1, "place": "the cafe", "object": "stov", "state": "x"}]}, "Did you mean 'stove'"),
        ({"events": [{"hour": 1, "resident": "Jo"}]}, "a resident and a thought"),
        ({"events": [{"hour": 2, "resident": "Jo", "thought": "x"}]}, "would never happen"),
    ],
)
def test_bad_settings_are_refused_before_any_call(params, message):
    llm = townsfolk()
    with pytest.raises(InputError, match=message):
        town(llm, **params)
    assert not llm.requests


@pytest.mark.parametrize(
    "reply",
    [
        "Come to my party!",
        'Come to my party!" she said.',
        '"Come to my party!"',
        Text("Come to my party!🎉 It will", "length"),
        'Come to my party! Jo: "I will."',
        'Rosa Medina: "Come to my party!"',
        "**Rosa:** \u201cCome to my party!\u201d",
    ],
)
def test_the_spoken_words_are_found_in_a_reply_of_any_usual_form(reply):
    model = town(townsfolk(write=lambda request: reply), max_turns=1, check=False)
    talk = held(model.resident("Rosa"), model.resident("Jo"))
    assert [line.words for line in talk.lines] == ["Come to my party!"]


@pytest.mark.parametrize("reply", ["Great idea! But I vote no", 'My sign says: "No cars."', "नमस्ते! पार्क नहीं बनेगा।"])
def test_a_finished_line_is_kept_whole(reply):
    model = town(townsfolk(write=lambda request: reply), max_turns=1, check=False)
    talk = held(model.resident("Rosa"), model.resident("Jo"))
    assert [line.words for line in talk.lines] == [reply]


def test_news_is_told_to_each_person_once_and_a_failed_turn_does_not_count():
    replies = iter(["...", "...", "..."])
    model = town(
        townsfolk(write=lambda request: ('"' in request.prefill and next(replies, None)) or write(request)), max_turns=1
    )
    talks = [held(model.resident("Rosa"), model.resident("Jo")) for _ in range(3)]
    assert [["party" in line.words for line in talk.lines] for talk in talks] == [[], [True], [False]]


def test_a_home_can_be_visited_once_it_has_been_spoken_of():
    model = town(townsfolk(write=lambda request: "Come to 1 Mill Lane."), max_turns=1, check=False, facts="none")
    held(model.resident("Rosa"), model.resident("Tom"))
    assert ["1 Mill Lane" in resident.places for resident in model.residents] == [False, True, False, False]


def test_the_town_goes_on_after_an_interview_or_a_thought_that_fails():
    model = town(townsfolk(write=lambda request: write(request) if request.prefill else "..."), hours=1)
    with pytest.raises(MissingAnswer):
        model.interview("Jo", "Well?")
    with pytest.raises(InputError, match="blank"):
        model.plant("Jo", " ")
    model.run_model()
    assert (model.current_step, model.summary()["failures"]) == (12, 0)


def test_a_word_that_is_also_a_name_is_not_a_conclusion_about_that_person():
    llm = townsfolk(write=lambda request: "Nina will bake." if "realise" in request.prefill else write(request))
    exam = table(lived(llm, n=22, hours=2, reflect_at=1, examine=22), "exam")
    assert set(exam.query("kind == 'reflection'")["truth"]) == {"Nina"}
