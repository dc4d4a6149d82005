"""What all the runs of a session share, and the path of every call: memory, store, fallbacks, and then the LLM."""

import functools
import json
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from llmabm.errors import InputError, LLMWarning, UsageError, unusable
from llmabm.global_random import GlobalRandom, set_aside
from llmabm.llm import stale_replies
from llmabm.llm.budget import Ledger
from llmabm.llm.dispatch import Dispatcher
from llmabm.llm.encoding import call_keys
from llmabm.llm.fallbacks import Fallback
from llmabm.llm.on_miss import Ask
from llmabm.llm.protocol import Backend, Reply, Request, ScoreRequest, Scores
from llmabm.llm.records import mixed_upstreams
from llmabm.llm.source import USABLE, Call, Source, Wanted
from llmabm.llm.spec import options_class
from llmabm.llm.store import CallStore, LogEntry, Stored
from llmabm.user_code.fingerprints import is_the_librarys

_REMEMBERED_SCORES = 100_000


class Shared:
    """It holds nothing that is one run's own. A store that ``is_on_disk`` outlasts the code that filled it."""

    def __init__(
        self, store: CallStore, ledger: Ledger, fallbacks: list[Fallback], on_miss: Ask, *, is_on_disk: bool
    ) -> None:
        self.store, self.ledger, self.fallbacks, self.on_miss = store, ledger, fallbacks, on_miss
        self.on_progress: Callable[[], None] = lambda: None
        """Called before requests go to an LLM, and after each batch of replies is stored. It may raise to stop."""
        self.on_warning: Callable[[str, str], None] = lambda _, message: warnings.warn(message, LLMWarning, 3)
        self._sources: dict[str, Source] = {}
        self._dispatchers: dict[Source, Dispatcher] = {}
        self._warned: set[str] = set()
        self._log_is_stale = False
        self._loaded: dict[tuple[str, str], tuple[int, Any]] = {}
        self._is_on_disk = is_on_disk
        self._checked: dict[str, tuple[Backend, str]] = {}

    def close(self) -> None:
        for backend, code in self._checked.values():
            stale_replies.note_use(backend, code)
        self.store.close(seal=True)
        for fallback in self.fallbacks:
            fallback.close()

    def source(self, llm: str | Backend, options_for: Callable[[str], Mapping[str, Any]]) -> Source:
        """Equal names share one source. A spec that is new here gets the LLM options that ``options_for`` gives it."""
        if isinstance(llm, str):
            if llm in self._sources:
                return self._sources[llm]
            spec, llm = llm, self.on_miss.from_spec(llm, options_for(llm))
            if not options_class(spec):  # A replay finds it by this text, and will not run its code for its name.
                llm.name = spec
        elif not isinstance(llm, Backend):
            raise InputError(f"llm must be a spec such as 'hf:NAME' or an llmabm.llm.Backend, not {llm!r}.")
        return self._source_of(llm)

    def _source_of(self, llm: Backend) -> Source:
        name = str(llm)
        if name not in self._sources:
            self._sources[name] = Source(name, self.on_miss.stand_in(llm), _settings(llm))
        source = self._sources[name]
        if llm is not source.backend and type(llm).identity is Backend.identity and _settings(llm) != source.settings:
            raise InputError(f"Two back ends with different settings are both named {name!r}. Set their `name`.")
        return source

    def answer(self, questions: Sequence[Call], run: int, pause: Callable[[Wanted], None] | None) -> None:
        """Equal requests are asked once. ``run`` and ``pause`` are those of the ``RunContext``."""
        groups: dict[tuple[Source, type], dict[Request, list[Call]]] = defaultdict(dict)
        for call in questions:
            if found := call.source.remembered.get(call.request):
                call.row, call.reply = found
            else:
                groups[call.source, type(call.request)].setdefault(call.request, []).append(call)
        for (source, _), asked in groups.items():
            for request, found in self._find(source, list(asked.values()), run, pause).items():
                self._inspect(source, found[1])
                if isinstance(request, ScoreRequest):
                    if len(source.remembered) >= _REMEMBERED_SCORES:
                        source.remembered.clear()
                    source.remembered[request] = found
                for call in asked[request]:
                    call.row, call.reply = found

    def supply(self, source: Source, missing: Mapping[str, Call]) -> None:
        """Get a reply into the store for each of these calls, which are of one kind and are given by their keys."""
        with set_aside():
            self.on_miss.supply(source, missing, functools.partial(self._send, source))

    def dispatcher(self, source: Source) -> Dispatcher:
        if source not in self._dispatchers:
            if self._is_on_disk:
                stale_replies.refuse_outdated_scores(self.store)
            self._dispatchers[source] = Dispatcher(source, self.ledger)
        return self._dispatchers[source]

    def add_to_log(self, entries: Iterable[LogEntry]) -> None:
        if self._log_is_stale and (entries := list(entries)):
            self.clear_log()
        self.store.add_to_log(entries)

    def clear_log(self) -> None:
        self.store.clear_log()
        self._log_is_stale = False

    def load(self, path: str, reading: str, read: Callable[[Path], Any], again: bool) -> Any:
        if again or (path, reading) not in self._loaded:
            try:
                with GlobalRandom("reader").in_use():  # Only some runs call it, so it draws from none of theirs.
                    record = self.on_miss.read_file(self.store, path, reading, read)
            except InputError as error:
                raise unusable(error._unusable or reading, error) from error.__cause__
            if (path, reading) not in self._loaded:
                self.store.add_input(path, reading, record)
                self._loaded[path, reading] = hash(record.data), json.loads(record.data)
            elif self._loaded[path, reading][0] != hash(record.data):
                raise UsageError(
                    f"One reader gave two different results for {path}, and a folder can keep only one. Pass it all "
                    "that it depends on as arguments, as in self.load(path, reader, self.params.column)."
                )
        return self._loaded[path, reading][1]

    def forget_unused_inputs(self) -> None:
        """Call it once this session has made every run of its store."""
        self.store.keep_inputs(self._loaded)

    def check_code(self, backend: Backend, *earlier: CallStore) -> None:
        """Make sure that a user's own back end still gives the replies on record, here and in ``earlier`` stores.

        Raises:
            InputError: It has been edited, and gives others.
        """
        if not is_the_librarys(type(backend)) and (name := str(backend)) not in self._checked:
            if self.store.code().get(name) != (code := stale_replies.backend_fingerprint(backend)):
                for store in *earlier, self.store:
                    stale_replies.check_replies(backend, code, store, self.ledger)
                self.store.set_code({name: code})
            self._checked[name] = backend, code

    def restart(
        self, llms: Iterable[Backend], *, ask_again: bool, failed_runs: Iterable[int] = (), keep_log: bool = False
    ) -> None:
        """Begin another attempt at the same runs, once ``llms`` prove to be the models on record.

        With ``ask_again``, the unusable replies that ended the last attempt no longer answer their requests, and nor
        do those that ended ``failed_runs``. The old log stays until the new attempt has an entry, or with
        ``keep_log`` for good.
        """
        for llm in llms:
            if str(llm) in self.store.backends():
                self._identify(self._source_of(llm))
        failed, unread = set(failed_runs), defaultdict(list)
        for run, *_, outcome, row in self.store.log() if ask_again or failed else ():
            for scope, applies in (None, ask_again), (run, run in failed):
                if applies and outcome in ("invalid", "missing"):
                    unread[scope].append(row)
                elif outcome in USABLE:
                    unread.pop(scope, None)
        self.store.retire(set().union(*unread.values()))
        self._log_is_stale = not keep_log

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self.on_warning(topic, message)

    def _find(
        self, source: Source, equal_calls: Sequence[list[Call]], run: int, pause: Callable[[Wanted], None] | None
    ) -> dict[Request, Stored]:
        """A reply for each lot of equal calls. Scores are absent where the back end is known to give none."""
        if (identity := source.identity) is None:
            with set_aside():
                identity = self._identify(source)
        key_of = call_keys(identity)
        wanted = {key_of(calls[0].request): calls[0] for calls in equal_calls}
        found = self.store.get(wanted)
        for key, (_, reply) in found.items():
            if isinstance(reply, Scores) and reply.logprobs:
                source.learn_mode(reply)
            elif source.backend._may_pass_its_bounds:  # So that caps hold on resuming.
                source.learn_excess(source.backend.token_bound(wanted[key].request), reply, with_prompt=False)
        lacking = [key for key in wanted if key not in found]
        missing = {key: wanted[key] for key in lacking}
        for fallback in self.fallbacks:
            if missing and (recalled := fallback.recall(source, missing)):
                self.store.put([(key, missing.pop(key).request, reply) for key, (_, reply) in recalled.items()])
        if missing and source.can_answer((first := next(iter(missing.values()))).request):
            with set_aside():
                self.on_miss.prepare_to_ask(first, run)
                self.dispatcher(source)  # A store that nothing may be added to is refused before the run waits.
                if pause:
                    pause(Wanted(source, missing, sum(map(len, equal_calls))))
                else:
                    self.supply(source, missing)
        found |= self.store.get(lacking) if lacking else {}
        return {wanted[key].request: stored for key, stored in found.items()}

    def _send(self, source: Source, calls: Mapping[str, Call]) -> None:
        keys = {call.request: key for key, call in calls.items()}

        def keep(replies: Mapping[Request, Reply]) -> None:
            self._check_same_llm(source, replies.values())
            entries = [(keys[request], request, reply) for request, reply in replies.items()]
            if source.is_sampled and isinstance(entries[0][1], ScoreRequest):
                self.store.mark_sampled(source.name)
            for fallback in self.fallbacks:
                entries = fallback.share(source, entries)
            self.store.put(entries)
            self.on_progress()

        self.on_progress()
        self.dispatcher(source).send(list(keys), keep)

    def _check_same_llm(self, source: Source, replies: Iterable[Reply]) -> None:
        """Conditions run one after another, so an LLM that a server swaps part-way would pass for their effect."""
        named_in = source.backend._llm_named_in
        for name in filter(None, (named_in(reply.fingerprint) for reply in replies)):
            if source.served_as is None:
                stored = (reply.fingerprint for reply, _ in self.store.used_replies(source.name))
                source.served_as = set(map(named_in, {*source.fingerprints, *stored})) - {""}
            if source.served_as and name not in source.served_as:
                problem = (
                    f"The server of {source.name} now answers as {name}, and earlier replies came from "
                    f"{min(source.served_as)}. They cannot be mixed. Name one version exactly, in a new folder."
                )
                raise unusable(source.name, InputError(problem))
            source.served_as.add(name)

    def _identify(self, source: Source) -> dict[str, Any]:
        """Put the back end on record, or prove it to be the one that is."""
        name = source.name
        if earlier := self.store.backends().get(name):
            source.backend = source.backend._as_recorded(earlier.identity)
        identity = source.backend._identity_to_record(name)
        if self._is_on_disk and (not earlier or earlier.identity == identity):
            self.check_code(source.backend)
        before, scores = self.store.add_backend(name, identity, source.backend.scores)
        if before != identity:
            changes = "; ".join(f"{key} was {before.get(key)}" for key in identity if before.get(key) != identity[key])
            problem = f"{name} is not the LLM that gave the stored replies ({changes})."
            raise unusable(name, InputError(f"{problem} Use that LLM, or another folder."))
        source.identity = identity
        if not scores:
            source.gives_scores = False
        return identity

    def _inspect(self, source: Source, reply: Reply) -> None:
        for note in reply.notes:
            self.warn_once(note, note)
        if reply.upstream:
            source.upstreams.add(reply.upstream)
            if len(source.upstreams) > 1:
                self.warn_once(f"upstream {source.name}", mixed_upstreams(source.name, sorted(source.upstreams)))
        if reply.fingerprint:
            source.fingerprints.add(reply.fingerprint)
            if len(source.fingerprints) > 1:
                seen = ", ".join(sorted(source.fingerprints))
                self.warn_once(f"drift {source.name}", f"The fingerprint of {source.name} changed: {seen}.")


def _settings(backend: Backend) -> dict[str, Any]:
    return {name: value for name, value in vars(backend).items() if isinstance(value, str | float | int)}
