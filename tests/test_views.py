from helpers import Fake

from llmabm import LLMModel, NotRecorded
from llmabm.views import Viewer


class Lasting(LLMModel):
    def __init__(self, steps=5, recorded=5):
        super().__init__()

    def step(self):
        if self.current_step > self.params.recorded:
            raise NotRecorded("The recording ends here.")


def test_baselines_are_stepped_up_to_the_run_or_their_own_end_and_dropped_where_a_recording_ends():
    viewer = Viewer(Lasting(llm=Fake()), None, False)
    viewer.beside = {"twin": Lasting(), "short": Lasting(steps=2), "unrecorded": Lasting(recorded=1)}
    for _ in range(3):
        viewer.model.step()
    viewer.step_beside()
    viewer.step_beside()
    assert {name: each.current_step for name, each in viewer.beside.items()} == {"twin": 3, "short": 2}
