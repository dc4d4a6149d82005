"""One HTTP exchange through the official SDK, with its failures sorted into those worth a retry and the rest."""

import email.utils
import json
import os
import re
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from llmabm.errors import BackendError, InputError, TransientError, unusable

_QUOTA = re.compile(r"insufficient.(quota|credit|balance)|exceeded your current quota|billing.hard.limit", re.I)
_CONTEXT = re.compile(r"context.(length|size|window)|prompt is too long", re.I)
_NO_MODEL = re.compile(r"model.not.found|invalid.model|unknown model|model\b.*\b(not found|does not exist)", re.I)


class Refused(BackendError):
    """The server will not take this request as it is. ``detail`` is its own explanation."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class Connection:
    def __init__(self, name: str, url: str, key_variable: str, timeout: float) -> None:
        import openai  # It takes a second to import, and local runs never need it.

        self._name, self.url, self._key_variable = name, url, key_variable
        self._key = os.environ.get(key_variable, "").strip()
        if not self._key and urlsplit(url).hostname == "api.openai.com":
            raise unusable(name, InputError(f"{url} needs a key. Put it in the environment variable {key_variable}."))
        if not re.fullmatch(r"[!-~]*", self._key):
            raise unusable(name, InputError(f"{key_variable} holds a space or a character that no key has."))
        self._sdk = openai
        self._client = openai.OpenAI(base_url=url, api_key=self._key or "none", timeout=timeout, max_retries=0)

    def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        try:
            reply = self._client.post(path, body=body, cast_to=object)
        except self._sdk.APIStatusError as error:
            raise self._failure(error.status_code, error.body, error.response.headers) from None
        except (self._sdk.APIError, ValueError) as error:
            raise self._lost(error) from None
        if not isinstance(reply, dict):
            raise TransientError(f"{self.url} sent something other than a JSON object.", maybe_billed=True)
        if problem := reply.get("error"):  # Some gateways send their errors with status 200.
            code = problem.get("code") if isinstance(problem, dict) else None
            raise self._failure(code if isinstance(code, int) else 502, problem, {})
        # Half of a character, as a cut-off reply can end in, could be neither sent on nor saved.
        cleaned: dict[str, Any] = json.loads(
            self._redact(json.dumps(reply, ensure_ascii=False)).encode(errors="replace")
        )
        return cleaned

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
        except ValueError:
            return []
        entries = page.get(key) if isinstance(page, dict) else None
        return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []

    def _lost(self, error: Exception) -> TransientError:
        if isinstance(error, self._sdk.APITimeoutError):
            return TransientError(f"{self.url} did not answer within the LLM option timeout.", maybe_billed=True)
        cause = error.__cause__ or error
        message = f"No reply from {self.url}: {self._redact(str(cause)).rstrip('.')}."
        if type(cause).__name__ == "ConnectError":
            return unusable(self._name, TransientError(message))
        return TransientError(message, maybe_billed=True)

    def _failure(self, status: int, body: object, headers: Mapping[str, str]) -> Exception:
        fields = body if isinstance(body, dict) else {}
        whole = self._redact(body if isinstance(body, str) else json.dumps(body))
        words = " ".join(self._redact(str(fields.get("message") or whole)).split())
        said = f"{self.url} answered {status}: {words[:300].rstrip('.')}."
        if status == 401:  # Its text is left out, since servers quote part of the key in it.
            problem = "refused the key in" if self._key else "needs a key in"
            said = f"{self.url} {problem} {self._key_variable} (401, authentication failed)."
            return unusable(self._name, BackendError(said))
        if status == 402 or _QUOTA.search(whole):
            return unusable(self._name, BackendError(f"The account's quota is spent. {said}"))
        if status in (408, 409, 425, 429) or status >= 500:
            return TransientError(said, _retry_after(headers))
        if status == 404 or _NO_MODEL.search(words):
            return unusable(self._name, InputError(f"Unknown model, or a wrong base URL (most end in /v1). {said}"))
        if _CONTEXT.search(whole):
            return InputError(f"A prompt is longer than the model's context. {said}")
        if status in (400, 403, 422):
            return Refused(said, f"{fields.get('param') or ''} {words}")
        return BackendError(said)

    def _redact(self, text: str) -> str:
        # Anything shorter is a placeholder such as "ollama", which may be a word in a reply.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in ("retry-after-ms", 0.001), ("retry-after", 1):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None
