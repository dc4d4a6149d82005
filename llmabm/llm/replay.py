"""Sessions that answer from an earlier store: with nothing else to go on, or with the real LLMs behind it."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from llmabm.errors import InputError, NotRecorded
from llmabm.llm.calibrated.backend import uncalibrated
from llmabm.llm.fallbacks import EarlierStore, SharedCache
from llmabm.llm.inputs import read_as_recorded
from llmabm.llm.on_miss import Ask
from llmabm.llm.protocol import Backend, prompt_text
from llmabm.llm.roster import Roster, url_for_the_key
from llmabm.llm.server.backend import ServerLLM
from llmabm.llm.server.options import IN_IDENTITY, ServerOptions
from llmabm.llm.session import Session
from llmabm.llm.source import Call
from llmabm.llm.spec import from_spec, options_class
from llmabm.llm.store import CallStore, InputRecord


def replay_session(record: Path, path: Path | None = None, name: str | None = None) -> Session:
    """It copies the replies that it uses from ``record`` to ``path``, and never loads or contacts a model."""
    earlier = EarlierStore(record, name)
    session = Session(path, fallbacks=[earlier], on_miss=Refuse(earlier))
    session.store.set_scorer_version(earlier.store.scorer_version())
    session.store.set_code(earlier.store.code())
    return session


def ask_llms_on_miss(replay: Session, llms: Iterable[Backend]) -> None:
    """From now on, what the record lacks is put to the real LLMs."""
    assert isinstance(replay.shared.on_miss, Refuse)
    replay.shared.on_miss = AskAsRecorded(replay.shared.on_miss.earlier, llms)
    replay.shared.fallbacks.append(SharedCache())


class RecordedBackend(Backend):
    """The name and identity of a back end, with no model behind them."""

    def __init__(self, name: str, record: CallStore) -> None:
        self.name = name
        self._identity, self.scores = record.backends().get(name, (dict[str, Any](), True))

    def identity(self) -> dict[str, Any]:
        return self._identity


class Refuse(Ask):
    """Back ends and files are those on record, and a reply that is not there is an error."""

    def __init__(self, earlier: EarlierStore) -> None:
        self.earlier = earlier
        self.stood_in_for: list[Backend] = []

    def from_spec(self, spec: str, options: Mapping[str, Any]) -> Backend:
        """A folder never decides which code runs."""
        if spec in self.earlier.store.backends() or not options_class(spec):
            return RecordedBackend(spec, self.earlier.store)
        return super().from_spec(spec, options)

    def stand_in(self, backend: Backend) -> Backend:
        self.stood_in_for.append(backend)
        return RecordedBackend(str(backend), self.earlier.store)

    def prepare_to_ask(self, call: Call, run: int) -> None:
        ending = prompt_text(call.request).strip()[-80:]
        raise NotRecorded(
            f"{self.earlier.name} has no reply for run {run}, step {call.step}, agent {call.agent} "
            f"({call.purpose}), whose prompt ends {ending!r}. The recorded run stopped before this call, "
            "or the model's code or parameters have changed."
        )

    def read_file(self, store: CallStore, path: str, reading: str, read: Callable[[Path], Any]) -> InputRecord:
        if found := read_as_recorded(self.earlier.store, path, reading, read):
            return found
        raise NotRecorded(
            f"{self.earlier.name} does not hold what the model reads from {path}. If its reader has been edited, "
            "the file itself is needed, as it was."
        )


class AskAsRecorded(Refuse):
    """What the record lacks is put to the model that made it: one of ``llms``, or else ``backend_from_record``."""

    def __init__(
        self, earlier: EarlierStore, llms: Iterable[Backend], options: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(earlier)
        self._llms, self._options = {str(llm): llm for llm in llms}, options

    def stand_in(self, backend: Backend) -> Backend:
        return super().stand_in(backend) if str(backend) in self.earlier.store.backends() else backend

    def prepare_to_ask(self, call: Call, run: int) -> None:
        if isinstance(call.source.backend, RecordedBackend):
            call.source.backend = self.real(call.source.name)

    def found(self, name: str) -> Backend:
        if name in self._llms:
            return self._llms[name]
        url_for_the_key((spec_and_options(each, {})[0] for each in self.earlier.store.backends()), self._options or {})
        named = map(uncalibrated, self._llms.values())
        keyed = (llm.url for llm in named if isinstance(llm, ServerLLM) and llm.options.key_variable)
        identity = RecordedBackend(name, self.earlier.store).identity()
        return backend_from_record(name, identity, self._options, key_url=next(keyed, None))

    def real(self, name: str) -> Backend:
        identity = RecordedBackend(name, self.earlier.store).identity()
        real = self.found(name)._as_recorded(identity)
        if identity and real._identity_to_record(name) != identity:
            raise InputError(f"{name} is not the LLM that the run was made with, which was {identity}.")
        return real


def spec_and_options(name: str, identity: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """What a back end was made from, as far as its name and identity say.

    >>> spec_and_options("hf:org/model (dtype=int8, mode=sampled)", {})
    ('hf:org/model', {'dtype': 'int8', 'mode': 'sampled'})
    """
    spec, label = match.groups() if (match := re.fullmatch(r"(.+?) \((\w+=.*)\)", name)) else (name, "")
    if options_class(spec) is not ServerOptions:
        return spec, dict(re.findall(r"(\w+)=([^,]+)", label))
    options = {name: identity[name] for name in IN_IDENTITY if name in identity}
    return spec, options | ({"mode": "sampled"} if label.startswith("mode=sampled") else {})


def backend_from_record(
    name: str, identity: Mapping[str, Any], options: Mapping[str, Any] | None, key_url: str | None = None
) -> Backend:
    """A folder may come from anyone, so it chooses no code, and sends no key to a place of its own choosing.

    A local model is found by its name. With ``options``, even none, so is a server at its provider's usual address,
    and one on this machine, which gets no key. Any ``key_url`` is the one server that their ``key_variable`` is for.
    """
    spec, own = spec_and_options(name, identity)
    if (kind := options_class(spec)) and (kind is not ServerOptions or options is not None):
        backend = from_spec(spec, Roster(options=options or {}, key_url=key_url).options_for(spec) | own)
        if not isinstance(server := uncalibrated(backend), ServerLLM) or server._is_at_its_usual_address():
            return backend
        if server is backend and urlsplit(server.url).hostname in ("localhost", "127.0.0.1", "::1"):
            return server._without_a_key()
    what = "server" if kind else "own back end"
    raise InputError(f"A new question needs {name}. A folder's {what} is not contacted unless you name it as --llm.")
