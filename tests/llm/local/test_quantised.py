"""int8 and int4, against the same weights in plain transformers."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from helpers import SMOL, ask
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel
from tiny_models import PROMPTS, WRAPPED, save, small_tokenizer

from llmabm import BackendError, InputError
from llmabm.llm import LocalLLM, Message, ScoreRequest, TextRequest
from llmabm.llm.local.backend import unload
from llmabm.llm.local.families import QUANTISABLE
from llmabm.llm.store import cache_folder
from llmabm.training import Training

torch = pytest.importorskip("torch")
rounding = pytest.importorskip("llmabm.llm.local.quantised.rounding")
conversion = pytest.importorskip("llmabm.llm.local.quantised.conversion")
pytestmark = pytest.mark.local

REQUESTS = [ScoreRequest((Message("user", prompt),), ("park", "the library"), "Answer:") for prompt in PROMPTS]


@pytest.fixture(scope="module")
def tokenizer():
    return small_tokenizer()


@pytest.fixture
def folder(tmp_path, tokenizer):
    save(tmp_path / "m", tokenizer, "llama")
    return str(tmp_path / "m")


def scores(llm, requests=REQUESTS):
    return np.array([reply.logprobs for reply in llm.score(requests)])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(1, 5),
    st.integers(1, 300),
    st.sampled_from([4, 8]),
    st.sampled_from([0, 1e-4, 1, 500]),
    st.integers(0, 9),
)
def test_rounded_weights_are_no_worse_than_the_nearest_of_evenly_spaced_levels(rows, columns, bits, size, seed):
    weights = size * np.random.default_rng(seed).standard_normal((rows, columns), dtype=np.float32)
    codes, scales, zeros = (part.numpy() for part in rounding.rounded(torch.tensor(weights), torch.ones(columns), bits))
    restored = ((codes.astype(float) - zeros[..., None]) * scales[..., None]).reshape(rows, -1)
    half_step = (max(weights.max(), 0) - min(weights.min(), 0)) / (2**bits - 1) / 2
    assert codes.max() < 2**bits
    assert not restored[:, columns:].any()
    assert np.sqrt(np.mean((restored[:, :columns] - weights) ** 2)) <= 1.001 * half_step


def test_columns_with_large_inputs_are_rounded_more_finely():
    gains = rounding.gains(torch.tensor([[[16.0, -1, 1, 1, 0]]]))
    assert gains[0] / gains[1] == pytest.approx(4)
    assert gains[4] > 0
    assert rounding.gains(torch.zeros(1, 2, 3)).tolist() == [1, 1, 1]


@pytest.mark.parametrize("kind", sorted({*QUANTISABLE, *WRAPPED}))
def test_every_architecture_is_close_in_int8(tmp_path, tokenizer, kind):
    save(tmp_path / "m", tokenizer, kind, initializer_range=0.1)
    exact, rounded = (scores(LocalLLM(str(tmp_path / "m"), dtype=dtype)) for dtype in ("float32", "int8"))
    assert 0 < abs(rounded - exact).max() < 0.1 < np.ptp(exact, axis=0).max()


@pytest.mark.parametrize("kind", ["gpt2", "mixtral", "mamba"])
def test_a_model_whose_weights_cannot_be_reached_is_refused(tmp_path, tokenizer, kind):
    save(tmp_path / "m", tokenizer, kind)
    with pytest.raises(InputError, match="cannot be quantised"):
        scores(LocalLLM(str(tmp_path / "m"), dtype="int8"))
    assert not list(cache_folder().glob("quantised/*/*"))


def test_what_cannot_run_quantised_is_refused_before_loading(folder):
    with pytest.raises(InputError, match="runs on the CPU"):
        LocalLLM(folder, dtype="int4", device="cuda").identity()
    with pytest.raises(InputError, match="not a causal language model"):
        LocalLLM("sentence-transformers/all-MiniLM-L6-v2", dtype="int8").identity()
    with pytest.raises(InputError, match="cannot be trained in int8"):
        Training(LocalLLM(folder, dtype="int8"), "adapter")
    config = Path(folder, "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"quantization_config": {"quant_method": "gptq"}}))
    with pytest.raises(InputError, match="quantised already"):
        LocalLLM(folder, dtype="int8").identity()


def test_an_adapter_runs_on_a_quantised_model(tmp_path, tokenizer):
    peft = pytest.importorskip("peft")
    model = save(tmp_path / "m", tokenizer, "llama", initializer_range=0.1)
    adapted = peft.get_peft_model(model, peft.LoraConfig(target_modules="all-linear", init_lora_weights=False))
    adapted.peft_config["default"].base_model_name_or_path = str(tmp_path / "m")
    adapted.save_pretrained(tmp_path / "a")
    base, exact = scores(LocalLLM(str(tmp_path / "m"))), scores(LocalLLM(str(tmp_path / "a")))
    assert abs(scores(LocalLLM(str(tmp_path / "a"), dtype="int8")) - exact).max() < 0.1 < abs(base - exact).max() / 3


def test_weights_are_converted_once_and_again_when_they_change(folder, tokenizer, capsys):
    def conversions():
        unload()
        scores(LocalLLM(folder, dtype="int4"))
        return capsys.readouterr().err.count("Converting")

    assert [conversions(), conversions()] == [1, 0]
    save(folder, tokenizer, "llama", initializer_range=0.1)
    assert conversions() == 1


@pytest.mark.parametrize(
    ("failure", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space"), BackendError)]
)
def test_a_stopped_conversion_leaves_nothing_to_be_mistaken_for_weights(folder, monkeypatch, failure, seen):
    def fail(self):
        raise failure

    with monkeypatch.context() as patch:
        patch.setattr(conversion.GraphWriter, "finish", fail)
        with pytest.raises(seen):
            scores(LocalLLM(folder, dtype="int8"))
    assert not [path for path in (cache_folder() / "quantised").iterdir() if path.is_dir()]
    assert np.isfinite(scores(LocalLLM(folder, dtype="int8"))).all()


@pytest.mark.parametrize(
    "damage", [lambda path: (path / "weights").write_bytes(b"0"), lambda path: min(path.glob("*.onnx")).unlink()]
)
def test_damaged_weights_are_named_and_never_run(folder, damage):
    before = scores(LocalLLM(folder, dtype="int8"))
    unload()
    (converted,) = (path for path in (cache_folder() / "quantised").iterdir() if path.is_dir())
    damage(converted)
    with pytest.raises(BackendError, match="Delete that folder"):
        scores(LocalLLM(folder, dtype="int8"))
    shutil.rmtree(converted)
    assert (scores(LocalLLM(folder, dtype="int8")) == before).all()


# The kernels round differently by processor: int8's largest error here is 0.054 with AVX2 alone.
@pytest.mark.parametrize(("dtype", "tolerance"), [("int8", 0.08), ("int4", 0.3)])
def test_a_real_model_keeps_scores_prefixes_seeds_and_schemas(cli, dtype, tolerance):
    class Pet(BaseModel):
        kind: Literal["cat", "dog"]

    llm, story = LocalLLM(SMOL, dtype=dtype), (Message("user", "Invent a name for a town."),)
    questions = [
        (Message("user", f"Answer briefly. Is {thing} cold?"),) for thing in ("ice", "fire", "snow", "the sun")
    ]
    requests = [ScoreRequest(question, ("Yes", "No", "It is")) for question in questions]
    assert 0 < abs(np.exp(scores(llm, requests)) - np.exp(scores(LocalLLM(SMOL), requests))).max() < tolerance
    assert sum(reply.computed_tokens for reply in llm.score(requests)) == 2 * len(requests)

    texts = [TextRequest(story, seed, max_tokens=6) for seed in range(4)]
    llm.generate(texts[:1])
    batch = llm.generate(texts)
    assert llm.generate(texts) == batch
    assert len({reply.text for reply in batch}) > 2
    assert all(isinstance(pet, Pet) for pet in ask(llm, lambda agent: agent.fill("Invent a pet.", Pet), n=2))

    assert cli("run", "debate", "--set", "n=3", "--llm-option", f"dtype={dtype}", "--out", "out").status == 0
    assert json.loads(Path("out/manifest.json").read_text())["models"][0]["identity"]["dtype"] == dtype
    assert f"was quantised to {dtype}" in Path("out/report.html").read_text()
    assert cli("replay", "out", "--out", "again").status == 0
    assert Path("again/agents.csv").read_bytes() == Path("out/agents.csv").read_bytes()


def test_onnx_runtime_sends_no_reports_and_stays_usable_by_other_code(folder, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    program = f"""
import os, sys
from llmabm.llm import LocalLLM, Message, ScoreRequest
from llmabm.llm.store import cache_folder
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print("off:", os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.addaudithook(watch)
LocalLLM({folder!r}, dtype="int8").score([ScoreRequest((Message("user", "A"),), ("O", "I"))])
import onnxruntime
onnxruntime.InferenceSession(min(cache_folder().glob("quantised/*/*.onnx")))
"""
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "off: 1\n"
    )
