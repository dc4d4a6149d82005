"""Questions whose answer the LLM writes, and embeddings."""

from collections.abc import Callable, Sequence
from typing import cast

from llmabm.agent.asking import Asker, CutOff
from llmabm.agent.questions import Prompt, as_json, turns_of
from llmabm.errors import InputError
from llmabm.llm.forms import Schema
from llmabm.llm.missing import refuse_missing
from llmabm.llm.protocol import Backend, Embedding, EmbedRequest
from llmabm.model.thinking import must_be_awaited


class Writing:
    @must_be_awaited("model")
    async def say(
        self,
        prompt: Prompt,
        *,
        max_tokens: int = 200,
        stop: str | Sequence[str] = (),
        allow_cut: bool = False,
        prefill: str = "",
        check: Callable[[str], object] = bool,
        persona: str | None = None,
        private: bool = False,
        purpose: str = "say",
    ) -> str:
        """Have the LLM write free text.

        Args:
            prompt: What it is to reply to: text, or a list of ``Message``s.
            max_tokens: The longest reply.
            stop: The reply ends before the first of these.
            allow_cut: Whether a reply that runs into ``max_tokens`` counts. It is returned as it is, and
                ``cognition.wording.tidy`` trims it to its last whole sentence.
            prefill: What the reply is begun with.
            check: A reply for which this gives a false value is asked for again.
            persona: In place of the agent's own.
            private: Keep the question and its answer out of the agent's history.
            purpose: A label for the log.

        Returns:
            The text after ``prefill``.

        Raises:
            MissingAnswer: None of three attempts passed.
        """
        stops, turns = (stop,) if isinstance(stop, str) else tuple(stop), turns_of(prompt)
        if "" in stops:
            raise InputError("A stop text cannot be empty.")

        def read(reply: str) -> str | None:
            text = reply.strip()
            text = CutOff(text) if isinstance(reply, CutOff) else text
            return text if text and check(text) else None

        asker = Asker(self, persona, purpose)
        text = await asker.write(turns, read, max_tokens, allow_cut, stop=stops, prefill=prefill)
        if not private:
            asker.note(turns, f"{prefill.rstrip()} {text}")
        return text

    @must_be_awaited("model")
    async def fill(
        self,
        prompt: Prompt,
        schema: type[Schema],
        *,
        max_tokens: int = 400,
        persona: str | None = None,
        private: bool = False,
        purpose: str = "fill",
    ) -> Schema:
        """Have the LLM fill in a form.

        Args:
            prompt: What it is to reply to: text, or a list of ``Message``s.
            schema: A pydantic model. Its JSON Schema ends the prompt, and guides back ends that allow it.
            max_tokens: The longest reply.
            persona: In place of the agent's own.
            private: Keep the question and its answer out of the agent's history.
            purpose: A label for the log.

        Returns:
            An instance of ``schema``, with no key that it does not declare.

        Raises:
            MissingAnswer: None of three attempts was valid. A copy of the schema is not, nor an object with a wrong
                key and a field left to its default, nor a text that its ``max_length`` cut short.
        """
        if not hasattr(schema, "model_json_schema"):
            raise InputError(f"fill() needs a pydantic model class, not {schema!r}.")
        asker = Asker(self, persona, purpose)
        turns, form = await asker.fill(turns_of(prompt), schema, max_tokens)
        if asker.history and not private:
            asker.note(turns, as_json(form))
        return form

    @must_be_awaited("model")
    async def embed(self, text: str, *, llm: str | Backend | None = None, purpose: str = "embed") -> tuple[float, ...]:
        """Embed a text.

        Args:
            text: Any text.
            llm: The embedder. By default, the agent's own LLM.
            purpose: A label for the log.

        Returns:
            Its vector.
        """
        refuse_missing(text, "A text to embed")
        call = await Asker(self, "", purpose).ask(EmbedRequest(text), llm)
        call.outcome = "ok"
        return cast(Embedding, call.reply).vector
