"""A base model with a LoRA adapter on it: tokens in, log-probabilities and losses out."""

import importlib.util
import math
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

from llmabm.errors import InputError
from llmabm.llm.local.backend import LocalLLM, require
from llmabm.llm.local.chat import Chat, Continuation
from llmabm.llm.local.files import ADAPTER_CONFIG, ADAPTER_WEIGHTS, ModelFiles
from llmabm.llm.local.hardware import checked_device, is_quick_in_bfloat16
from llmabm.llm.local.loading import load_causal, load_tokenizer
from llmabm.llm.protocol import Message, ScoreRequest
from llmabm.training.examples import Example
from llmabm.training.recipe import Recipe

LONGEST_PASSAGE = 512

Encoded = tuple[Continuation, ...]
"""A question with its answer and, for DPO, the same with the rejected one."""


class Learner:
    """The base model stays as it is. It is float32 unless CUDA has bfloat16, and the adapter always is."""

    def __init__(self, base: LocalLLM, files: ModelFiles, recipe: Recipe) -> None:
        self.recipe = recipe
        device = checked_device(base.options.device)
        on_cuda = device.startswith("cuda")
        dtype: str = base.options.dtype
        if dtype == "auto":
            dtype = "bfloat16" if on_cuda and is_quick_in_bfloat16(device) else "float32"
        quantized = recipe.quantize
        if quantized is None:
            quantized = on_cuda and importlib.util.find_spec("bitsandbytes") is not None
        self.device, self.precision = device, {"dtype": dtype, "quantized": quantized}
        options = _four_bit(dtype, device) if quantized else {}
        tokenizer, model = load_tokenizer(files.folder), load_causal(files.folder, dtype, device, **options)
        self.chat = Chat(tokenizer, [tokenizer.eos_token_id] if tokenizer.eos_token_id is not None else [])
        self._context = getattr(model.config.get_text_config(), "max_position_embeddings", None) or math.inf

        config = peft.LoraConfig(
            r=recipe.rank, lora_alpha=2 * recipe.rank, target_modules="all-linear", task_type="CAUSAL_LM"
        )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)  # peft draws on the CPU. A GPU's generator is left alone.
            self.model: Any = peft.get_peft_model(model, config).eval()  # No dropout, so a resumed run is the same run.
        on_disk = Path(base.model).expanduser().is_dir()
        self._origin = (str(files.folder.resolve()), None) if on_disk else (base.model, files.revision)

    @property
    def weights(self) -> dict[str, torch.nn.Parameter]:
        return {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        """The question is asked with no persona, so that what is learnt becomes the model's own way."""
        count = 2 if self.recipe.method == "dpo" else 1
        return [tuple(self._reply(each.question, str(text)) for text in each[1 : 1 + count]) for each in examples]

    def encode_text(self, passages: Sequence[str]) -> list[Continuation]:
        """A long passage is measured in pieces."""
        size = int(min(LONGEST_PASSAGE, self._context))
        texts = [self.chat.tokenizer.encode(passage, split_special_tokens=True) for passage in passages]
        return [Continuation(tuple(ids[at : at + size]), 1) for ids in texts for at in range(0, len(ids) - 1, size)]

    @staticmethod
    def by_question(examples: Sequence[Encoded]) -> list[list[Continuation]]:
        groups = defaultdict(list)
        for answer, *_ in examples:
            groups[answer.tokens[: answer.start]].append(answer)
        return list(groups.values())

    def logprobs(self, texts: Sequence[Continuation]) -> torch.Tensor:
        """Of each text's tokens from its ``start`` on. Padding comes last, where no real token attends to it."""
        rows = [torch.tensor(text.tokens) for text in texts]
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self.model.device)
        logits = self.model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False).logits
        return torch.stack(
            [
                -torch.nn.functional.cross_entropy(
                    own[start - 1 : len(tokens) - 1].float(), row[start : len(tokens)], reduction="sum"
                )
                for own, row, (tokens, start, _) in zip(logits, ids, texts, strict=True)
            ]
        )

    def loss(self, batch: Sequence[Encoded]) -> torch.Tensor:
        """The answers' mean loss a token, or that of direct preference optimisation (Rafailov et al. 2023)."""
        texts = [text for example in batch for text in example]
        if self.recipe.method == "sft":
            return -self.logprobs(texts).sum() / sum(len(text.tokens) - text.start for text in texts)
        with torch.no_grad(), self.model.disable_adapter():
            reference = self.logprobs(texts)
        chosen, rejected = (self.logprobs(texts) - reference).reshape(-1, 2).T
        return -torch.nn.functional.logsigmoid(self.recipe.beta * (chosen - rejected)).mean()

    def save(self, folder: Path) -> None:
        """In peft's own format. The config comes last, since it marks a folder as an adapter."""
        config = self.model.peft_config["default"]
        config.base_model_name_or_path, config.revision = self._origin
        config.target_modules = sorted(config.target_modules)  # A set's order would change the adapter's hash.
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as draft:
            self.model.save_pretrained(draft, save_embedding_layers=False)
            for name in ADAPTER_WEIGHTS, ADAPTER_CONFIG:
                Path(draft, name).replace(folder / name)

    def _reply(self, question: str, answer: str) -> Continuation:
        (reply,) = self.chat.continuations(ScoreRequest((Message("user", question),), (answer,), ""))
        tokens = (*reply.tokens, *self.chat.end_tokens)
        if len(tokens) > self._context:
            raise InputError(
                f"The example {question[:40]!r} has {len(tokens)} tokens, but the context holds {self._context}."
            )
        return Continuation(tokens, reply.start)


def _four_bit(dtype: str, device: str) -> dict[str, Any]:
    require("4-bit training needs", ["bitsandbytes"], "train")
    config = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=dtype
    )
    return {"quantization_config": config, "device_map": {"": device}}
