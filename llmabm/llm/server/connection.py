"""One HTTP exchange through the official SDK. The key goes to the server, and into no reply or message."""

import functools
import json
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from llmabm.errors import BackendError, InputError, TransientError, unusable
from llmabm.llm.keys import HIDDEN
from llmabm.llm.server import failures

OPENAI_KEY = "OPENAI_API_KEY"
_SHORTEST_KEY = 8


class Key(NamedTuple):
    """The environment variable that holds it, if any, and what to tell a user whose server wants one."""

    variable: str
    is_needed: bool
    advice: str
    with_openai_headers: bool
    """Whether to send the organisation, project and other headers that the SDK reads from OPENAI_ variables."""


class Connection:
    def __init__(self, name: str, url: str, key: Key, timeout: float) -> None:
        import openai  # It takes a second to import, and local runs never need it.

        self.name, self.url, self._source_of_key = name, url, key
        self._key = os.environ.get(key.variable, "").strip()
        if not self._key and key.is_needed:
            raise unusable(name, InputError(f"{url} needs a key. {key.advice}"))
        if not re.fullmatch(r"[!-~]*", self._key):
            raise unusable(name, InputError(f"{key.variable} holds a space or a character that no key has."))
        self._sdk = openai
        self._client = openai.OpenAI(base_url=url, api_key=self._key or "none", timeout=timeout, max_retries=0)
        if not key.with_openai_headers:
            self._client.organization = self._client.project = None
            self._client._custom_headers = {}
        private = ["OpenAI-Organization", "OpenAI-Project", *self._client._custom_headers]
        self._client._client.event_hooks["request"].append(functools.partial(_keep_with_the_key, private))

    def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        try:
            return self._post(path, body)
        except RecursionError:
            raise TransientError(f"{self.url} sent JSON that is nested too deeply.", maybe_billed=True) from None

    def _post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        try:
            reply = self._client.post(path, body=body, cast_to=object)
        except self._sdk.APIStatusError as error:
            raise self._failure(error.status_code, error.body, error.response.headers) from None
        except (self._sdk.APIError, ValueError) as error:
            raise self._lost(error) from None
        if not isinstance(reply, dict):
            raise TransientError(f"{self.url} sent something other than a JSON object.", maybe_billed=True)
        if problem := reply.get("error") or _error_in_choice(reply):  # Gateways send errors with status 200.
            code = problem.get("code") if isinstance(problem, dict) else None
            failure = self._failure(code if isinstance(code, int) else 502, problem, {})
            if isinstance(failure, TransientError):
                failure.maybe_billed = bool(reply.get("choices"))
            raise failure
        text = json.dumps(reply, ensure_ascii=False)
        # Half of a character, as a cut-off reply can end in, could be neither sent on nor saved.
        return dict(json.loads((self._redact(text) if _is_secret(self._key) else text).encode(errors="replace")))

    def describe(self, path: str, key: str) -> list[dict[str, Any]]:
        """The list under ``key`` on a page that describes the server, or nothing if it has no such page."""
        try:
            page = self._client.get(path, cast_to=object)
        except self._sdk.APIStatusError as error:
            failure = self._failure(error.status_code, error.body, error.response.headers)
            if isinstance(failure, TransientError) and error.status_code in (429, 502, 503, 504):
                raise failure from None
            return []
        except self._sdk.APIError as error:
            lost = self._lost(error)
            raise unusable(lost._unusable, TransientError(str(lost))) from None
        except (ValueError, RecursionError):
            return []
        entries = page.get(key) if isinstance(page, dict) else None
        return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []

    def _lost(self, error: Exception) -> TransientError:
        if isinstance(error, self._sdk.APITimeoutError):
            return TransientError(f"{self.url} did not answer within the LLM option timeout.", maybe_billed=True)
        cause = error.__cause__ or error
        message = f"No reply from {self.url}: {self._redact(str(cause)).rstrip('.')}."
        if type(cause).__name__ == "ConnectError":
            return unusable(self.name, TransientError(message))
        return TransientError(message, maybe_billed=True)

    def _failure(self, status: int, body: object, headers: Mapping[str, str]) -> Exception:
        text = self._redact(body if isinstance(body, str) else json.dumps(body))
        if failures.is_about_the_key(status, text):  # Its text is left out, since servers quote part of the key.
            key = self._source_of_key
            said = f"refused the key in {key.variable}" if self._key else "needs a key"
            advice = "" if self._key else f" {key.advice}"
            return unusable(self.name, BackendError(f"{self.url} {said} ({status}, authentication failed).{advice}"))
        if isinstance(body, list) and body and isinstance(body[0], dict):  # As Gemini sends it.
            body = body[0].get("error")
        fields = body if isinstance(body, dict) else {}
        words = {name: self._redact(str(fields[name])) for name in ("message", "param") if fields.get(name)}
        return failures.error_for(self.name, self.url, status, text, words, headers)

    def _redact(self, text: str) -> str:
        return text.replace(self._key, HIDDEN) if len(self._key) >= _SHORTEST_KEY else text


def _keep_with_the_key(headers: list[str], request: Any) -> None:
    """On a redirect to another host, the HTTP client drops the key's header alone."""
    if "Authorization" not in request.headers:
        for name in headers:
            request.headers.pop(name, None)


def _is_secret(key: str) -> bool:
    """A placeholder, which a server that checks no key is given, may be a word in a reply.

    >>> [_is_secret(key) for key in ("anything", "not-needed", "12345678", "token-abc123", "kqzvXwpmRtyhBnsdLcgf")]
    [False, False, False, True, True]
    """
    return len(key) >= 20 or bool(re.search(r"\d", key) and re.search("[A-Za-z]", key))


def _error_in_choice(reply: dict[str, Any]) -> object:
    match reply.get("choices"):
        case [{"error": problem}, *_] if problem:
            return problem
        case [{"finish_reason": "error" | "abort" | "aborted" | "insufficient_system_resource"}, *_]:
            return "The reply broke off with an error"
    return None
