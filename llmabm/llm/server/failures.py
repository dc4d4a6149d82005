"""Sorting a server's errors: those worth a retry, those that concern one request, and those that end a run."""

import email.utils
import re
import time
from collections.abc import Mapping
from typing import Any

from llmabm.errors import BackendError, InputError, RateLimited, TransientError, unusable

_BAD_KEY = re.compile(r"API.KEY.INVALID|API key not valid|pass a valid API key|invalid Authorization header", re.I)
_QUOTA = re.compile(
    r"insufficient.(quota|credit|balance)|exceeded your current quota|billing.hard.limit|credit balance is too low"
    r"|spend.limit.reached",
    re.IGNORECASE,
)
# Gemini words all three alike, and asks for a pause of seconds in each.
_SHORT_LIMIT = re.compile(r"per.?minute|retryDelay|retry in \d|in_flight_budget", re.IGNORECASE)
_LONG_LIMIT = re.compile(r"PerDay|limit: 0\b|insufficient_quota")
_PAUSE = re.compile(r'(?:(?:retry|try again) in |"retryDelay": ")(\d+(?:\.\d+)?)s', re.IGNORECASE)
_FILTER = re.compile(r"content.filter|content.(management.)?policy|ResponsibleAIPolicy|was flagged|flagged_input", re.I)
_CONTEXT = re.compile(r"context.(length|size|window)|prompt is too long", re.IGNORECASE)
_NO_MODEL = re.compile(r"model.not.found|invalid.model|unknown model|model\b.*\b(not found|does not exist)", re.I)
NO_ROUTE = re.compile(r"no endpoints found that (can handle|support)", re.IGNORECASE)


class Refused(BackendError):
    """The server will not take this request as it is. ``detail`` is its own explanation."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class Filtered(BackendError):
    """A content filter has stopped this prompt, and may let others pass."""


class Garbled(BackendError):
    """An error in place of one sample: llama.cpp's for half a character, and Groq's for malformed JSON."""


class WrongReply(InputError):
    """The server has answered, but to part of the prompt, or with another model or temperature."""

    maybe_billed = True


def is_about_the_key(status: int, body: str) -> bool:
    return status == 401 or (status in (400, 403) and bool(_BAD_KEY.search(body)))


def error_for(
    llm: str, url: str, status: int, body: str, fields: Mapping[str, Any], headers: Mapping[str, str]
) -> Exception:
    """``body`` is the whole error as text, and ``fields`` its message and the like. Neither may hold a key."""
    words = " ".join(str(fields.get("message") or body).split())
    said = f"{url} answered {status}: {words[:300].rstrip('.')}."
    if status == 400 and "json_validate_failed" in body:  # It quotes the sample, whose words may be any of these.
        return Garbled(f"{url} answered {status}: {body}")
    passing = status in (402, 429) and _SHORT_LIMIT.search(body) and not _LONG_LIMIT.search(body)
    if not passing and (status == 402 or _QUOTA.search(body)):
        return unusable(llm, BackendError(f"The account's quota is spent. {said}"))
    if passing or status == 429:
        return RateLimited(said, _pause(headers, body))
    if status in (400, 403) and _FILTER.search(body):
        return Filtered(said)
    if NO_ROUTE.search(words):
        return Refused(said, words)
    if status == 500 and words.startswith("Failed to parse input"):
        return Garbled(said)
    if status in (408, 409, 425) or status >= 500:
        return TransientError(said, _pause(headers, body))
    if status == 404 or _NO_MODEL.search(words):
        return unusable(llm, InputError(f"Unknown LLM, or a wrong base URL (most end in /v1). {said}"))
    if _CONTEXT.search(body):
        return InputError(f"A prompt is longer than the LLM's context. {said}")
    if status in (400, 403, 422):
        return Refused(said, f"{fields.get('param') or ''} {words}")
    return BackendError(said)


def _pause(headers: Mapping[str, str], body: str) -> float | None:
    for name, unit in ("retry-after-ms", 0.001), ("retry-after", 1):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    if date := email.utils.parsedate_tz(headers.get("retry-after", "")):
        return max(0.0, email.utils.mktime_tz(date) - time.time())
    return float(asked[1]) if (asked := _PAUSE.search(body)) else None
