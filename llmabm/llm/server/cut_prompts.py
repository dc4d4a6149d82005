"""Finding out whether a server has cut a prompt, which some do without a word."""

from typing import Any

from llmabm.llm.server.connection import Connection
from llmabm.llm.server.failures import WrongReply

MAY_BE_CUT = "The server counted far fewer prompt tokens than were sent, so prompts may have been cut."
_USUAL_CONTEXT = 4096  # Ollama's lowest default.
_TEMPLATE_TOKENS = 64
_PADDING = " and so on"


def check_count(url: str, prompt: str, tokens: int) -> list[str]:
    """Stop where the count plainly shows a cut, and give a note where it may."""
    least = max(len(prompt.split()), len(prompt.encode()) // 8)
    if tokens < least / 2 and least - tokens > 200:
        raise was_cut(url, prompt, tokens)
    return [MAY_BE_CUT] if tokens < least / 2 else []


def was_cut(url: str, prompt: str, tokens: int) -> WrongReply:
    return WrongReply(
        f"{url} read only {tokens} tokens of a prompt of {len(prompt.encode())} bytes, so the prompt was cut. "
        "Give the server a longer context, or shorten the prompt."
    )


def loaded_context(connection: Connection, page: str, model: str) -> int | None:
    """How many tokens Ollama has room for, if it says. It ignores the case of a name."""
    loaded = connection.describe(connection.url.removesuffix("/v1") + page, "models")
    contexts = {_in_full(str(entry.get("name"))): entry.get("context_length") for entry in loaded}
    return int(contexts.get(_in_full(model)) or 0) or None


def could_be_cut(messages: list[dict[str, str]], tokens: int, context: int | None) -> bool:
    """Ollama drops the earliest messages but for the system's. If that is not enough, it keeps half a context or more.

    No token is shorter than a byte, so a prompt with fewer bytes than the context has tokens is whole.
    """
    context = context or _USUAL_CONTEXT
    most = _TEMPLATE_TOKENS + sum(8 + len(turn["content"].encode()) for turn in messages)
    return most >= context and (tokens >= context // 2 or sum(turn["role"] != "system" for turn in messages) > 1)


def padded(body: dict[str, Any]) -> dict[str, Any]:
    """A request for one token, with more words in the message that is dropped first. A cut leaves them uncounted."""
    messages = [dict(turn) for turn in body["messages"]]
    next((turn for turn in messages if turn["role"] != "system"), messages[0])["content"] += _PADDING
    return body | {"messages": messages} | dict.fromkeys(body.keys() & {"max_tokens", "max_completion_tokens"}, 1)


def _in_full(name: str) -> str:
    return name.lower().removeprefix("registry.ollama.ai/").removeprefix("library/").removesuffix(":latest")
