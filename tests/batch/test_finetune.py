"""Adapters trained on a tiny model with random weights, and once on a real one."""

import json
import math
import shutil

import pytest
from helpers import SMOL

from llmabm import InputError
from llmabm.batch import open_run
from llmabm.llm import LocalLLM, Message, ScoreRequest
from llmabm.training import Example, Recipe, Training

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
peft = pytest.importorskip("peft")
safetensors = pytest.importorskip("safetensors.torch")
loop = pytest.importorskip("llmabm.training.loop")
pytestmark = pytest.mark.local

EXAMPLES = [Example(f"Where to, {'or ' * number}?", "the park", "a library") for number in range(24)]
ASKED = ScoreRequest((Message("user", "Where to?"),), ("the park", "a library"), "")
FAST = {"learning_rate": 0.02, "rank": 4, "batch": 4}


@pytest.fixture(autouse=True)
def _no_gpu(monkeypatch):
    """A GPU has other defaults, which test_cuda.py checks."""
    monkeypatch.setattr("llmabm.llm.local.hardware._devices", lambda: {"cuda": 0, "mps": 0, "cpu": 1})


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    words = ["Where to, or? the park a library"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL).train_new_from_iterator(
        words, 300, show_progress=False
    )
    tokenizer.chat_template = None
    shape = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.1, **shape)
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def trained(base, out="out", examples=EXAMPLES, progress=None, **recipe):
    return Training(LocalLLM(base), out, Recipe(**FAST | recipe)).run(examples, progress)


def lean(llm, **options):
    park, library = LocalLLM(llm, **options).score([ASKED])[0].logprobs
    return park - library


def test_training_lowers_the_loss_and_changes_scores(base):
    record = trained(base, epochs=2)
    assert len(record["losses"]) == 12
    assert record["losses"][-1] < 0.8 * record["losses"][0]
    assert (record["trained_on"], record["held_out"]) == (23, 1)
    assert record["perplexity"]["answers"]["ratio"] < 0.5
    assert lean("out") > lean(base) + 2
    assert lean("out", dtype="bfloat16") == pytest.approx(lean("out"), abs=0.3)


def test_the_first_loss_and_perplexities_are_those_of_transformers_and_peft(base, tmp_path):
    (tmp_path / "text.txt").write_text("the park or a library\n\nWhere to, the park?\n")
    record = Training(LocalLLM(base), "out", Recipe(**FAST), "text.txt").run(EXAMPLES[:3])
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(base),
        transformers.AutoModelForCausalLM.from_pretrained(base),
    )

    @torch.no_grad()
    def mean_loss(model, pairs):
        sums = []
        for prompt, reply in pairs:
            labels = torch.tensor([[-100] * len(prompt) + reply])
            sums.append(float(model(torch.tensor([prompt + reply]), labels=labels).loss) * len(reply))
        return sum(sums) / sum(len(reply) for _, reply in pairs)

    answer = [*tokenizer.encode("the park"), tokenizer.eos_token_id]
    pairs = [(tokenizer.encode(example.question + "\n"), answer) for example in EXAMPLES[:3]]
    assert record["losses"] == pytest.approx([mean_loss(model, pairs)], abs=1e-4)
    texts = [(ids[:1], ids[1:]) for ids in map(tokenizer.encode, ["the park or a library", "Where to, the park?"])]
    general = record["perplexity"]["general"]
    assert general["before"] == pytest.approx(math.exp(mean_loss(model, texts)), rel=1e-4)
    adapted = peft.PeftModel.from_pretrained(model, "out")
    assert general["after"] == pytest.approx(math.exp(mean_loss(adapted, texts)), rel=1e-4)
    assert general["after"] != pytest.approx(general["before"], rel=1e-2)
    park = [(tokenizer.encode("Where to?\n"), answer[:-1])]
    assert LocalLLM("out").score([ASKED])[0].logprobs[0] == pytest.approx(
        -mean_loss(adapted, park) * len(answer[:-1]), abs=1e-3
    )


def test_dpo_starts_at_log_two_and_follows_the_preference(base):
    record = trained(base, method="dpo")
    assert record["losses"][0] == pytest.approx(math.log(2), abs=1e-5)
    assert record["losses"][-1] < 0.3
    trained(base, "other", [Example(question, no, yes) for question, yes, no in EXAMPLES], method="dpo")
    assert lean("other") + 1 < lean(base) < lean("out") - 1


def test_a_stopped_training_resumes_to_the_same_adapter(base, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)

    def stop(done, total, loss):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(base, progress=stop)
    with pytest.raises(InputError, match="has not finished training"):
        lean("out")
    with pytest.raises(InputError, match="its rank is 4, not 2"):
        trained(base, rank=2)
    with pytest.raises(InputError, match="its examples differ"):
        trained(base, examples=EXAMPLES[1:])
    with pytest.raises(InputError, match="its dtype is 'float32', not 'bfloat16'"):
        Training(LocalLLM(base, dtype="bfloat16"), "out", Recipe(**FAST)).run(EXAMPLES)
    steps = []
    assert trained(base, progress=lambda done, *_: steps.append(done)) == trained(base, "whole")
    assert steps == [4, 5, 6]
    assert LocalLLM("out").identity() == LocalLLM("whole").identity()
    trained(base, progress=lambda *_: pytest.fail("A finished adapter was trained again."))

    with pytest.raises(KeyboardInterrupt):
        trained(base, "cut", progress=stop)
    (tmp_path / "cut" / "checkpoint.pt").write_bytes(b"PK half")
    with pytest.raises(InputError, match="Remove it to train from the start"):
        trained(base, "cut")


def test_the_adapter_is_part_of_the_cache_key(base, cli):
    def ratings(llm, out):
        settings = ["--set", "n=2", "--set", "rounds=0", "--set", "min_mass=0"]  # The base has random weights.
        result = cli("run", "debate", "--llm", f"hf:{llm}", *settings, "--out", out)
        assert result.status == 0, result.err
        return next(open_run(out).iter_calls())["reply"]

    trained(base, "adapter")
    plain, first = ratings(base, "plain"), ratings("adapter", "first")
    shutil.rmtree("adapter")
    trained(base, "adapter", seed=1)
    assert plain != first != ratings("adapter", "second") != plain
    assert "adapter" not in LocalLLM(base).identity()


def test_four_bit_training(base):
    pytest.importorskip("bitsandbytes")
    record = trained(base, quantize=True)
    assert record["settings"]["quantized"]
    assert record["losses"][0] != pytest.approx(trained(base, "whole")["losses"][0], abs=1e-4)
    assert record["losses"][-1] < record["losses"][0]
    assert lean("out") > lean(base) + 1


def test_broken_adapters_are_refused(base, tmp_path):
    trained(base)
    path = tmp_path / "out" / "adapter_config.json"
    config = json.loads(path.read_text())
    for change, error in [
        ({"base_model_name_or_path": "./gone"}, "needs the LLM named in"),
        ({"base_model_name_or_path": "out"}, "is an adapter too"),
        ({"peft_type": "PROMPT_TUNING"}, "not a LoRA adapter"),
        ({"r": 5}, "Cannot load the adapter"),
    ]:
        path.write_text(json.dumps(config | change))
        with pytest.raises(InputError, match=error):
            lean("out")
    path.write_text(json.dumps(config))
    weights = safetensors.load_file("out/adapter_model.safetensors")
    safetensors.save_file(
        {name: each.clone() for name, each in list(weights.items())[1:]}, "out/adapter_model.safetensors"
    )
    with pytest.raises(InputError, match="missing adapter keys"):
        lean("out")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["--set", "rank=0"], "rank"),
        (["--set", "rnak=2"], "Did you mean 'rank'"),
        (["--set", "group=whig"], "Unknown group"),
        (["--set", "method=dpo"], "against=GROUP"),
        (["--set", "beta=0.1"], "only where method is dpo"),
        (["--llm", "openai:some-model@http://localhost:9/v1"], "Only a local LLM"),
        (["--held-out", "absent.txt"], "Cannot read absent.txt"),
        (["--examples", "own.csv", "--set", "method=dpo"], "rejected answer in every example"),
        (["--examples", "own.csv", "--set", "answers=3"], "is for writing examples"),
        (["--out", "."], "holds other files"),
    ],
)
def test_bad_input_is_refused_before_any_work(base, cli, tmp_path, arguments, error):
    (tmp_path / "own.csv").write_text("prompt,response\nWhere to?,the park\n")
    result = cli("finetune", "--llm", f"hf:{base}", "--out", "out", *arguments)
    assert result.status == 2
    assert error in result.err
    assert not (tmp_path / "out").exists()


def test_the_command_on_a_real_model(cli, tmp_path):
    small = ["--set", "questions=2", "--set", "answers=2", "--set", "learning_rate=0.002", "--held-out", "own.txt"]
    (tmp_path / "own.txt").write_text("Rain fell all night.\n\nThe bus was late.\n\nBread needs time to rise.")
    result = cli(
        "finetune", "--llm", f"hf:{SMOL}", "--set", "group=democrat", "--set", "epochs=3", *small, "--out", "out"
    )
    assert result.status == 0, result.err
    assert "step 3/3" in result.err
    assert "Perplexity on general text" in result.out
    assert open_run("out/data").table("examples")["question"].nunique() == 2
    losses = json.loads((tmp_path / "out" / "training.json").read_text())["losses"]
    assert losses[-1] < losses[0]
    assert abs(lean("out") - lean(SMOL)) > 0.01
