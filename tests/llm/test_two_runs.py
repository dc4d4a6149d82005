"""Two runs that are under way on one session at once."""

import pytest
from helpers import Asker, Fake, choose

from llmabm import BackendError, LLMModel
from llmabm.batch.plans.config import Config
from llmabm.batch.plans.plan import make_plan
from llmabm.batch.plans.studies import load_study
from llmabm.llm import Session
from llmabm.llm.rewording import Rewording
from llmabm.llm.roster import Roster
from llmabm.llm.session import RunContext


def leaning(request):
    lean = request.messages[-1].content.count("O") % 3
    return [-0.7 - lean, -0.8]


def test_two_models_stepped_alternately_give_what_each_gives_alone():
    def plan_on(llm):
        return make_plan(load_study("debate"), Config({"llm": llm, "n": 6, "rounds": 3}, runs=2), is_sweep=True)

    def outcome(model):
        calls = [entry[:-1] for entry in model.session.run.held_log]
        return model.datacollector.get_agent_vars_dataframe().to_dict(), calls

    alone = []
    for number, (cell, seed) in enumerate(plan := plan_on(Fake(leaning))):
        (model := plan.build(cell, seed, Session(), RunContext(number, held_log=[]))).run_model()
        alone.append(outcome(model))

    plan, session = plan_on(llm := Fake(leaning)), Session()
    models = [plan.build(*run, session, RunContext(number, held_log=[])) for number, run in enumerate(plan)]
    for model in models * 3:
        model.step()
    assert list(map(outcome, models)) == alone
    assert alone[0][0] != alone[1][0]
    assert [{call[0] for call in calls} for _, calls in alone] == [{0}, {1}]
    assert session.ledger.spent.calls == len(llm.requests) == len(set(llm.requests))


def test_each_run_has_its_own_names_for_llms_its_own_rewording_and_its_own_failure():
    def fail(request):
        raise BackendError("It is down.")

    session, llms = Session(), [Fake(name="one"), Fake(name="two"), Fake(fail, name="three")]
    runs = [RunContext(number, roster=Roster(named={"judge": llm})) for number, llm in enumerate(llms)]
    runs[1].rewording = Rewording("other labels")
    first, second, failing = (LLMModel(llm="judge", session=session.for_run(run)) for run in runs)
    with pytest.raises(BackendError):
        failing.think([Asker(failing)], "do", choose)
    for model in first, second, first:
        model.think([Asker(model)], "do", choose)
    assert [[request.options for request in llm.requests] for llm in llms[:2]] == [[("a", "b")], [("X", "Y")]]
    assert [(run, llm) for run, _, _, _, llm, *_ in session.store.log()] == [(0, "one"), (1, "two"), (0, "one")]
    assert [run.llm_failed for run in runs] == [False, False, True]
