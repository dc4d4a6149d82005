"""Random weights on a CUDA card, against float32 on the CPU and plain transformers. Skipped without a card."""

import gc
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from tiny_models import PROMPTS, UNPACKED, WRAPPED, save, small_tokenizer

from llmabm import BackendError, InputError
from llmabm.llm import EmbedRequest, LocalLLM, Message, ScoreRequest, TextRequest
from llmabm.llm.local import precision
from llmabm.llm.local.backend import unload
from llmabm.llm.local.families import PACKABLE
from llmabm.training import Example, Recipe, Training

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = [pytest.mark.local, pytest.mark.skipif(not torch.cuda.is_available(), reason="this needs a CUDA card")]

MB = 10**6
TOLERANCE = {"float32": 1e-4, "float16": 0.02, "bfloat16": 0.1}
REQUESTS = [
    ScoreRequest((Message("user", prompt),), ("park", "the library"), "Answer:")
    for prompt in [*PROMPTS, PROMPTS[0] * 5]
]
EXAMPLES = [Example(f"Others chose: {'O, ' * number}", "park", "the library") for number in range(24)]
FAST = {"learning_rate": 0.02, "rank": 4, "batch": 4}


@pytest.fixture(scope="module")
def tokenizer():
    return small_tokenizer()


@pytest.fixture
def small(tmp_path, tokenizer):
    save(tmp_path / "small", tokenizer, "llama", hidden_size=64, intermediate_size=64, initializer_range=0.1)
    return str(tmp_path / "small")


@pytest.fixture(scope="module")
def large(tmp_path_factory, tokenizer):
    """About 400 MB in float32, which is estimated to need 600 MB, or 400 MB in bfloat16."""
    folder = tmp_path_factory.mktemp("large")
    save(folder, tokenizer, "llama", hidden_size=1024, intermediate_size=16384, head_dim=64, initializer_range=0.02)
    return str(folder)


@pytest.fixture
def leave():
    """Lets the process take only so many more bytes of the card."""

    def limit(size):
        unload()
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + size) / torch.cuda.mem_get_info()[1])
        precision.automatic.cache_clear()

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)
    precision.automatic.cache_clear()


def scores(llm):
    return np.array([reply.logprobs for reply in llm.score(REQUESTS)])


def lean(folder):
    return (scores(LocalLLM(folder)) @ [1, -1]).mean()


def trained(base, out, progress=None, examples=EXAMPLES, dtype="auto", device="auto", **recipe):
    pytest.importorskip("peft")
    pytest.importorskip("bitsandbytes")
    return Training(LocalLLM(base, dtype=dtype, device=device), out, Recipe(**FAST | recipe)).run(examples, progress)


@pytest.mark.parametrize("kind", sorted({*PACKABLE, *WRAPPED, *UNPACKED}))
@torch.no_grad()
def test_every_architecture_scores_and_writes_as_a_plain_pass_on_the_cpu(tmp_path, tokenizer, kind):
    model = save(tmp_path / "m", tokenizer, kind, initializer_range=0.1)
    chat = LocalLLM(str(tmp_path / "m"))._engine().chat

    def plain(ids, start, _):
        rows = model(torch.tensor([ids])).logits[0].log_softmax(-1)
        return float(sum(rows[i - 1, ids[i]] for i in range(start, len(ids))))

    expected = [[plain(*option) for option in chat.continuations(request)] for request in REQUESTS]
    for dtype, tolerance in TOLERANCE.items():
        llm = LocalLLM(str(tmp_path / "m"), dtype=dtype)
        assert (llm._engine().model.device.type, llm._engine().model.dtype) == ("cuda", getattr(torch, dtype))
        for _ in "new", "from the prefix cache":
            np.testing.assert_allclose(scores(llm), expected, atol=tolerance, rtol=0)

    texts = [TextRequest(each.messages, 0, temperature=0, max_tokens=3 + i) for i, each in enumerate(REQUESTS)]
    for request, reply in zip(texts, LocalLLM(str(tmp_path / "m")).generate(texts), strict=True):
        ids, new = chat.encode(request.messages, ""), []
        while len(new) < request.max_tokens and not set(new) & set(chat.end_tokens):
            new.append(int(model(torch.tensor([[*ids, *new]])).logits[0, -1].argmax()))
        assert reply.text == chat.decode([token for token in new if token not in chat.end_tokens])


@pytest.mark.parametrize("kind", ["llama", "opt"])
def test_seeds_stops_and_schemas_give_the_text_of_the_cpu(tmp_path, tokenizer, kind):
    save(tmp_path / "m", tokenizer, kind)
    schema = {"type": "object", "properties": {"go": {"enum": ["park", "library"]}}, "required": ["go"]}
    schema = json.dumps(schema | {"additionalProperties": False})
    free = [TextRequest(each.messages, seed, top_p=0.9, max_tokens=20) for seed, each in enumerate(REQUESTS)]
    stopped = [TextRequest(each.messages, 0, max_tokens=40, stop=tuple("aeiou")) for each in REQUESTS]
    filled = [TextRequest(each.messages, 0, max_tokens=40, schema=schema) for each in REQUESTS]
    card, cpu = (
        LocalLLM(str(tmp_path / "m"), device=each).generate(free + stopped + filled) for each in ("cuda", "cpu")
    )
    assert card == cpu
    assert "stop" in {reply.finish for reply in card[4:8]}
    for dtype in TOLERANCE:
        for reply in LocalLLM(str(tmp_path / "m"), dtype=dtype).generate(filled):
            assert json.loads(reply.text) in ({"go": "park"}, {"go": "library"})


@pytest.mark.parametrize("dtype", TOLERANCE)
@torch.no_grad()
def test_embeddings_are_the_mean_of_a_plain_pass_on_the_cpu(tmp_path, tokenizer, dtype):
    shape = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}
    torch.manual_seed(0)
    model = transformers.BertModel(transformers.BertConfig(vocab_size=len(tokenizer), **shape)).eval()
    model.save_pretrained(tmp_path / "m")
    tokenizer.save_pretrained(tmp_path / "m")
    means = torch.stack(
        [model(torch.tensor([tokenizer.encode(text)])).last_hidden_state[0].mean(0) for text in PROMPTS]
    )
    replies = LocalLLM(str(tmp_path / "m"), dtype=dtype, device="cuda").embed([*map(EmbedRequest, PROMPTS)])
    expected = torch.nn.functional.normalize(means)
    np.testing.assert_allclose([reply.vector for reply in replies], expected, atol=TOLERANCE[dtype] / 10, rtol=0)


def test_a_card_is_named_by_its_number(small):
    last = torch.cuda.device_count() - 1
    np.testing.assert_allclose(*(scores(LocalLLM(small, device=each)) for each in (f"cuda:{last}", "cpu")), atol=1e-4)
    with pytest.raises(InputError, match="is not available here"):
        scores(LocalLLM(small, device=f"cuda:{last + 1}"))


def test_the_doctor_tries_a_model_on_the_card(small, cli):
    result = cli("doctor", "--llm", f"hf:{small}")
    assert result.status == 0, result.err
    assert "on cuda" in result.out
    assert "times the speed" in result.out


def test_a_model_too_large_for_the_card_is_refused_with_advice_that_works(large, leave):
    leave(500 * MB)
    with pytest.raises(BackendError, match=r"0\.6 GB of GPU memory in float32, and 0\.5 GB is free.*dtype=bfloat16"):
        scores(LocalLLM(large, device="cuda"))
    half = scores(LocalLLM(large, device="cuda", dtype="bfloat16"))
    leave(100 * MB)
    with pytest.raises(BackendError, match="device=cpu"):
        scores(LocalLLM(large, device="cuda"))
    np.testing.assert_allclose(half, scores(LocalLLM(large, device="cpu")), atol=TOLERANCE["bfloat16"])


def test_an_earlier_model_makes_way_and_does_not_change_the_next_ones_dtype(large, leave, monkeypatch):
    monkeypatch.setattr(precision, "SMALL_MODEL_BYTES", 0)
    leave(100 * MB)
    assert LocalLLM(large).identity()["dtype"] == "int8"
    leave(650 * MB)
    before = torch.cuda.memory_reserved()
    for dtype in "bfloat16", "float16":
        scores(LocalLLM(large, dtype=dtype))
    assert LocalLLM(large).identity()["dtype"] == "float32"
    scores(LocalLLM(large))
    unload()
    assert torch.cuda.memory_reserved() < before + 100 * MB


def test_running_out_is_one_line_and_holds_no_memory(large, leave):
    leave(650 * MB)
    llm = LocalLLM(large)
    expected, before = scores(llm), torch.cuda.memory_allocated()
    with pytest.raises(BackendError, match=r"\A\S+ in float32 ran out of memory. Try .*bfloat16.*\Z") as kept:
        llm.generate([TextRequest(REQUESTS[0].messages, seed, max_tokens=2000) for seed in range(64)])
    assert torch.cuda.memory_allocated() < before + 10 * MB
    np.testing.assert_allclose(scores(llm), expected, atol=1e-4)

    unload()
    before = torch.cuda.memory_allocated()
    with pytest.raises(BackendError, match=r"ran out of memory.*quantize=true") as kept:
        trained(large, "out", examples=[Example("A", "park " * 400)] * 8, quantize=False, batch=8)
    gc.collect()
    assert torch.cuda.memory_allocated() < before + 100 * MB, kept


@pytest.mark.parametrize("method", ["sft", "dpo"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("float16", 0.05), ("bfloat16", 0.1)])
def test_lora_takes_the_steps_of_the_cpu(small, method, dtype, tolerance):
    card = trained(small, "card", dtype=dtype, method=method, quantize=False)
    assert card["device"] == "cuda"
    assert card["losses"] == pytest.approx(trained(small, "cpu", device="cpu", method=method)["losses"], abs=tolerance)
    assert lean("card") == pytest.approx(lean("cpu"), abs=10 * tolerance)


@pytest.mark.parametrize("method", ["sft", "dpo"])
def test_qlora_is_the_default_and_its_adapter_runs_on_the_whole_weights(small, method):
    record = trained(small, "out", method=method)
    assert record["settings"]["quantized"]
    start = math.log(2) if method == "dpo" else trained(small, "cpu", device="cpu")["losses"][0]
    assert record["losses"][0] == pytest.approx(start, rel=0.05)
    assert record["losses"][-1] < 0.9 * start
    assert lean("out") > lean(small) + 1
    np.testing.assert_allclose(scores(LocalLLM("out")), scores(LocalLLM("out", device="cpu")), atol=1e-3)


@pytest.mark.parametrize("recipe", [{}, {"quantize": False, "dtype": "float32"}])
def test_a_stopped_training_resumes_to_the_same_adapter(large, monkeypatch, recipe):
    def stop(done, total, loss):
        if done == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr("llmabm.training.loop.SECONDS_BETWEEN_CHECKPOINTS", 0)
    long = [Example(each.question, "park or the library " * 150) for each in EXAMPLES[:16]]
    with pytest.raises(KeyboardInterrupt):
        trained(large, "resumed", stop, long, **recipe)
    assert trained(large, "resumed", None, long, **recipe) == trained(large, "whole", None, long, **recipe)
    assert LocalLLM("resumed").identity() == LocalLLM("whole").identity()


def test_training_leaves_the_cards_random_numbers_alone(small):
    torch.cuda.manual_seed(7)
    before = torch.cuda.get_rng_state()
    trained(small, "out")
    assert torch.equal(torch.cuda.get_rng_state(), before)


def test_an_adapter_on_the_cpu_takes_nothing_of_the_card(small):
    trained(small, "out")
    program = """
import torch
from llmabm.llm import LocalLLM
LocalLLM("out", device="cpu")._engine()
print(torch.cuda.max_memory_reserved())
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "0\n"
