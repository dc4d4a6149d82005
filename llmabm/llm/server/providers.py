"""What is known of each provider's version of OpenAI's chat API. The rows are in ``providers.toml``."""

import functools
import importlib.metadata
import importlib.resources
import os
import re
import tomllib
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from llmabm.errors import InputError, unknown
from llmabm.llm.keys import find_key

ENTRY_POINTS = "llmabm.providers"
KEY_ADVICE = "Put the key in an environment variable, and give that variable's name as the LLM option key_variable."
_PORTS = {"http": 80, "https": 443}
# These hold whoever passes the request on. Their sources are those of the rows gemini and anthropic.
_IGNORES_TEMPERATURE = re.compile(r"gemini-(3\.5-flash-lite|3\.[6-9]|3\.\d\d|[4-9]|\d\d(?!\d)|flash(-lite)?-latest)")
_DEEPSEEKS_OWN = re.compile(r"deepseek-(v[4-9]|flash|reasoner)")  # Other hosts write deepseek-ai/DeepSeek-V4.
_CAPPED_AT_ONE = re.compile(r"\bclaude-(opus|sonnet|haiku|\d)")


@dataclass(frozen=True, kw_only=True)
class Provider:
    """How one provider differs from OpenAI's chat API. A package adds its own under the entry point llmabm.providers.

    Attributes:
        name: The prefix of its specs.
        url: Its base URL, if it has a usual one.
        url_variable: An environment variable that names another.
        path: Added to an address that does not end in it or in /v1.
        key_variable: The environment variable that holds its key.
        address: A regular expression that finds it in a URL. Such an address needs a key.
        owner: What it gives as ``owned_by`` in its list of models.
        prices: Its id in genai-prices.
        limit_name: The field that limits a reply's tokens.
        least_limit: The lowest limit that it takes.
        logprobs: Whether it gives log-probabilities.
        prefill: The fields that make it continue a begun reply, or None if it cannot.
        always: Fields for every request.
        ignored: Which of seed, stop and response_format it takes and does not obey. They are not sent.
        omits_defaults: Whether temperature and top_p are left out where they are 1.
        most_temperature: Where it caps the temperature in silence. A higher one is refused.
        neutral_sampling: Fields that switch off its own sampling defaults.
        sampling_warning: A caution for runs that use its text.
        thinking_off: Fields that switch reasoning off.
        thinking_on: Fields that switch it on.
        waits_for_thinking: Whether ``thinking_off`` is sent only once the LLM has been seen to reason.
        after_silence: Fields for asking again, where it gives no log-probabilities for a reply that ends at once.
        loaded_models: A page that gives each LLM's context, where it cuts long prompts in silence.
        answers_any_name: Whether it may repeat whatever name it is asked for, while its one LLM answers.
        has_deployments: Whether a request names a deployment, and the reply the LLM behind it.
        sources: The documents that these facts come from.
    """

    name: str
    url: str = ""
    url_variable: str = ""
    path: str = "/v1"
    key_variable: str = ""
    address: str = ""
    owner: str = ""
    prices: str = ""
    limit_name: str = "max_tokens"
    least_limit: int = 1
    logprobs: bool = True
    prefill: dict[str, Any] | None = None
    always: dict[str, Any] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)
    omits_defaults: bool = False
    most_temperature: float | None = None
    neutral_sampling: dict[str, Any] = field(default_factory=dict)
    sampling_warning: str = ""
    thinking_off: dict[str, Any] = field(default_factory=dict)
    thinking_on: dict[str, Any] = field(default_factory=dict)
    waits_for_thinking: bool = False
    after_silence: dict[str, Any] = field(default_factory=dict)
    loaded_models: str = ""
    sources: list[str] = field(default_factory=list)
    answers_any_name: bool = False
    has_deployments: bool = False


@functools.cache
def built_in() -> dict[str, Provider]:
    rows = tomllib.loads((importlib.resources.files(__package__) / "providers.toml").read_text("utf-8"))
    return {name: Provider(name=name, **row) for name, row in rows.items()}


@functools.cache
def registered() -> dict[str, Any]:
    """By prefix, what other packages offer: a ``Provider``, or a callable that makes a back end."""
    offered = {}
    for entry in importlib.metadata.entry_points(group=ENTRY_POINTS):
        try:
            offered[entry.name] = entry.load()
        except Exception as error:
            raise InputError(f"Cannot load the provider {entry.name} from {entry.value}: {error}.") from error
    return offered


def providers() -> dict[str, Provider]:
    added = {name: row for name, row in registered().items() if isinstance(row, Provider) and name not in built_in()}
    return built_in() | added


def named(name: str) -> Provider:
    if not (row := built_in().get(name) or providers().get(name)):
        raise unknown("provider", name, providers())
    return row


def at_address(url: str) -> Provider | None:
    rows = providers().values()
    return next((row for row in rows if row.address and re.match(rf"https?:{row.address}", url, re.IGNORECASE)), None)


def of_models(listed: list[dict[str, Any]], model: str) -> Provider:
    """By a server's list of models. Ollama gives as a model's owner the namespace in its name, whatever that is."""
    pairs = [(str(each.get("id")), str(each.get("owned_by"))) for each in listed]
    is_ollamas = [owner == "library" or re.search(rf"(^|/){re.escape(owner)}/[^/]+:", name) for name, owner in pairs]
    if listed and all(is_ollamas):
        return built_in()["ollama"]
    owners = [owner for name, owner in pairs if name == model] or [owner for _, owner in pairs]
    return next((row for row in providers().values() if row.owner and row.owner in owners), built_in()["other"])


def default_url() -> str:
    openai = built_in()["openai"]
    return os.environ.get(openai.url_variable) or openai.url


def url_of(provider: Provider, given: str | None) -> str:
    """Variables such as OLLAMA_HOST may hold no more than a host."""
    url = (given or os.environ.get(provider.url_variable) or provider.url).strip().rstrip("/")
    if not url:
        where = f"Put its address in {provider.url_variable}, or write" if provider.url_variable else "Write"
        raise InputError(f"{provider.name} has no fixed address. {where} {provider.name}:MODEL@BASE_URL.")
    if "://" not in url and not given:
        usual = urlsplit(provider.url or "https://")
        port = f":{usual.port}" if usual.port and not re.search(r":\d+(/|$)|/", url) else ""
        url = f"{usual.scheme}://{url}{port}"
    url = checked_url(url)
    return url if url.endswith(("/v1", provider.path)) else url + provider.path


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or any(character.isspace() for character in url):
        raise InputError("A server's URL must look like http://localhost:8000/v1.")
    if parts.username or parts.password or parts.query or parts.fragment or find_key(url):
        raise InputError(f"A server's URL is recorded, so it may hold no user, key or query. {KEY_ADVICE}")
    return url.rstrip("/")


def same_host(url: str, other: str) -> bool:
    """
    >>> same_host("https://A.test/v1", "https://a.test:443/v2"), same_host("http://a.test:1", "http://a.test:2")
    (True, False)
    """
    try:
        both = urlsplit(url), urlsplit(other)
        return len({(each.scheme, each.hostname, each.port or _PORTS.get(each.scheme)) for each in both}) == 1
    except ValueError:
        return False


def is_home(provider: Provider, url: str) -> bool:
    """Whether this is the provider's own address, or the one that the user's environment gives for it.

    >>> [is_home(named("openai"), f"{start}.openai.com/v1") for start in ("https://eu.api", "http://api")]
    [True, False]
    """
    parts = urlsplit(url)
    if at_address(url) is provider and parts.scheme == "https" and parts.port in (None, 443):
        return True
    return same_host(url, provider.url) or same_host(url, os.environ.get(provider.url_variable, "").strip())


def ignores_temperature(model: str) -> bool:
    """
    >>> [ignores_temperature(f"google/gemini-{name}") for name in ("2.5-pro", "3.5-flash", "3.6-flash", "4-pro")]
    [False, False, True, True]
    """
    return bool(_IGNORES_TEMPERATURE.search(model.lower()))


def ignores_temperature_while_thinking(provider: Provider | None, model: str, upstream: str = "") -> bool:
    """DeepSeek's own service does, directly or through a gateway. Its open weights, served elsewhere, do not."""
    name = provider.name if provider else ""
    return "deepseek" in (name, upstream.lower()) or (name == "other" and bool(_DEEPSEEKS_OWN.match(model)))


def most_temperature(provider: Provider | None, model: str) -> float | None:
    """A server of one's own may call any model Claude."""
    if provider and (provider.most_temperature is not None or provider.owner):
        return provider.most_temperature
    return 1 if _CAPPED_AT_ONE.search(model.lower()) else None
