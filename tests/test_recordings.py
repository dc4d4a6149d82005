import subprocess
import sys

import pytest

from llmabm import InputError, NotRecorded
from llmabm.batch import recording
from llmabm.batch.interview import interview
from llmabm.batch.recordings import recordings
from llmabm.batch.recordings.shelf import recipes
from llmabm.llm import LocalLLM
from llmabm.models.debate import Debate
from llmabm.models.debate.exact import PhaseDiagram, table_of


def test_the_recordings_are_small_and_made_of_built_in_data():
    assert sum(each.path.stat().st_size for each in recordings().values()) <= 5_000_000
    for each in recordings().values():
        with each.session() as session:
            assert not list(session._record.query("SELECT path FROM inputs"))
            identities = dict(session._record.query("SELECT name, identity FROM backends"))
        assert '"engine": "local/' in identities[each.llm_name]


@pytest.mark.parametrize("name", [name for name, each in recordings().items() if not each.record])
def test_a_recording_still_replays_every_setting_that_it_covers(name):
    recipe = recipes()[name]
    for changes in [{key: value} for key, values in recipe.vary.items() for value in values] or [{}]:
        model = recipe.model(**changes)
        model.run_model()
        assert model.current_step == model.total_steps > 0
        for question in recipe.questions:
            assert len(interview(model, "1", [question], [])) == 1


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
