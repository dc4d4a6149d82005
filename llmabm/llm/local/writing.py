"""One reply being written: it picks each next token with its own seed and knows when it is done."""

import random

import llguidance
import torch

from llmabm.errors import BackendError
from llmabm.llm.local.chat import Chat, Tokens
from llmabm.llm.protocol import Text, TextRequest

_USUALLY_ENOUGH = 256


class Writer:
    """Temperature and top-p are the only filters: the model's own generation settings play no part."""

    def __init__(
        self, request: TextRequest, prompt: Tokens, room: int, chat: Chat, grammar: llguidance.LLMatcher | None
    ) -> None:
        self.prompt, self.limit = prompt, min(request.max_tokens, room)
        self.finish: str | None = None
        self._request, self._chat, self._grammar = request, chat, grammar
        self._random = random.Random(request.seed)
        self._tokens: list[int] = []

    @property
    def longest(self) -> int:
        """The most tokens that its prompt and reply can come to."""
        return len(self.prompt) + self.limit

    @property
    def last_token(self) -> int:
        return self._tokens[-1]

    def pick(self, logits: torch.Tensor) -> int:
        """Draw the next token from one row of logits, on the CPU."""
        if not logits.max().isfinite():
            raise BackendError("The LLM's output is not finite. Set the LLM option dtype=float32.")
        if self._grammar:
            allowed = torch.frombuffer(bytearray(self._grammar.compute_logit_bias()), dtype=torch.uint8)
            logits = logits.masked_fill(allowed[: len(logits)] == 0, -torch.inf)
        token = self._draw(logits)
        self._tokens.append(token)
        if self._grammar:
            self._grammar.consume_token(token)
        if token in self._chat.end_tokens or (self._grammar and self._grammar.is_stopped()) or self._met_stop():
            self.finish = "stop"
        elif len(self._tokens) >= self.limit:
            self.finish = "length"
        return token

    def reply(self) -> Text:
        text = self._text()
        for stop in self._request.stop:
            text = text.partition(stop)[0]
        return Text(text, self.finish or "length", prompt_tokens=len(self.prompt), completion_tokens=len(self._tokens))

    def _draw(self, logits: torch.Tensor) -> int:
        if self._request.temperature == 0:
            return int(logits.argmax())
        chances = (logits.double() / self._request.temperature).softmax(0)
        if self._request.top_p < 1:
            ranked = chances.topk(min(len(chances), _USUALLY_ENOUGH)).values  # A whole sort costs a small model dear.
            if ranked.cumsum(0)[-1] < self._request.top_p:
                ranked = chances.sort(descending=True).values
            last = int(torch.searchsorted(ranked.cumsum(0), self._request.top_p))
            chances = chances * (chances >= ranked[min(last, len(ranked) - 1)])
        cumulative = chances.cumsum(0)
        return int(torch.searchsorted(cumulative, self._random.random() * cumulative[-1], right=True))

    def _text(self) -> str:
        return self._chat.decode([token for token in self._tokens if token not in self._chat.end_tokens])

    def _met_stop(self) -> bool:
        return any(stop in self._text() for stop in self._request.stop)
