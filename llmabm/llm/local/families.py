"""What is known of each ``model_type`` in transformers. Every name here has a test."""

# Their tokens meet only through attention, under the given mask and positions, so that a batch can be packed.
PACKABLE = {"gemma", "gemma2", "gemma3_text", "gemma4_text", "gpt2", "gpt_neox", "granite", "llama", "ministral"}
PACKABLE |= {"ministral3", "mistral", "mixtral", "olmo", "olmo2", "phi", "phi3", "qwen2", "qwen3", "qwen3_moe"}
PACKABLE |= {"smollm3", "stablelm"}

# They keep their weights in plain linear layers. GPT-2 and mixtures of experts do not.
QUANTISABLE = PACKABLE - {"gpt2", "mixtral", "qwen3_moe"} | {"qwen3_5_text"}
