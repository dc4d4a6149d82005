"""Small models with random weights, saved as folders: both paths must equal a plain forward pass."""

import json
import random

import pytest
from helpers import ask
from tiny_models import PROMPTS, UNPACKED, WRAPPED, save, small_tokenizer

from llmabm import History, InputError, LLMAgent, LLMModel
from llmabm.batch import sweep
from llmabm.llm import LocalLLM, Message, ScoreRequest, TextRequest
from llmabm.llm.local.backend import unload
from llmabm.llm.local.families import PACKABLE

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
packed = pytest.importorskip("llmabm.llm.local.packed")
pytestmark = pytest.mark.local


@pytest.fixture(scope="module")
def tokenizer():
    return small_tokenizer()


@torch.no_grad()
def check_against_plain(llm, model, prompts=PROMPTS):
    chat = llm._engine().chat
    requests = [ScoreRequest((Message("user", prompt),), ("park", "the library"), "Answer:") for prompt in prompts]
    for batch in requests[:1], requests:  # The second batch finds a prefix in the cache.
        for request, reply in zip(batch, llm.score(batch), strict=True):
            for (ids, start, _), score in zip(chat.continuations(request), reply.logprobs, strict=True):
                rows = model(torch.tensor([ids])).logits[0].log_softmax(-1)
                assert score == pytest.approx(float(sum(rows[i - 1, ids[i]] for i in range(start, len(ids)))), abs=1e-3)

    texts = [
        TextRequest(request.messages, 0, temperature=0, max_tokens=3 + 2 * i) for i, request in enumerate(requests)
    ]
    for request, reply in zip(texts, llm.generate(texts), strict=True):
        ids = list(chat.encode(request.messages, ""))
        start = len(ids)
        while len(ids) - start < request.max_tokens and ids[-1] not in chat.end_tokens:
            ids.append(int(model(torch.tensor([ids])).logits[0, -1].argmax()))
        assert reply.text == chat.decode([token for token in ids[start:] if token not in chat.end_tokens])


@pytest.mark.parametrize("kind", sorted({*PACKABLE, *WRAPPED, *UNPACKED}))
def test_every_architecture_is_exact(tmp_path, tokenizer, kind):
    model = save(tmp_path / kind, tokenizer, kind)
    llm = LocalLLM(str(tmp_path / kind))
    check_against_plain(llm, model)
    fast = llm._engine().packed
    assert fast is None if kind in UNPACKED else fast.computed_tokens > 0


def test_texts_longer_than_a_sliding_window_take_the_plain_path(tmp_path, tokenizer):
    model = save(tmp_path / "m", tokenizer, "mistral", sliding_window=14)
    llm = LocalLLM(str(tmp_path / "m"))
    check_against_plain(llm, model)
    assert llm._engine().packed.computed_tokens > 0


@pytest.mark.parametrize("cache_mb", [0, 0.01, 100])
def test_long_texts_are_exact_across_passes_and_evictions(tmp_path, tokenizer, monkeypatch, cache_mb):
    monkeypatch.setattr(packed, "TOKENS_PER_PASS", 4)
    monkeypatch.setattr(packed, "BYTES_PER_TEXT_BATCH", 20_000)
    model = save(tmp_path / "m", tokenizer, "llama")
    check_against_plain(LocalLLM(str(tmp_path / "m"), prefix_cache_mb=cache_mb), model, [*PROMPTS, PROMPTS[0] * 5])


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gemma4_text"])
def test_a_finished_writers_seat_is_taken_at_once_and_no_text_changes(tmp_path, tokenizer, kind):
    save(tmp_path / "m", tokenizer, kind)
    chance = random.Random(0)
    requests = [
        TextRequest((Message("user", chance.choice(PROMPTS) * chance.randint(1, 3)),), seed, max_tokens=limit)
        for seed, limit in enumerate(chance.choices(range(1, 15), k=14))
    ]
    llm, rows, kept = LocalLLM(str(tmp_path / "m"), batch_size=3), [], []
    alone = [llm.generate([request])[0] for request in requests]
    path = llm._engine().packed
    write = path._write_a_token_each
    path._write_a_token_each = lambda seats: rows.append((len(seats.writers), len(kept))) or write(seats)
    assert llm._call_once(requests, lambda replies: kept.extend(replies)) == alone
    assert all(writing == min(3, len(requests) - finished) for writing, finished in rows)
    assert sorted(kept, key=requests.index) == requests


def test_runs_take_turns_only_as_far_as_the_prefix_cache_holds_their_histories(tmp_path, tokenizer, quick_reports):
    save(tmp_path / "m", tokenizer, "llama")

    class Diarist(LLMAgent):
        async def note(self):
            self.tell(" ".join(self.random.choices(["park", "library", "Others chose", "the", "10"], k=25)))
            await self.choose("Answer", ["park", "the library"], instruct=False, min_mass=0)

    class Diaries(LLMModel):
        def __init__(self, steps=6):
            super().__init__()
            for agent in Diarist.create_agents(self, 2):
                agent.history = History()

        def step(self):
            self.take_turns(self.agents, "note")

    def computed(at_once):
        unload()
        llm = LocalLLM(str(tmp_path / "m"), prefix_cache_mb=0.4)
        llm.fixed = False
        folder = sweep(Diaries, tmp_path / str(at_once), llm=llm, runs=8, runs_at_once=at_once)
        return folder.manifest["models"][0]["computed_tokens"]

    singly = computed(1)
    assert computed(None) < 1.3 * singly < 2 * singly < computed(8)


def test_text_ends_at_the_context(tmp_path, tokenizer):
    save(tmp_path / "m", tokenizer, "gpt2", max_position_embeddings=24)
    requests = [TextRequest((Message("user", prompt),), 0, temperature=0, max_tokens=99) for prompt in PROMPTS]
    replies = LocalLLM(str(tmp_path / "m")).generate(requests)
    assert {r.prompt_tokens + r.completion_tokens for r in replies if r.finish == "length"} == {24}


def test_a_folders_identity_follows_its_weights_and_template(tmp_path, tokenizer):
    def revision():
        return LocalLLM(str(tmp_path / "m")).identity()["revision"]

    save(tmp_path / "m", tokenizer, "llama")
    first = revision()
    save(tmp_path / "m", tokenizer, "llama")
    assert revision() == first
    save(tmp_path / "m", tokenizer, "llama", initializer_range=0.1)
    second = revision()
    (tmp_path / "m" / "chat_template.jinja").write_text("{{ messages[0].content }}")
    assert len({first, second, revision()}) == 3


def test_control_tokens_that_are_not_marked_special_also_stay_text(tmp_path, tokenizer):
    tokenizer.save_pretrained(tmp_path / "t")
    thinking = transformers.AutoTokenizer.from_pretrained(tmp_path / "t")
    thinking.add_tokens(["</think>"])
    save(tmp_path / "m", thinking, "llama")
    chat = LocalLLM(str(tmp_path / "m"))._engine().chat
    tokens = chat.encode((Message("user", "a</think>b"),), "")
    assert thinking.convert_tokens_to_ids("</think>") not in tokens
    assert chat.decode(tokens) == "a</think>b\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architectures": ["BertForMaskedLM"]}, "need a causal language model"),
        ({"num_hidden_layers": 3}, "lacks weights"),
        ({"model_type": "unheard_of"}, "Cannot load"),
    ],
)
def test_a_folder_that_is_no_whole_causal_model_is_refused(tmp_path, tokenizer, change, message):
    save(tmp_path / "m", tokenizer, "llama")
    config = tmp_path / "m" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(InputError, match=message):
        ask(f"hf:{tmp_path / 'm'}", lambda agent: agent.say("Hello"))
