"""One exchange of JSON with a server. The key goes to the server, and into no reply or message."""

import http.client
import json
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from llmabm.errors import BackendError, InputError, TransientError, unusable
from llmabm.llm.keys import HIDDEN
from llmabm.llm.server import failures
from llmabm.llm.server.transport import NotConnected, Response, Transport

OPENAI_KEY = "OPENAI_API_KEY"
_SHORTEST_KEY = 8


class Key(NamedTuple):
    """The environment variable that holds it, if any, and what to tell a user whose server wants one."""

    variable: str
    is_needed: bool
    advice: str
    with_openai_headers: bool
    """Whether to send the organisation, project and other headers that OPENAI_ variables name."""


class Connection:
    def __init__(self, name: str, url: str, key: Key, timeout: float) -> None:
        self.name, self.url, self._source_of_key = name, url, key
        self._key = os.environ.get(key.variable, "").strip()
        if not self._key and key.is_needed:
            raise unusable(name, InputError(f"{url} needs a key. {key.advice}"))
        if not re.fullmatch(r"[!-~]*", self._key):
            raise unusable(name, InputError(f"{key.variable} holds a space or a character that no key has."))
        headers = {"Authorization": f"Bearer {self._key or 'none'}"}
        self._transport = Transport(headers | (_openai_headers(name) if key.with_openai_headers else {}), timeout)
        self._is_key_secret = _is_secret(self._key)

    def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        try:
            return self._post(path, body)
        except RecursionError:
            raise TransientError(f"{self.url} sent JSON that is nested too deeply.", maybe_billed=True) from None

    def _post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        response = self._request(self.url + path, json.dumps(body).encode())
        if response.status >= 300:
            raise self._refusal(response)
        reply = _content(response)
        if not isinstance(reply, dict):
            raise TransientError(f"{self.url} sent something other than a JSON object.", maybe_billed=True)
        if problem := reply.get("error") or _error_in_choice(reply):  # Gateways send errors with status 200.
            code = problem.get("code") if isinstance(problem, dict) else None
            failure = self._failure(code if isinstance(code, int) else 502, problem, {})
            if isinstance(failure, TransientError):
                failure.maybe_billed = bool(reply.get("choices"))
            raise failure
        if b"\\" not in response.body and not (self._is_key_secret and self._key.encode() in response.body):
            return reply
        text = json.dumps(reply, ensure_ascii=False)
        # Half of a character, as a cut-off reply can end in, could be neither sent on nor saved.
        return dict(json.loads((self._redact(text) if self._is_key_secret else text).encode(errors="replace")))

    def describe(self, path: str, key: str) -> list[dict[str, Any]]:
        """The list under ``key`` on a page that describes the server, or nothing if it has no such page."""
        try:
            response = self._request(path if "://" in path else self.url + path)
            page = _content(response)
        except TransientError as lost:
            raise unusable(lost._unusable, TransientError(str(lost))) from None
        except RecursionError:
            return []
        if response.status in (429, 502, 503, 504) and isinstance(failure := self._refusal(response), TransientError):
            raise failure
        entries = page.get(key) if isinstance(page, dict) and response.status < 300 else None
        return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []

    def _request(self, url: str, body: bytes | None = None) -> Response:
        try:
            return self._transport.request(url, body)
        except TimeoutError:
            problem = f"{self.url} did not answer within the LLM option timeout."
            raise TransientError(problem, maybe_billed=True) from None
        except (NotConnected, OSError, ValueError, http.client.HTTPException) as error:
            message = f"No reply from {self.url}: {self._redact(str(error)).rstrip('.')}."
            if isinstance(error, NotConnected):
                raise unusable(self.name, TransientError(message)) from None
            raise TransientError(message, maybe_billed=True) from None

    def _refusal(self, response: Response) -> Exception:
        body, headers = _content(response), {name.lower(): value for name, value in response.headers.items()}
        return self._failure(response.status, body.get("error", body) if isinstance(body, dict) else body, headers)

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


def _content(response: Response) -> Any:
    """Its JSON, or else its text."""
    text = response.body.decode("utf-8-sig", errors="replace")
    try:
        return json.loads(text)
    except ValueError:
        return text.strip()


def _openai_headers(llm: str) -> dict[str, str]:
    named = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
    lines = [f"{header}:{os.environ[variable]}" for header, variable in named.items() if os.environ.get(variable)]
    lines += [line for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines() if ":" in line]
    headers = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    if not all(re.fullmatch(r"[\w-]+:[ -~]*", f"{name}:{value}", re.ASCII) for name, value in headers.items()):
        variables = ", ".join([*named.values(), "OPENAI_CUSTOM_HEADERS"])
        raise unusable(llm, InputError(f"One of {variables} holds a character that no HTTP header may have."))
    return headers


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
