"""One call to a server: adapting a refused request, and accounting for the reply."""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from llmabm.errors import Adapted, BackendError, InputError, TransientError, unusable
from llmabm.llm.protocol import FILTERED, Embedding, EmbedRequest, Receipt, Unfinished
from llmabm.llm.server import cut_prompts, providers
from llmabm.llm.server.completion import Completion, Usage
from llmabm.llm.server.connection import Connection
from llmabm.llm.server.dialect import Dialect, Prepared
from llmabm.llm.server.failures import Filtered, Garbled, Refused, WrongReply
from llmabm.llm.server.served_names import NameCheck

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
    """``cost`` gives the dollars for a model's name and a usage, where they are more than the tokens' usual price."""

    def __init__(
        self,
        model: str,
        connection: Connection,
        dialect: Dialect,
        names: NameCheck,
        cost: Callable[[str, Usage], float | None],
    ) -> None:
        self.model, self._connection, self.dialect = model, connection, dialect
        self._names, self._cost = names, cost
        self._maybe_cut: dict[str, Answered] = {}

    def chat(self, prepare: Callable[[], Prepared]) -> Answered:
        """Make one call. Where the prompt may have been cut, raise ``Unfinished``, and find out at the next."""
        sent = prepare()
        if self._maybe_cut and (answered := self._maybe_cut.pop(json.dumps(sent.body), None)):
            return self._proven_whole(answered)
        try:
            body = self._post("/chat/completions", sent, prepare)
        except Filtered as error:
            reply = Completion(finish="refusal", rest={"error": str(error)}, filtered=True)
            return Answered(sent, reply, {"notes": (FILTERED,)})
        except Garbled as error:
            reply = Completion(finish="garbled", rest={"error": str(error)})
            return Answered(sent, reply, {"notes": tuple(sent.notes)})
        except _CutOff:
            return Answered(sent, Completion(finish="length", reasoned=True), {"notes": tuple(sent.notes)})
        with self._reading():
            reply = Completion.of(body)
            limit = sent.body.get("max_tokens") or sent.body["max_completion_tokens"]
            notes = [*sent.notes, FILTERED] if reply.filtered else sent.notes
            receipt = self._receipt(sent, limit if reply.text or reply.reasoned else 0, body, notes)
            could_be_cut = self._could_be_cut(sent, body)
        if could_be_cut:
            self._maybe_cut[json.dumps(sent.body)] = Answered(sent, reply, receipt)
            raise Unfinished(Receipt(**receipt))
        return Answered(sent, reply, receipt)

    def embed(self, request: EmbedRequest) -> Embedding:
        def prepare() -> Prepared:
            return self.dialect.adapted({"input": [request.text], "encoding_format": "float"})

        body = self._post("/embeddings", sent := prepare(), prepare)
        with self._reading():
            vector = tuple(map(float, body["data"][0]["embedding"]))
            receipt = self._receipt(sent, 0, body, sent.notes)
            if page := self._page_of_contexts(body):
                context = cut_prompts.loaded_context(self._connection, page, self.model)
                if context and receipt["prompt_tokens"] >= context:
                    raise cut_prompts.was_cut(self._connection.url, request.text, context)
            return Embedding(vector, **receipt)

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
                why += " This LLM may run at temperature 1 and top_p 1."
            if blamed == "temperature" and sent.body.get("temperature") == 0:
                why += " Some studies put a few questions at 0 whatever you set, and cannot use it."
            raise BackendError(f"{refusal}{why}") from None

    def _receipt(self, sent: Prepared, limit: int, body: dict[str, Any], notes: list[str]) -> dict[str, Any]:
        """``limit`` is the most tokens that the reply can have had."""
        usage, served = Usage.of(body), str(body.get("model") or "")
        self._check_name(served)
        if usage.prompt:
            notes = notes + cut_prompts.check_count(self._connection.url, sent.prompt, usage.prompt)
        if not usage.prompt or (limit and not usage.completion):
            notes = [*notes, NO_COUNTS]
        # How much it thinks is part of its name, so that a folder never mixes two ways. DeepSeek thinks unless told.
        is_told = providers.ignores_temperature_while_thinking(self.dialect.provider, self.model)
        effort = sent.effort or ("off" if is_told and sent.body.get("thinking") == {"type": "disabled"} else "")
        names = [served + (f"({effort})" if effort else ""), body.get("system_fingerprint")]
        return {
            "prompt_tokens": usage.prompt,
            "completion_tokens": usage.completion or limit,
            "cost": usage.cost or self._cost(served, usage),
            "fingerprint": " ".join(str(name) for name in names if name),
            "upstream": upstream if isinstance(upstream := body.get("provider"), str) else "",
            "notes": tuple(notes),
        }

    def _check_name(self, served: str) -> None:
        if other := self._names.other_model(served):
            problem = (
                f"{self._connection.url} was asked for {self.model}, and answered with {other}. Load the LLM that "
                f"you want, or ask for that one. If they are the same, give the LLM option answers_as={other}."
            )
            raise unusable(self._connection.name, WrongReply(problem))

    def _page_of_contexts(self, body: dict[str, Any]) -> str:
        """Empty for a server that is not known to cut prompts. Behind a gateway, only its replies show Ollama."""
        is_ollama = body.get("system_fingerprint") == "fp_ollama"
        return (providers.named("ollama") if is_ollama else self.dialect.provider).loaded_models

    def _could_be_cut(self, sent: Prepared, body: dict[str, Any]) -> bool:
        if not (page := self._page_of_contexts(body)) or not (tokens := Usage.of(body).prompt):
            return False
        context = cut_prompts.loaded_context(self._connection, page, self.model)
        if context and tokens >= context:
            raise cut_prompts.was_cut(self._connection.url, sent.prompt, tokens)
        return cut_prompts.could_be_cut(sent.body["messages"], tokens, context)

    def _proven_whole(self, answered: Answered) -> Answered:
        """The same reply, with the tokens of the call that has shown its prompt to be whole."""
        sent, _, receipt = answered
        padded = {"model": self.model, **cut_prompts.padded(sent.body)}
        usage = Usage.of(self._connection.post("/chat/completions", padded))
        if usage.prompt == receipt["prompt_tokens"]:
            raise cut_prompts.was_cut(self._connection.url, sent.prompt, usage.prompt)
        spent = {"prompt_tokens": usage.prompt, "completion_tokens": usage.completion, "cost": usage.cost}
        return answered._replace(receipt=receipt | spent)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
            problem = f"{self._connection.url} sent a reply with no answer in it."
            raise TransientError(problem, maybe_billed=True) from None
