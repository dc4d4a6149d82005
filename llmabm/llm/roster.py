"""The LLMs that a run names, and which options and which key each one gets."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from llmabm.errors import InputError
from llmabm.llm.calibrated.backend import uncalibrated
from llmabm.llm.keys import find_key
from llmabm.llm.protocol import Backend
from llmabm.llm.server import providers
from llmabm.llm.server.backend import ServerLLM
from llmabm.llm.server.options import IN_IDENTITY
from llmabm.llm.spec import from_spec, options_class
from llmabm.parameters import leaves

_CHANGE_REPLIES = {"mode", *IN_IDENTITY, "dtype", "prune", "revision"}
_PRICES = {"price_in", "price_out"}


@dataclass(frozen=True)
class Roster:
    """``main`` holds the values of the setting ``llm``, and ``named`` each other back end by the text that names it.

    The run's ``options`` reach every model of a kind that has them. An embedder, and a spec that only the model's code
    names, get none that would change a reply.
    """

    main: list[Backend] = field(default_factory=list)
    named: dict[str, Backend] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    key_url: str | None = None
    """The one server that the run's ``key_variable`` is for: empty if there is none, and None if there is no run."""

    @classmethod
    def of(
        cls, llms: Iterable[Any], parameters: Mapping[str, Any], options: Mapping[str, Any], table: Any = None
    ) -> Self:
        """``parameters`` may name more LLMs, and ``table`` is a config's ``llms``."""
        if not isinstance(table := table or {}, Mapping):
            raise InputError("llms must be a table of names, each under a line such as [llms.small].")
        llms = [llm if isinstance(llm, Backend) else str(llm) for llm in llms]
        entries = {name: _entry(name, each) for name, each in table.items()}
        mentioned = [each for each in leaves(dict(parameters)) if _option_names(each)]
        specs = [*llms, *(spec for spec, _ in entries.values()), *mentioned]
        taken = {name for spec in specs for name in _option_names(spec)}

        def as_main(llm: str | Backend) -> Backend:
            llm, own = entries.get(llm, (llm, {})) if isinstance(llm, str) else (llm, {})
            # An option that no model takes is passed on all the same, to be refused by name.
            shared = {name: options[name] for name in options if name in _option_names(llm) or name not in taken}
            return llm if isinstance(llm, Backend) else from_spec(llm, shared | own)

        def sharing_the_key(texts: Iterable[Any]) -> list[Any]:
            found = (entries.get(text, (text, {})) if isinstance(text, str) else (text, {}) for text in texts)
            return [spec for spec, own in found if "key_variable" not in own]

        embedders = list(leaves([value for name, value in parameters.items() if "embed" in name or name == "checker"]))
        others = [*entries, *mentioned]
        candidates = llms, [each for each in others if each not in embedders], others
        key_url = next(filter(None, (url_for_the_key(sharing_the_key(each), options) for each in candidates)), "")
        roster = cls(list(map(as_main, llms)), {}, options, key_url)
        for name, (llm, own) in entries.items():
            if name in llms:
                llm = roster.main[llms.index(name)]
            elif isinstance(llm, str):
                llm = from_spec(llm, roster.options_for(llm, for_replies=name not in embedders) | own)
            roster.named[name] = llm
        for spec in mentioned:
            with contextlib.suppress(InputError):  # It may be no LLM at all. If it is one, using it names the fault.
                roster.named[spec] = from_spec(spec, roster.options_for(spec, for_replies=spec not in embedders))
        for backend in *roster.main, *roster.named.values():
            if kind := find_key(str(backend)):
                raise InputError(f"The name of a {type(backend).__name__} holds {kind}. Names are recorded: remove it.")
        _tell_apart([*roster.main, *(each for text, each in roster.named.items() if text not in embedders)])
        return roster

    def options_for(self, spec: str, *, for_replies: bool = False) -> dict[str, Any]:
        """A revision or a name is one model's, and a key one host's. So is a price, where the other has its own."""
        names = self.options.keys() & _option_names(spec) - ({"revision"} if for_replies else _CHANGE_REPLIES)
        names -= {"answers_as"}
        if "key_variable" in names and self.key_url is not None:
            names -= set() if providers.same_host(from_spec(spec).identity()["url"], self.key_url) else {"key_variable"}
        if names & _PRICES and (urls := [each.url for each in _servers(self.main)]):
            other = from_spec(spec)
            is_apart = not any(providers.same_host(other.identity()["url"], url) for url in urls)
            names -= _PRICES if is_apart and other.price(1, 1) is not None else set()
        return {name: self.options[name] for name in names}

    def renamed(self) -> dict[str, str]:
        """What a replay needs: each text that is not the name of the back end that it stands for."""
        return {text: str(backend) for text, backend in self.named.items() if text != str(backend)}


def url_for_the_key(llms: Iterable[Any], options: Mapping[str, Any]) -> str:
    """The URL, if any, of the server among ``llms`` that is to get the key in ``key_variable``."""
    urls: list[str] = []
    for llm in llms if options.get("key_variable") else ():
        if "key_variable" in _option_names(llm):
            with contextlib.suppress(InputError):  # A wrong spec is refused where it is used.
                urls.append(from_spec(llm).identity()["url"])
    if other := next((url for url in urls if not providers.same_host(url, urls[0])), None):
        raise InputError(
            f"The LLM option key_variable would send one key to both {urls[0]} and {other}. Name each server under "
            "[llms.NAME] in a config file, with its own lines spec and key_variable."
        )
    return urls[0] if urls else ""


def _tell_apart(backends: list[Backend]) -> None:
    """So that a server with one model loaded cannot answer for two, and have it compared with itself."""
    servers = _servers(backends)
    for backend in servers:
        rivals = [each for each in servers if each.url == backend.url and each.model != backend.model]
        backend._rivals = tuple(each.model for each in rivals)
        if (name := backend.options.answers_as) and any(each.options.answers_as == name for each in rivals):
            raise InputError(
                f"The LLM option answers_as would let {name} answer for two LLMs. Name each under [llms.NAME] in a "
                "config file, with its own lines spec and answers_as."
            )


def _servers(backends: list[Backend]) -> list[ServerLLM]:
    return [each for each in map(uncalibrated, backends) if isinstance(each, ServerLLM)]


def _option_names(llm: Any) -> set[str]:
    """Empty unless it is the spec of one of the library's back ends."""
    kind = options_class(llm) if isinstance(llm, str) else None
    return set(kind.model_fields) if kind else set()


def _entry(name: str, entry: Any) -> tuple[str | Backend, dict[str, Any]]:
    if ":" in name:
        raise InputError('A name under llms cannot hold a colon. Write [llms.NAME], and below it spec = "SPEC".')
    if isinstance(entry, str | Backend):
        return entry, {}
    if not isinstance(entry, Mapping) or not isinstance(entry.get("spec"), str):
        raise InputError(f'llms.{name} needs a line such as spec = "anthropic:MODEL". Its other lines are LLM options.')
    return entry["spec"], {option: value for option, value in entry.items() if option != "spec"}
