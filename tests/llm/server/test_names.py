"""A server that answers from another model than the one asked for, and the many that only give it another name."""

import pytest
from helpers import ask, say
from mock_server import completion, conformist

from llmabm import InputError
from llmabm.batch import sweep
from llmabm.llm import Session, from_spec

pytestmark = pytest.mark.filterwarnings("ignore:(The server (gave no|ignores)|Some Gemini|OpenRouter's|DeepSeek may)")


def serve(server, served, listed=(), owner="organization_owner"):
    server.respond = lambda body: conformist(body) | {"model": served}
    server.pages["/v1/models"] = {"data": [{"id": name, "owned_by": owner} for name in listed]}


@pytest.mark.parametrize(
    ("asked", "served"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06"),
        ("gpt-3.5-turbo", "gpt-3.5-turbo-0125"),
        ("gpt-5-chat-latest", "gpt-5-chat-2025-08-07"),
        ("openai/gpt-4o-2024-08-06", "gpt-4o"),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514"),
        ("anthropic/claude-sonnet-4.5", "anthropic/claude-4.5-sonnet-20250929"),
        ("claude-haiku-4-5", "us.anthropic.claude-haiku-4-5-20251001-v1:0"),
        ("gemini-2.5-flash", "models/gemini-2.5-flash-preview-05-20"),
        ("mistral-small-latest", "mistral-small-2506"),
        ("meta-llama/llama-3.3-70b-instruct:free", "meta-llama/Llama-3.3-70B-Instruct"),
        ("us.openai.gpt-oss-20b-1:0", "openai.gpt-oss-20b"),
        ("llama3.1:8b", "accounts/fireworks/models/llama-v3p1-8b-instruct"),
        ("llama3.1:8b", r"C:\models\Meta-Llama-3.1-8B-Instruct-Q4_K_M.gguf"),
        ("Qwen/Qwen3-0.6B", "/data/Qwen3-0.6B/model.gguf"),
        ("qwen3", "unsloth/Qwen3-30B-A3B-GGUF:UD-Q4_K_XL"),
        ("gemma-3-1b-it-qat", "gemma-3-1b-it-qat:2"),
        ("text-embedding-ada-002", "text-embedding-ada-002-v2"),
        ("gpt-4o", ""),
    ],
)
def test_a_fuller_name_is_the_same_model(server, asked, served):
    serve(server, served)
    assert ask(f"openai:{asked}@{server.url}", say) in (["O"], ["I"])


@pytest.mark.parametrize(
    ("spec", "served", "listed"),
    [
        ("azure:study-2", "gpt-4o-2024-08-06", []),
        ("deepseek:deepseek-chat", "deepseek-v4-flash", []),
        ("openrouter:openrouter/auto", "openai/gpt-4o", []),
        pytest.param("openai:fast", "gpt-4o-mini", ["fast", "smart"], id="a gateway's alias"),
        pytest.param("openai:local-model", "gemma-3-1b", ["gemma-3-1b"], id="any label for the one model"),
        pytest.param("llama.cpp:qwen3-8b", "ggml-model-f16.gguf", ["ggml-model-f16.gguf"], id="a nameless file"),
    ],
)
def test_a_deployment_an_alias_or_a_label_is_no_other_model(server, spec, served, listed):
    serve(server, served, listed)
    assert ask(f"{spec}@{server.url}", say) in (["O"], ["I"])


def test_vllm_answers_each_of_its_aliases_under_the_first(server):
    serve(server, "lab-1")
    server.pages["/v1/models"] = {"data": [{"id": name, "root": "Qwen/Qwen3-8B"} for name in ("lab-1", "lab-2")]}
    assert ask(f"vllm:lab-2@{server.url}", say) in (["O"], ["I"])


@pytest.mark.parametrize("listed", [slice(0), slice(1, 2), slice(2)], ids=["no list", "the loaded one", "both"])
@pytest.mark.parametrize(
    "names",
    [
        ("qwen3-8b", "gemma-3-1b-it-qat:2"),
        ("qwen3-8b", "qwen3-4b"),
        ("qwen3-8b", "deepseek-r1-0528-qwen3-8b"),
        ("qwen3-8b-abliterated", "qwen3-8b"),
        ("llama-3.1-8b", "llama-3.2-8b"),
        ("llama-3-8b", "llama-3-1-8b"),
        ("gpt-4o", "gpt-4o-mini-2024-07-18"),
        ("gpt-5", "gpt-5.1"),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06"),
        ("phi-4-q8_0", "phi-4-Q4_K_M.gguf"),
    ],
    ids=" as ".join,
)
def test_another_model_stops_the_run_at_the_first_call_and_is_paid_for_but_not_kept(server, names, listed):
    serve(server, names[1], names[listed])
    with pytest.raises(InputError, match=f"answered with {names[1]}"):
        ask(f"openai:{names[0]}@{server.url}", say, n=5, session=(session := Session()))
    assert (len(server.requests), session.store.has_replies()) == (1, False)
    assert session.ledger.spent.tokens > 0


def test_a_listed_model_that_is_not_loaded_stops_the_run_whatever_its_name(server):
    serve(server, "gemma", ["mistral", "gemma"])
    with pytest.raises(InputError, match="answered with gemma"):
        ask(f"openai:mistral@{server.url}", say)


def test_sglang_repeats_any_name_so_its_list_decides(server):
    serve(server, "", ["Qwen/Qwen3-8B"], "sglang")
    server.respond = lambda body: completion(body, "Hi")
    assert ask(f"sglang:qwen3-8b@{server.url}", say) == ask(f"sglang:default@{server.url}", say) == ["Hi"]
    with pytest.raises(InputError, match="answered with Qwen/Qwen3-8B"):
        ask(f"sglang:llama-3.1-8b@{server.url}", say)


@pytest.mark.parametrize(
    ("models", "served", "options"),
    [
        (["small", "large"], "model.gguf", []),
        (["qwen2.5-7b", "qwen2.5-7b-instruct"], "qwen2.5-7b-instruct", []),
        (["qwen3-8b", "gemma-3-1b"], "gemma-3-1b", ["--llm-option", "answers_as=gemma-3-1b"]),
    ],
)
def test_a_sweep_never_compares_one_model_with_itself(server, cli, models, served, options):
    serve(server, served, [served])
    specs = ",".join(f"openai:{model}@{server.url}" for model in models)
    result = cli("sweep", "debate", "--vary", f"llm={specs}", "--set", "n=2", "--set", "rounds=1", *options)
    assert result.status > 0
    assert "answers_as" in result.err


def test_a_sweep_over_two_models_with_like_names_runs(server):
    server.respond = lambda body: conformist(body) | {"model": f"{body['model']}-2025-08-07"}
    llms = [f"openai:{model}@{server.url}" for model in ("gpt-5", "gpt-5-chat")]
    assert sweep("debate", "out", vary={"llm": llms}, n=2, rounds=1).finished


def test_a_name_can_be_expected_and_is_no_part_of_a_calls_key(server):
    spec = f"openai:lab-7@{server.url}"
    llm = from_spec(spec, {"answers_as": "gemma-3-1b"})
    assert (str(llm), llm.identity()) == (spec, from_spec(spec).identity())
    serve(server, "gemma-3-1b")
    assert ask(llm, say) in (["O"], ["I"])
    serve(server, "qwen3-8b")
    with pytest.raises(InputError, match="answered with qwen3-8b"):
        ask(llm, say)
