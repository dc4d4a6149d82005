"""One call to a server: adapting a refused request, and accounting for the reply."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from llmabm.errors import Adapted, BackendError, InputError, TransientError
from llmabm.llm.protocol import FILTERED, Embedding, EmbedRequest
from llmabm.llm.server.completion import Completion, Usage
from llmabm.llm.server.connection import Connection
from llmabm.llm.server.dialect import Dialect, Prepared
from llmabm.llm.server.failures import Filtered, Garbled, Refused

NO_COUNTS = "The server left out token counts, or gave impossible ones, so those calls were booked at their most."


class NoLogprobs(Exception):
    """The server refuses to give them."""


class _CutOff(Exception):
    """OpenAI gives an error in place of a reply whose reasoning used up its tokens."""


class Answered(NamedTuple):
    sent: Prepared
    reply: Completion
    receipt: dict[str, Any]

    def noting(self, *notes: str) -> dict[str, Any]:
        """The receipt, with more notes."""
        return self.receipt | {"notes": (*self.receipt["notes"], *notes)}


class Exchange:
    def __init__(self, model: str, connection: Connection, dialect: Dialect) -> None:
        self.model, self._connection, self.dialect = model, connection, dialect

    def chat(self, prepare: Callable[[], Prepared]) -> Answered:
        sent = prepare()
        try:
            body = self._post("/chat/completions", sent, prepare)
        except Filtered as error:
            reply = Completion(finish="refusal", rest={"error": str(error)}, filtered=True)
            return Answered(sent, reply, {"notes": (FILTERED,)})
        except Garbled as error:
            return Answered(
                sent, Completion(finish="garbled", rest={"error": str(error)}), {"notes": tuple(sent.notes)}
            )
        except _CutOff:
            return Answered(sent, Completion(finish="length", reasoned=True), {"notes": tuple(sent.notes)})
        with self._reading():
            reply = Completion.of(body)
            prompt = "\n".join(turn["content"] for turn in sent.body["messages"])
            limit = sent.body.get("max_tokens") or sent.body["max_completion_tokens"]
            notes = [*sent.notes, FILTERED] if reply.filtered else sent.notes
            return Answered(
                sent, reply, self._receipt(prompt, limit if reply.text or reply.reasoned else 0, body, notes)
            )

    def embed(self, request: EmbedRequest) -> Embedding:
        def prepare() -> Prepared:
            return self.dialect.adapted({"input": [request.text], "encoding_format": "float"})

        body = self._post("/embeddings", sent := prepare(), prepare)
        with self._reading():
            vector = tuple(map(float, body["data"][0]["embedding"]))
            return Embedding(vector, **self._receipt(request.text, 0, body, sent.notes))

    def _post(self, path: str, sent: Prepared, prepare: Callable[[], Prepared]) -> dict[str, Any]:
        try:
            return self._connection.post(path, {"model": self.model, **sent.body})
        except Refused as refusal:
            blamed = self.dialect.blame(sent, refusal.detail)
            if blamed and prepare().body != sent.body:
                raise Adapted(str(refusal)) from None
            if blamed in ("logprobs", "top_logprobs"):
                raise NoLogprobs from None
            if blamed == "limit" and "was reached" in refusal.detail:
                raise _CutOff from None
            why = f" The request's {blamed} cannot be left out without changing the experiment." if blamed else ""
            if blamed in ("temperature", "top_p"):
                why += " This model may run at temperature 1 and top_p 1."
            if blamed == "temperature" and sent.body.get("temperature") == 0:
                why += " Some studies put a few questions at 0 whatever you set, and cannot use it."
            raise BackendError(f"{refusal}{why}") from None

    def _receipt(self, prompt: str, limit: int, body: dict[str, Any], notes: list[str]) -> dict[str, Any]:
        """``limit`` is the most tokens that the reply can have had."""
        usage = Usage.of(body)
        notes = notes + (self._check_whole(prompt, usage.prompt) if usage.prompt else [])
        if not usage.prompt or (limit and not usage.completion):
            notes.append(NO_COUNTS)
        names = [body.get("model"), body.get("system_fingerprint")]
        return {
            "prompt_tokens": usage.prompt,
            "completion_tokens": usage.completion or limit,
            "cost": usage.cost,
            "fingerprint": " ".join(str(name) for name in names if name),
            "upstream": upstream if isinstance(upstream := body.get("provider"), str) else "",
            "notes": tuple(notes),
        }

    def _check_whole(self, prompt: str, tokens: int) -> list[str]:
        """Stop where the server has plainly cut the prompt, and warn where it may have."""
        size = len(prompt.encode())
        least = max(len(prompt.split()), size // 8)
        cut = tokens < least / 2 and least - tokens > 200
        if size > 1000 and (context := self._context()):
            # Ollama cuts to its context, or drops whole messages until the rest fits.
            cut = cut or tokens >= context or (size / 4 > context and tokens < size / 5)
        if cut:
            raise InputError(
                f"{self._connection.url} read only {tokens} tokens of a prompt of {size} bytes, so the prompt was cut. "
                "Give the server a longer context, or shorten the prompt."
            )
        if tokens < least / 2:
            return ["The server counted far fewer prompt tokens than were sent, so prompts may have been cut."]
        return []

    def _context(self) -> int:
        if not (page := self.dialect.provider.loaded_models):
            return 0
        loaded = self._connection.describe(self._connection.url.removesuffix("/v1") + page, "models")
        ours = [entry for entry in loaded if entry.get("name") in (self.model, f"{self.model}:latest")]
        return int(ours[0].get("context_length") or 0) if ours else 0

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
            problem = f"{self._connection.url} sent a reply with no answer in it."
            raise TransientError(problem, maybe_billed=True) from None
