"""A loaded model: it turns requests into tokens and sends each down the packed or the plain path."""

import dataclasses
import functools
import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import llguidance
import llguidance.hf
import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from llmabm.errors import BackendError, InputError
from llmabm.llm.local.chat import Chat, Continuation, Tokens
from llmabm.llm.local.files import ModelFiles
from llmabm.llm.local.hardware import prepack
from llmabm.llm.local.loading import adapt, load_causal, load_tokenizer
from llmabm.llm.local.packed import PackedPath, longest_packed
from llmabm.llm.local.plain import PlainPath
from llmabm.llm.local.precision import QUANTISED
from llmabm.llm.local.scoring import score_options
from llmabm.llm.local.states import states_for_logits
from llmabm.llm.local.writing import Writer
from llmabm.llm.protocol import Keep, ScoreRequest, Scores, Text, TextRequest

Answer = TypeVar("Answer", Scores, Text)
_UNREASONED = "The model is built to reason before it answers, and was made to answer at once. It may do worse so."


class Engine:
    def __init__(self, files: ModelFiles, dtype: str, device: str, cache_bytes: int, converted: Path | None) -> None:
        """``converted`` is where the weights are kept, for a quantised ``dtype``."""
        self.model = _quantised(files, dtype, converted) if converted else _unquantised(files, dtype, device)
        tokenizer = load_tokenizer(files.tokenizer_folder)
        config = self.model.config.get_text_config()
        self.context: float = (
            getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None) or math.inf
        )
        ends = self.model.generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self.chat = Chat(tokenizer, [token for token in ends if token is not None])
        self.model.generation_config = transformers.GenerationConfig()  # No hidden top-k or repetition penalty.
        self._notes = (_UNREASONED,) if self.chat.template.way_to_answer else ()
        self.plain = PlainPath(self.model)
        self._longest_packed = longest_packed(config)
        if self._longest_packed and not converted:
            prepack(self.model)
        with torch.inference_mode():
            self.packed = PackedPath(self.model, cache_bytes, lean=bool(converted)) if self._longest_packed else None
        self._lock = threading.Lock()
        self._counted = 0

    @torch.inference_mode()
    def score(self, requests: Sequence[ScoreRequest], prune: float = 0) -> list[Scores]:
        with self._lock:
            options = {request: self.chat.continuations(request) for request in requests}
            values = dict(zip(options, score_options(list(options.values()), self._logprobs, prune), strict=True))
            replies = [
                Scores(
                    values[request],
                    prompt_tokens=len(self.chat.encode(request.messages, request.prefill)),
                )
                for request in requests
            ]
            return self._with_work(replies)

    @torch.inference_mode()
    def states(self, requests: Sequence[ScoreRequest], depth: float) -> list[NDArray[np.float64]]:
        """For each option as the reply: the mean hidden state of its tokens, and the state of its last."""
        with self._lock, states_for_logits(self.model, depth):
            options = [self.chat.continuations(request) for request in requests]
            by_path: dict[PackedPath | PlainPath, list[Continuation]] = defaultdict(list)
            for option in dict.fromkeys(option for own in options for option in own):
                self._check_length(len(option.tokens))
                by_path[self._path(len(option.tokens))].append(option)
            found = {
                own[index]: torch.stack([rows.mean(0), rows[-1]]).cpu().numpy()
                for path, own in by_path.items()
                for index, rows in path.logits([(each.tokens, len(each.tokens) - each.start) for each in own])
            }
            return [np.array([found[option] for option in own], dtype=float) for own in options]

    @torch.inference_mode()
    def generate(
        self, requests: Sequence[TextRequest], most_at_once: int = 64, keep_early: Keep = lambda replies: None
    ) -> list[Text]:
        """``keep_early`` is shown each reply as soon as it is written."""
        with self._lock:
            request_of = {self._writer(request): request for request in dict.fromkeys(requests)}
            by_path, replies = defaultdict(list), dict[TextRequest, Text]()
            for writer in request_of:
                by_path[self._path(writer.longest)].append(writer)
            for path, group in by_path.items():
                for finished in path.write(group, most_at_once):
                    texts = self._with_work([writer.reply() for writer in finished])
                    replies |= (new := dict(zip(map(request_of.__getitem__, finished), texts, strict=True)))
                    keep_early(new)
            return [replies[request] for request in requests]

    def _with_work(self, replies: list[Answer]) -> list[Answer]:
        """Share the tokens computed since the last batch among this one's replies, which shared the passes."""
        total = self.plain.computed_tokens + (self.packed.computed_tokens if self.packed else 0)
        work, self._counted = total - self._counted, total
        return [
            dataclasses.replace(reply, computed_tokens=(work + index) // len(replies), notes=self._notes)
            for index, reply in enumerate(replies)
        ]

    def _logprobs(self, options: set[Continuation]) -> dict[Continuation, float]:
        # Options that differ in their last token alone are read off the same rows of logits.
        by_path: dict[PackedPath | PlainPath, dict[tuple[Tokens, int], list[Continuation]]] = defaultdict(dict)
        for option in sorted(options):
            self._check_length(len(option.tokens))
            text = option.tokens if option.endings else option.tokens[:-1]
            by_path[self._path(len(text))].setdefault((text, len(text) - option.start + 1), []).append(option)
        values = {}
        for path, texts in by_path.items():
            wanted = list(texts)
            for index, logits in path.logits(wanted):
                rows = logits.log_softmax(-1).cpu()
                for option in texts[wanted[index]]:
                    value = sum(float(rows[row, token]) for row, token in enumerate(option.tokens[option.start :]))
                    if option.endings:
                        value += float(rows[-1, list(option.endings)].logsumexp(0))
                    if not math.isfinite(value):
                        raise BackendError("The LLM's output is not finite. Set the LLM option dtype=float32.")
                    values[option] = value
        return values

    def _writer(self, request: TextRequest) -> Writer:
        prompt = self.chat.encode(request.messages, request.prefill)
        self._check_length(len(prompt) + 1)
        grammar = None
        if request.schema:
            # One fixed layout, or a small model can spend all of its tokens on white space.
            layout: Any = {
                "whitespace_flexible": False,
                "item_separator": ", ",
                "key_separator": ": ",
            }
            source = llguidance.LLMatcher.grammar_from_json_schema(request.schema, overrides=layout)
            grammar = llguidance.LLMatcher(self._vocabulary, source, log_level=0)
            if grammar.is_error():
                raise InputError(f"The local engine cannot follow this schema: {grammar.get_error()}")
        room = int(min(self.context - len(prompt), request.max_tokens))
        return Writer(request, prompt, room, self.chat, grammar)

    def _path(self, length: int) -> PackedPath | PlainPath:
        return self.packed if self.packed and length <= self._longest_packed else self.plain

    def _check_length(self, length: int) -> None:
        if length > self.context:
            raise InputError(
                f"A prompt and its answer need {length} tokens, but the LLM's context holds {self.context}. "
                "Shorten the prompt: it is never cut."
            )

    @functools.cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        size = max(self.model.config.get_text_config().vocab_size, len(self.chat.tokenizer))
        return llguidance.hf.from_tokenizer(self.chat.tokenizer, size, list(self.chat.end_tokens))


def _unquantised(files: ModelFiles, dtype: str, device: str) -> Any:
    model = load_causal(files.folder, dtype, device)
    if files.adapter:  # Merging saves time, but 16-bit weights would round most of the adapter away.
        model = adapt(model, files.adapter, merge=dtype == "float32")
    if dtype != "float32" and isinstance(head := model.get_output_embeddings(), torch.nn.Linear):
        model.set_output_embeddings(_Float32Head(head))
    return model


def _quantised(files: ModelFiles, dtype: str, converted: Path) -> Any:
    from llmabm.llm.local.quantised import conversion, layers

    conversion.convert(files, QUANTISED[dtype], converted)
    model = load_causal(files.folder, "auto", "cpu")
    if files.adapter:
        model = adapt(model, files.adapter, merge=False)
    layers.install(model, converted)
    return model


class _Float32Head(torch.nn.Linear):
    """The last projection in full precision: 16 bits would round every logit to about 0.1."""

    def __init__(self, head: torch.nn.Linear) -> None:
        super().__init__(head.in_features, head.out_features, bias=False, device="meta")
        for name, weights in head.named_parameters():
            setattr(self, name, torch.nn.Parameter(weights.detach().float(), requires_grad=False))

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(input.float())
