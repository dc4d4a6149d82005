"""The LLMs that a run names, and which options and which key each one gets."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from llmabm.errors import InputError
from llmabm.llm.protocol import Backend
from llmabm.llm.server import providers
from llmabm.llm.server.backend import ServerLLM
from llmabm.llm.server.connection import OPENAI_KEY
from llmabm.llm.spec import from_spec, options_class

_CHANGE_REPLIES = {"mode", "server", "extra", "think", "reasoning_tokens", "dtype", "prune", "revision"}
_OF_ONE_HOST = {"key_variable", "price_in", "price_out"}


@dataclass(frozen=True)
class Roster:
    """``main`` holds the values of the setting ``llm``, and ``named`` each other back end by the text that names it.

    The run's ``options`` reach every model of a kind that has them. An embedder, and a spec that only the model's code
    names, get none that would change a reply.
    """

    main: list[Backend] = field(default_factory=list)
    named: dict[str, Backend] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    names_default_host: bool = False

    @classmethod
    def of(
        cls, llms: Iterable[Any], parameters: Mapping[str, Any], options: Mapping[str, Any], table: Any = None
    ) -> Self:
        """``parameters`` may name more LLMs, and ``table`` is a config's ``llms``."""
        if not isinstance(table := table or {}, Mapping):
            raise InputError("llms must be a table of names, each under a line such as [llms.small].")
        options = {name: value for name, value in options.items() if (name, value) != ("key_variable", OPENAI_KEY)}
        llms, entries = list(map(_spec_or_backend, llms)), {name: _entry(name, each) for name, each in table.items()}
        specs = [*llms, *(spec for spec, _ in entries.values()), *_mentioned(parameters.values())]
        taken = {name for spec in specs for name in _option_names(spec)}

        def as_main(llm: str | Backend) -> Backend:
            llm, own = entries.get(llm, (llm, {})) if isinstance(llm, str) else (llm, {})
            # An option that no model takes is passed on all the same, to be refused by name.
            shared = {name: options[name] for name in options if name in _option_names(llm) or name not in taken}
            return llm if isinstance(llm, Backend) else from_spec(llm, shared | own)

        roster = cls(list(map(as_main, llms)), {}, options)
        embedders = list(_leaves(value for name, value in parameters.items() if "embed" in name))
        for name, (llm, own) in entries.items():
            if name in llms:
                llm = roster.main[llms.index(name)]
            elif isinstance(llm, str):
                llm = from_spec(llm, roster.options_for(llm, for_replies=name not in embedders) | own)
            roster.named[name] = llm
        for spec in _mentioned(parameters.values()):
            with contextlib.suppress(InputError):  # It may be no LLM at all. If it is one, using it names the fault.
                roster.named[spec] = from_spec(spec, roster.options_for(spec, for_replies=spec not in embedders))
        return replace(roster, names_default_host=names_default_host([roster.main, roster.named]))

    def options_for(self, spec: str, *, for_replies: bool = False) -> dict[str, Any]:
        """A revision belongs to one model, and a key to one host. So does a price, where the other has its own."""
        names = self.options.keys() & _option_names(spec) - ({"revision"} if for_replies else _CHANGE_REPLIES)
        if names & _OF_ONE_HOST and (urls := [each.url for each in self.main if isinstance(each, ServerLLM)]):
            other = from_spec(spec)
            if not any(providers.same_host(other.identity()["url"], url) for url in urls):
                names -= {"key_variable"} if other.price(1, 1) is None else _OF_ONE_HOST
        return {name: self.options[name] for name in names}

    def renamed(self) -> dict[str, str]:
        """What a replay needs: each text that is not the name of the back end that it stands for."""
        return {text: str(backend) for text, backend in self.named.items() if text != str(backend)}

    def as_written(self) -> Self:
        """With none of the run's options for replies on the specs that parameters name."""
        return replace(self, named={text: each for text, each in self.named.items() if not options_class(text)})

    def check_temperature(self, temperature: float) -> None:
        """So that a sweep is refused before it has paid for its lower temperatures."""
        for backend in self.main:
            if isinstance(backend, ServerLLM) and not backend.scores:
                backend._check_temperature(temperature)


def _mentioned(values: Iterable[Any]) -> Iterator[str]:
    """The specs among some parameters' values, at any depth."""
    return (value for value in _leaves(values) if isinstance(value, str) and ":" in value and options_class(value))


def names_default_host(values: Iterable[Any]) -> bool:
    for value in _leaves(values):
        if isinstance(value, str) and value.lstrip().startswith("openai:"):
            with contextlib.suppress(InputError):
                value = from_spec(value)
        if isinstance(value, ServerLLM) and value._is_default_host:
            return True
    return False


def _leaves(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list | tuple | dict):
            yield from _leaves(value.values() if isinstance(value, dict) else value)
        else:
            yield value


def _spec_or_backend(llm: Any) -> Any:
    return llm if isinstance(llm, Backend) else str(llm)


def _option_names(llm: Any) -> set[str]:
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
