import subprocess
import sys

import pytest

from llmabm import InputError, NotRecorded
from llmabm.batch import recording
from llmabm.batch.interview import interview
from llmabm.batch.recordings import recordings
from llmabm.batch.recordings.catalogue import recipes
from llmabm.llm import LocalLLM, records
from llmabm.models.debate import Debate
from llmabm.models.debate.exact import PhaseDiagram, table_of


def test_the_recordings_are_small_and_made_of_built_in_data():
    assert sum(each.path.stat().st_size for each in recordings().values()) <= 5_000_000
    for each in recordings().values():
        with each.session() as session:
            (earlier,) = session.shared.fallbacks
            assert not earlier.store.inputs()
            assert earlier.store.backends()[each.llm_name].identity["engine"].startswith("local/")


@pytest.mark.parametrize("name", [name for name in recordings() if not recipes()[name].record])
def test_a_recording_still_replays_every_setting_that_it_covers(name):
    recipe = recipes()[name]
    for changes in [{key: value} for key, values in recipe.vary.items() for value in values] or [{}]:
        model = recipe.model(**changes)
        model.run_model()
        last = 2 if changes == {"file": "bargain"} else model.total_steps  # A sale ends the bargain early.
        assert model.current_step == last > 0
        (used, *_) = [each for each in records.provenance(model.session.store) if each["name"] == recipe.llm_name]
        assert used["missing"] <= 0.05 * used["answered"] > 0
        # A game master offers only the values that are in a player's words, where an LLM may want another.
        assert used["low_mass"] <= 0.05 * used["scored"] * (name == "scenario")
        assert used["under_floor"] <= (0.05 * used["answered"] if name == "town" else 0)
        for question in recipe.questions:
            (answer,) = interview(model, "1", [question], [])
            assert len(answer.split()) > 3


def test_the_recorded_debaters_agree_when_cold_and_not_when_hot():
    def consensus(temperature):
        debates = [recording("debate-135M").model(temperature=temperature, seed=seed) for seed in range(20)]
        for debate in debates:
            debate.run_model()
        return sum(abs(debate.m) for debate in debates) / len(debates)

    assert consensus(0.2) > 0.9 > 0.6 > consensus(1.5)


def test_the_recorded_survey_has_a_distribution_of_its_own_for_most_answers():
    survey = recording("survey").model()
    survey.run_model()
    answers = survey.datacollector.get_table_dataframe("answers")
    assert answers["chances"].map(sum).to_numpy() == pytest.approx(1, abs=1e-3)
    assert answers["chances"].map(tuple).nunique() > len(answers) / 2


@pytest.mark.long
def test_in_the_recorded_town_each_knower_heard_the_news_from_one_who_knew_it():
    town = recording("town").model()
    town.run_model()
    knowledge, talks = map(town.datacollector.get_table_dataframe, ["knowledge", "talks"])
    party = knowledge[knowledge["fact"] == town.facts[0]["fact"]].set_index("name")
    assert len(party) > len(town.residents) / 2
    for name, row in party.dropna(subset="teller").iterrows():
        assert party.loc[row["teller"], "time"] <= row["time"]
        assert (
            talks["words"][(talks["speaker"] == row["teller"]) & talks["hearer"].str.contains(name)]
            .str.contains("party")
            .any()
        )


@pytest.mark.parametrize("name", [name for name, each in recordings().items() if each.record])
def test_a_response_table_is_whole(name):
    for n in 2, 7, 11:
        table = table_of(recording(name).model(PhaseDiagram, n=n).datacollector.get_agent_vars_dataframe())
        assert table.exact
    with pytest.raises(NotRecorded, match=f"The recording {name} has no reply"):
        recording(name).model(n=12).step()


def test_an_unknown_recording_is_named():
    with pytest.raises(InputError, match="debate-135M"):
        recording("debate-135m")


def test_a_recording_needs_no_torch():
    code = "from llmabm.batch import recording; import sys; recording('debate-135M').model().run_model()"
    done = subprocess.run([sys.executable, "-c", code + "; print('torch' in sys.modules)"], capture_output=True)
    assert done.stdout.strip() == b"False", done.stderr


@pytest.mark.local
def test_a_recording_says_what_the_real_model_says():
    settings = {"n": 7, "rounds": 2, "temperature": 1.3, "seed": 5, "network": "small_world"}
    leans = []
    for model in recording("debate-135M").model(**settings), Debate(llm=LocalLLM(Debate.default_llm[3:]), **settings):
        model.run_model()
        leans.append(list(model.datacollector.get_agent_vars_dataframe()["lean"]))
    assert leans[0] == pytest.approx(leans[1], abs=1e-3)
