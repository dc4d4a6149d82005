"""The layer and LoRA, on local models."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from llmabm import InputError
from llmabm.calibration import calibrate, lora_method, poll
from llmabm.calibration.layer_method import LayerMethod
from llmabm.llm import LocalLLM, Message, ScoreRequest, TextRequest, from_spec
from llmabm.llm.calibrated.listing import Wording, lettered
from llmabm.llm.calibrated.record import read_record

APPEALS = {"park": 6, "library": 3, "shop": 1}
WORDING = Wording(option="{letter}. {option}", prefill="Answer:", statement="{option}.", which_group="", no_group="")


def places(count=36):
    """The park is the most liked, wherever it stands in the list."""
    return pd.DataFrame(
        [f"W{number % 4}", f"Where on day {number}?", "age", group, option, 100 * APPEALS[option]]
        for number in range(count)
        for group in ("young", "old")
        for option in random.Random(number).sample(list(APPEALS), 3)
    ).set_axis(["wave", "text", "attribute", "group", "option", "count"], axis=1)


@pytest.fixture
def tiny():
    import tiny_models

    tiny_models.save("tiny", tiny_models.small_tokenizer(), "llama", num_hidden_layers=5, initializer_range=0.05)
    return "hf:tiny"


def shares_of(llm, table):
    """With no floor, since a model with random weights puts nothing on any option."""
    requests = [
        ScoreRequest(
            (Message("system", f"Your age is {group}."), Message("user", text)), tuple(rows["option"]), "Answer:"
        )
        for (text, group), rows in table.groupby(["text", "group"], sort=False)
    ]
    return np.concatenate([np.exp(each.logprobs) / each.mass for each in from_spec(llm).score(requests)])


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Tea?\nAnswer with exactly one of: Yes, No.", "Tea?\nA. Yes\nB. No\nYou are Ann."),
        ("Tea?\nAnswer with one of: No, Yes.", "Tea?\nA. No\nB. Yes\nYou are Ann."),
        ("It is cold.\nDo you vote Yes or No?", "It is cold.\nDo you vote Yes or No?\nA. Yes\nB. No\nYou are Ann."),
        ("Tea? {x}", "Tea? {x}\nA. Yes\nB. No\nYou are Ann."),
    ],
)
def test_a_question_is_lettered_in_the_order_shown_and_loses_only_its_list(question, expected):
    request = ScoreRequest((Message("system", "You are Ann."), Message("user", question)), ("Yes", "No"))
    assert lettered(request, WORDING).by_letter() == ScoreRequest((Message("user", expected),), ("A", "B"), "Answer:")


@pytest.mark.local
@pytest.mark.parametrize("kind", ["llama", "granite", "opt"])
def test_hidden_states_are_those_of_transformers_and_leave_scores_as_they_were(kind):
    import tiny_models
    import torch

    model = tiny_models.save("m", tokenizer := tiny_models.small_tokenizer(), kind, num_hidden_layers=5)
    request = ScoreRequest((Message("user", "Others chose"),), ("park.", "the library."), "Answer:")
    llm = LocalLLM("m")
    (states,), (after,) = llm._states([request], 0.6), llm.score([request])
    assert after.logprobs == pytest.approx(LocalLLM("m", prefix_cache_mb=0).score([request])[0].logprobs, abs=1e-4)
    whole, prompt = (tokenizer.encode(f"Others chose\nAnswer:{each}") for each in (" the library.", ""))
    decoder = model.get_decoder()
    with torch.no_grad():
        third = model(torch.tensor([whole]), output_hidden_states=True).hidden_states[3][0, len(prompt) :]
        expected = (decoder.final_layer_norm if kind == "opt" else decoder.norm)(third).numpy()
    assert states[1] == pytest.approx(np.array([expected.mean(0), expected[-1]]), abs=1e-4)


@pytest.mark.local
def test_the_layer_learns_what_no_correction_can_and_the_saved_llm_is_the_fitted_one(tiny, monkeypatch):
    fitted, saved = [], LayerMethod.saved

    def spy(self, also):
        layer = self._fitted(also)
        fitted.extend((cell, layer.logits(reading)) for cell, reading in self._test_readings.items())
        return saved(self, also)

    monkeypatch.setattr(LayerMethod, "saved", spy)
    found = calibrate(places(), tiny, "out", methods=["layer"])
    assert found.results["test"]["beats_the_baselines"]
    unseen = places(46).tail(60)
    assert np.abs(shares_of(found.spec, unseen) - unseen["count"] / 1000).mean() < 0.03
    cell, logits = fitted[0]
    rows = pd.DataFrame({"text": cell.question.text, "group": cell.group, "option": cell.question.options})
    assert shares_of(found.spec, rows) == pytest.approx(np.exp(logits) / np.exp(logits).sum(), abs=1e-3)


@pytest.mark.local
def test_answers_that_nothing_can_predict_do_not_flatter_the_layer(tiny):
    """Probes that leave a wave out then run against it, and a negative weight would gain from that."""
    table = places(12)
    table["count"] = [random.Random(f"{row.wave} {row.option}").randint(20, 600) for row in table.itertuples()]
    (choice,) = calibrate(table, tiny, "out", methods=["layer"]).results["choice"]
    assert min(read_record(Path("out")).weights[:4]) >= 0
    assert choice["distance"]["value"] > 0.9 * choice["even"]


@pytest.mark.local
def test_another_llm_or_other_weights_are_refused(tiny):
    llm = calibrate(places(12), tiny, "out", methods=["layer"]).spec
    with pytest.raises(InputError, match="its dtype was float32"):
        from_spec(llm, {"dtype": "bfloat16"}).identity()
    np.save("out/probes.npy", np.zeros((3, 32)))
    with pytest.raises(InputError, match="not the file"):
        poll(places(1), llm)


@pytest.mark.local
def test_lora_learns_shares_resumes_and_leaves_free_text_alone(tiny, monkeypatch):
    monkeypatch.setattr(lora_method, "LEARNING_RATE", 0.03)
    monkeypatch.setattr("llmabm.training.loop.SECONDS_BETWEEN_CHECKPOINTS", 0)
    table = places(120).sort_values(["text", "group", "count"])
    steps = []

    def stop_once(share, task):
        if task == "training LoRA":
            steps.append(share)
            if len(steps) == 5:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        calibrate(table, tiny, "out", methods=["lora"], progress=stop_once)
    found = calibrate(table, tiny, "out", methods=["lora"], progress=stop_once)
    assert steps == sorted(set(steps))
    assert found.results == calibrate(table, tiny, "unbroken", methods=["lora"]).results
    assert found.results["test"]["baselines"][0]["beaten"]
    assert not Path("out/training").exists()
    assert (
        np.abs(shares_of(found.spec, table) - table["count"] / 1000).mean()
        < np.abs(1 / 3 - table["count"] / 1000).mean()
    )
    request = TextRequest((Message("user", "Others chose"),), seed=1, max_tokens=8)
    assert from_spec(found.spec).generate([request])[0].text == from_spec(tiny).generate([request])[0].text
