"""What a modeller writes with transformers alone."""

from typing import Any

import torch
import transformers


class Transformers:
    def __init__(self, name: str, dtype: str) -> None:
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
        self.model: Any = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype).eval()
        self.o, self.i = self.tokenizer.encode(" O I")

    def render(self, persona: str, prompt: str, prefill: str) -> str:
        turns = [{"role": "system", "content": persona}, {"role": "user", "content": prompt}]
        return str(self.tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True) + prefill)

    def generate(self, text: str) -> float:
        """One call for one token, which is the least that ``generate`` can be asked for."""
        inputs = self.tokenizer(text, return_tensors="pt")
        made = self.model.generate(**inputs, max_new_tokens=1, output_logits=True, return_dict_in_generate=True)
        return float(made.logits[0][0, self.o] - made.logits[0][0, self.i])

    @torch.inference_mode()
    def padded(self, texts: list[str]) -> list[float]:
        inputs = self.tokenizer(texts, return_tensors="pt", padding=True)
        logits = self.model(**inputs, logits_to_keep=1, use_cache=False).logits[:, -1].float()
        return list((logits[:, self.o] - logits[:, self.i]).tolist())
