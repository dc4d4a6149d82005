import math

import pytest
from helpers import SMOL

from llmabm.llm import LocalLLM, Message, ScoreRequest

pytestmark = pytest.mark.local


def test_pruning_saves_tokens_keeps_likely_options_exact_and_has_its_own_key():
    scale = ScoreRequest((Message("user", "Rate dogs from 0 to 100."),), tuple(map(str, range(101))), "Rating:")
    words = ScoreRequest((Message("user", "Cats or dogs?"),), ("Cats", "Dogs"))
    exact, pruned = LocalLLM(SMOL), LocalLLM(SMOL, prune=0.01)
    assert exact.identity() != pruned.identity()
    exact.score([scale, words])  # So that both find the prompts computed.
    whole, quick = (llm.score([scale, words]) for llm in (exact, pruned))
    assert sum(reply.computed_tokens for reply in quick) < sum(reply.computed_tokens for reply in whole) / 2
    assert quick[1].logprobs == pytest.approx(whole[1].logprobs, abs=1e-3)
    for option, own, true in zip(scale.options, quick[0].logprobs, whole[0].logprobs, strict=True):
        if int(option) <= 10 or true > math.log(0.01):
            assert own == pytest.approx(true, abs=1e-3)
        assert abs(math.exp(own) - math.exp(true)) < 0.01
