"""Populations: margins, joint tables, raking, personas, backstories and agents."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import Fake, shared
from hypothesis import given, settings
from hypothesis import strategies as st
from newsroom import corpus, newsy

from llmabm import InputError, LLMAgent, LLMModel, MissingAnswer
from llmabm.batch import replay, run
from llmabm.models.games import Games
from llmabm.models.news import News
from llmabm.population import add_backstories, load_people, make_agents, synthesise
from llmabm.respondents import load_sample, persona
from llmabm.tables import write_table

CLEAN = "attribute,value,share\nsex,female,0.51\nsex,male,0.49\nage,18-34,0.3\nage,35-64,0.5\nage,65+,0.2\n"


def margins(**shares):
    rows = [(name, value, share) for name, own in shares.items() for value, share in own.items()]
    return pd.DataFrame(rows, columns=["attribute", "value", "share"])


def file(text, name="margins.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def rows_of(**counts):
    """Each keyword is like a_x, for the values a and x of the attributes one and two."""
    return pd.DataFrame([key.split("_") for key, n in counts.items() for _ in range(n)], columns=["one", "two"])


def odds_ratio(people, first="one", second="two"):
    (a, b), (c, d) = pd.crosstab(people[first], people[second]).to_numpy()
    return a * d / (b * c)


def largest_miss(people, table):
    shares = table["share"] / table.groupby("attribute")["share"].transform("sum")
    counts = [(people[name] == value).sum() for name, value in zip(table["attribute"], table["value"], strict=True)]
    return abs(counts - shares * len(people)).max()


@settings(max_examples=30)
@given(
    st.lists(st.lists(st.integers(1, 1000), min_size=2, max_size=5), min_size=1, max_size=4),
    st.integers(1, 700),
    st.booleans(),
)
def test_every_count_is_within_one_person_of_its_margin(sizes, n, with_sample):
    table = margins(**{f"a{at}": {f"v{k}": 200 * size for k, size in enumerate(own)} for at, own in enumerate(sizes)})
    every = pd.MultiIndex.from_product([[f"v{k}" for k in range(len(own))] for own in sizes]).to_frame(index=False)
    sample = every.rename(columns="a{}".format).assign(weight=np.random.default_rng(n).uniform(0.1, 9, len(every)))
    found = synthesise(table, n, sample=sample if with_sample else None, seed=n)
    assert list(found.people["id"]) == list(range(1, n + 1))
    assert largest_miss(found.people, table) <= 1
    assert (found.fit["count"] - found.fit["target"]).abs().max() == pytest.approx(largest_miss(found.people, table))


def test_raking_gives_what_proportional_fitting_by_hand_does_and_keeps_the_odds_ratio():
    table, cells = margins(one={"a": 0.3, "b": 0.7}, two={"x": 0.6, "y": 0.4}), np.array([[40.0, 10], [20, 30]])
    for _ in range(200):
        cells *= np.array([[3000], [7000]]) / cells.sum(axis=1, keepdims=True)
        cells *= np.array([6000, 4000]) / cells.sum(axis=0)
    people = synthesise(table, 10_000, sample=rows_of(a_x=40, a_y=10, b_x=20, b_y=30)).people
    assert abs(pd.crosstab(people["one"], people["two"]).to_numpy() - cells).max() < 1
    assert odds_ratio(people) == pytest.approx(6, rel=0.005)


def test_a_samples_weights_count_and_only_its_named_columns_are_taken():
    sample = rows_of(a_x=1, a_y=1, b_x=1, b_y=1).assign(weight=[4, 1, 2, 3], email=list("pqrs"))
    found = synthesise(margins(one={"a": 0.5, "b": 0.5}), 5000, sample=sample, keep=["two"])
    assert list(found.people) == ["id", "one", "two", "persona"]
    assert odds_ratio(found.people) == pytest.approx(6, rel=0.005)
    assert "were not used, since they have no margin and were not kept: email." in " ".join(found.notes)
    lighter = synthesise(margins(one={"a": 1, "b": 1}), 10, sample=sample.assign(weight=[1, None, 0, 1]))
    assert "Left out of it: 2 whose weight is blank or 0." in lighter.notes
    assert "independent" not in " ".join(found.notes)


def test_ages_in_years_go_in_their_bands_and_those_in_none_are_counted():
    sample = pd.DataFrame(
        {"Age": [18, 34, 35, 90, 17, -9], "Sex": ["FEMALE", "male", "female", "male", "male", "male"]}
    )
    found = synthesise(margins(age={"18-34": 1, "35 to 64": 1, "65+": 1}), 30, sample=sample, keep=["sex"])
    assert set(found.people.query("age == '65+'")["sex"]) == {"male"}
    assert "Left out of it: 2 whose age is not in the margins ('17', '-9')." in found.notes


def test_a_real_sample_is_raked_to_many_margins_for_100_000_people():
    sample = pd.read_csv(shared("anes/anes_2016_2020_clean.csv"))
    names = ["year", "gender", "race", "education", "marital", "ideology7", "pid7", "attention5"]
    sample = sample[names].dropna().astype(str)
    table = margins(**{name: sample[name].value_counts().pow(0.8).round().mul(100).to_dict() for name in names})
    people = synthesise(table, 100_000, sample=sample).people
    table["value"] = table["value"].str.removesuffix(".0")
    assert largest_miss(people, table) < 1


def test_joint_tables_are_met_and_only_the_rest_is_called_independent():
    joint = pd.DataFrame({"one": list("aabb"), "two": list("xyxy"), "count": [400, 100, 200, 300]})
    linked = pd.DataFrame({"two": list("xxy"), "three": list("pqq"), "share": [0.25, 0.35, 0.4]})
    found = synthesise([joint, linked, margins(four={"u": 1, "v": 2})], 333)
    counts = found.people.value_counts(["one", "two"]).sort_index()
    assert abs(counts - 0.333 * joint["count"].to_numpy()).max() < 1
    assert found.people.query("two == 'y' and three == 'p'").empty
    assert "independent of each other: one with two with three; four." in found.notes[0]


def test_attributes_with_no_link_are_independent():
    people = synthesise(margins(one={"a": 1, "b": 1}, two={"x": 1, "y": 3}), 40_000).people
    assert abs(math.log(odds_ratio(people))) < 0.08


def test_nobody_has_a_combination_that_is_ruled_out_and_the_margins_still_hold():
    table = margins(age={"18-24": 15, "25+": 85}, work={"retired": 20, "employed": 80}, sex={"f": 50, "m": 50})
    people = synthesise(table, 201, impossible=file("Age,Work,sex\n18-24,Retired,\n", "no.csv")).people
    assert people.query("age == '18-24' and work == 'retired'").empty
    assert largest_miss(people, table) < 1


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace("0.", "0,"),
        CLEAN.replace("0.51", '"5,100,000"').replace("0.49", '"4,900,000"') + "Total,,1\n",
        "Census\n\nAttribute,Value,%\nsex,female,51%\nsex,male,49 %\n\nage,18-34,30\nage,35-64,50\nage,65+,20\n",
        "attribute,value,n\nsex,female,5100\n,male,4900\n,Total,10000\nage,18-34,300\nAGE,35-64,500\nage ,65+,200\n",
    ],
)
def test_margins_as_people_type_them_give_the_same_people(text):
    assert synthesise(file(text, "typed.csv"), 50).people.equals(synthesise(file(CLEAN), 50).people)


@pytest.mark.parametrize(
    ("text", "options", "error"),
    [
        (CLEAN.replace("age,65+,0.2\n", ""), {}, "shares of age add up to 0.8"),
        ("attribute,value,share\nsex,f,51\nsex,m,49\nage,young,30\nage,old,50\n", {}, "shares of age add up to 80"),
        (CLEAN + "sex,Female,0\n", {}, "line 7: sex 'female' is on an earlier line too"),
        ("sex;count\nfemale;1.200\nmale;900\n", {}, "line 2: is the point in 1.200 a decimal mark"),
        (CLEAN.replace("0.2", "-0.2"), {}, "line 6: a share cannot be negative"),
        (CLEAN.replace("male,0.49", ",0.49"), {}, "line 3: value is blank"),
        (CLEAN.replace("sex", "Name"), {}, "cannot be named 'Name'"),
        (CLEAN, {"impossible": pd.DataFrame({"sex": ["man"], "age": ["65+"]})}, "Unknown value of sex: 'man'"),
        (CLEAN, {"impossible": pd.DataFrame({"sex": ["male"] * 2, "age": ["18-34", "35-64"]})}, "cannot all be met"),
        (CLEAN, {"sample": pd.DataFrame({"sex": ["female"]})}, "need people with sex 'male'"),
        (CLEAN, {"sample": pd.DataFrame({"sex": [1, 2]})}, "has '1', '2' as sex, but the margins have female, male"),
        (CLEAN, {"persona": "You are {aeg}."}, "Did you mean 'age'"),
        (CLEAN, {"names": "xx"}, "Unknown locale"),
    ],
)
def test_wrong_input_is_refused_by_name(text, options, error):
    with pytest.raises(InputError, match=error):
        synthesise(file(text), 100, **options)


def test_two_tables_that_disagree_are_refused():
    joint = pd.DataFrame({"one": list("ab"), "two": list("xy"), "share": [0.4, 0.6]})
    with pytest.raises(InputError, match="cannot all be met"):
        synthesise([joint, margins(one={"a": 0.5, "b": 0.5})], 100)


def test_names_fit_the_sex_and_traits_reach_the_persona():
    from faker.providers.person.de_DE import Provider

    people = synthesise(file(CLEAN), 200, names="de_DE", big_five=True).people
    women = people.query("sex == 'female'")["name"].str.rpartition(" ")[0]
    assert women.isin(Provider.first_names_female).mean() > 0.95
    assert people["openness"].value_counts().to_dict() == {"average": 80, "low": 60, "high": 60}
    assert (people["persona"].str.contains("curious") == (people["openness"] == "high")).all()
    assert all(row.name in row.persona and f"Age: {row.age}." in row.persona for row in people.itertuples(index=False))


def test_the_command_repeats_by_its_seed_and_replaces_nothing_unasked(cli):
    command = "population", "--margins", file(CLEAN), "--n", 40
    done = cli(*command, "--seed", 3, "--out", "a.csv")
    assert "taken as independent of each other: sex; age" in done.out
    assert list(pd.read_csv("a.csv")) == ["id", "sex", "age", "persona"]
    cli(*command, "--seed", 3, "--out", "b.csv")
    assert "exists already" in cli(*command, "--out", "b.csv").err
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    cli(*command, "--out", "b.csv", "--replace")
    assert Path("a.csv").read_bytes() != Path("b.csv").read_bytes()


def reader_of_stories(request):
    story = request.messages[-1].content.split('"')[1]
    shown = [each for each in request.options if f" {each}" in story] or ["not stated"]
    return [math.log(0.9 if each in shown else 0.02) for each in request.options]


def test_a_backstory_that_goes_against_an_attribute_is_written_again_or_dropped():
    population = synthesise(margins(sex={"female": 1, "male": 1}), 40)
    llm = Fake(reader_of_stories, lambda request: ["am male.", "am female."][request.seed % 3 > 0])
    found = add_backstories(population, llm)
    people = found.people
    written = people[people["backstory"] != ""]
    assert (written["backstory"] == "I am " + written["sex"] + ".").all()
    assert all(row.backstory in row.persona for row in written.itertuples())
    assert 25 < len(written) < 40
    assert f"{40 - len(written)} of 40 people have none" in found.notes[-1]
    with pytest.raises(MissingAnswer, match="None of the backstories"):
        add_backstories(population, Fake(reader_of_stories, lambda request: ""))


class Voter(LLMAgent):
    def __init__(self, model):
        super().__init__(model, persona="You vote today.")


class Election(LLMModel):
    total_steps = 1

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.voters = make_agents(self, Voter, "people.csv", n=5)

    def step(self):
        self.think(self.voters, "choose", "Which?", ["a", "b"])


def test_one_call_makes_agents_and_a_replay_needs_no_file(quick_reports):
    people = synthesise(file(CLEAN), 20).people
    write_table(people, "people.csv")
    for voter in Election(llm=Fake(), seed=1).voters:
        row = people.set_index("id").loc[int(voter.person.id)]
        assert voter.persona == f"{row['persona']}\nYou vote today."
        assert voter.person.attributes == {"sex": row["sex"], "age": row["age"]}
    folder = run(Election, "run", llm=Fake())
    Path("people.csv").unlink()
    assert replay(folder, "again", model=Election).finished


def read(path, reader, *args):
    return reader(Path(path), *args)


def test_a_title_above_people_a_sample_or_combinations_is_passed_over():
    titled = file("Wave 3,\n\nsex,age\nmale,65+\n", "titled.csv")
    assert load_people(read, titled)[0].attributes == {"sex": "male", "age": "65+"}
    assert synthesise(file(CLEAN), 50, impossible=titled).people.query("sex == 'male' and age == '65+'").empty
    assert set(synthesise(margins(sex={"male": 1}), 5, sample=titled, keep=["age"]).people["age"]) == {"65+"}


def test_an_attribute_that_was_edited_without_its_persona_is_refused():
    people = synthesise(file(CLEAN), 4).people
    write_table(people.assign(age="100+"), "edited.csv")
    with pytest.raises(InputError, match=r"line 2: age is '100\+', but the persona says otherwise"):
        load_people(read, "edited.csv")
    write_table(people.assign(age="100+").drop(columns="persona"), "bare.csv")
    assert all(person.persona.endswith("Age: 100+.") for person in load_people(read, "bare.csv"))


def test_the_games_the_news_and_a_sample_of_respondents_take_a_population():
    people = synthesise(file(CLEAN), 30, names="en_US").people
    write_table(people, "people.csv")
    players = Games(llm=Fake(), game="dictator", n=4, population="people.csv", seed=0).players
    assert sum(any(text in player.persona for player in players) for text in people["persona"]) == 4
    items = corpus(Path("news.csv"), [("2010-01-01", "A SUNNY day in China.", "Health")])
    readers = News(llm=newsy(), corpus=items, population="people.csv", n=4, seed=0).agents
    assert {each.persona.removeprefix("You are a person. ") for each in readers} < set(people["persona"])
    assert {each.who.groups["gender"] for each in readers} <= {"woman", "man"}
    sample = load_sample(read, "people.csv", None, 10, 0)
    for who in sample.respondents:
        row = people.set_index("id").loc[int(who.id)]
        assert (persona(who, sample.codebook), who.words["gender"]) == (row["persona"], row["sex"])
