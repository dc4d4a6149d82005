"""Models of any architecture with a few random weights, saved as folders."""

import pytest
from helpers import SMOL

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.3}
ATTENTION = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8, "max_position_embeddings": 2048}
RECURRENT = {
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
UNPACKED = {
    "bloom": {},
    "mamba": {"state_size": 4},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 8},
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.3},
    "gpt_oss": ATTENTION | {"num_local_experts": 4, "num_experts_per_tok": 2},
    "qwen3_5_text": ATTENTION | RECURRENT | {"layer_types": ["linear_attention", "full_attention"]},
}
SPECIAL = {
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    # As in the real models: larger heads in the global layers, and last layers that reuse earlier keys.
    "gemma4_text": {
        "num_hidden_layers": 4,
        "layer_types": ["sliding_attention", "full_attention"] * 2,
        "num_kv_shared_layers": 2,
        "global_head_dim": 16,
        "hidden_size_per_layer_input": 8,
        "vocab_size_per_layer_input": 400,
    },
}
# Models that read images too, each with the type of the part that reads text.
WRAPPED = {"gemma3": "gemma3_text", "gemma4": "gemma4_text", "mistral3": "ministral3"}
UNPACKED["qwen3_5"], WRAPPED["qwen3_5"] = {}, "qwen3_5_text"
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "head_dim": 8}
VISION |= {"depth": 1, "num_heads": 2, "out_hidden_size": 32, "num_key_value_heads": 2, "position_embedding_size": 16}
PROMPTS = ["Others chose: O, I, O, O, I, I, O", "Others chose: O, I, I", "A"]


def small_tokenizer():
    corpus = [*PROMPTS, "Answer: park or the library 1 10."]
    small = transformers.AutoTokenizer.from_pretrained(SMOL).train_new_from_iterator(corpus, 320, show_progress=False)
    small.chat_template = None
    return small


def save(folder, tokenizer, kind, **changes):
    text_kind = WRAPPED.get(kind, kind)
    shape = SHAPE | UNPACKED.get(text_kind, ATTENTION) | SPECIAL.get(text_kind, {}) | changes
    shape |= {
        "vocab_size": len(tokenizer),
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": tokenizer.eos_token_id,
    }
    loader = transformers.AutoModelForCausalLM
    if kind in WRAPPED:
        loader = transformers.AutoModelForImageTextToText
        shape = {"text_config": shape | {"model_type": text_kind}, "vision_config": dict(VISION)}
    torch.manual_seed(0)
    model = loader.from_config(transformers.AutoConfig.for_model(kind, **shape)).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model
