"""An agent's draws are those of one ``random.Random``, whether or not it has made that yet."""

import random

from hypothesis import given
from hypothesis import strategies as st

from llmabm import LLMAgent, LLMModel
from llmabm.agent.streams import uniform


@given(st.integers(0, 2**31), st.integers(0, 300), st.integers(0, 3))
def test_the_stream_carries_on_when_the_agents_own_code_takes_it_up(seed, before, after):
    agent, expected = LLMAgent(model := LLMModel(seed=seed)), random.Random(f"{seed}/1")
    assert [uniform(agent) for _ in range(before)] == [expected.random() for _ in range(before)]
    assert ("random" in vars(agent)) == (before > 240)
    assert agent.random.getstate()[1] == expected.getstate()[1]
    assert [uniform(agent) for _ in range(after)] == [expected.random() for _ in range(after)]
    model.release()


def test_a_generator_that_the_user_puts_in_its_place_is_the_one_drawn_from():
    class Shared(LLMAgent):
        random = property(lambda self: self.model.random)

    model = LLMModel(seed=0)
    given_one, sharing = LLMAgent(model), Shared(model)
    uniform(given_one)
    given_one.random = random.Random(7)
    assert (uniform(given_one), uniform(sharing)) == (random.Random(7).random(), LLMModel(seed=0).random.random())
