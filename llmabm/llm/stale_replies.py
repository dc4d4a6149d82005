"""Making sure that stored replies are those that a back end would give now.

A back end of the user's own can be edited and keep its name. So a store keeps a fingerprint of its code. If that has
changed, the stored questions are put to it again, and it must give the stored replies.
"""

import functools
import itertools
import logging
import math
from collections.abc import Iterator

from llmabm.errors import InputError, unusable
from llmabm.llm.budget import Ledger
from llmabm.llm.dispatch import Dispatcher
from llmabm.llm.encoding import KINDS, call_key
from llmabm.llm.keys import without_keys
from llmabm.llm.protocol import Backend, Reply, Request, ScoreRequest, Scores, Text, prompt_text
from llmabm.llm.source import Source
from llmabm.llm.store import SCORER_VERSION, CallStore
from llmabm.user_code.fingerprints import fingerprint

TOLERANCE = 0.01
"""By which a log-probability may differ, since a local model's depends a little on its batch."""
_OF_SPEED = {"name", "batch_size", "concurrency", "requests_per_minute", "tokens_per_minute", "retries"}
_AT_A_TIME = 256

_before_use: dict[str, str] = {}
"""A back end that counts or logs its calls changes as it is used. This leads from such a fingerprint to its first."""


class NotReproduced(InputError):
    """The code as it is now does not give what a folder holds."""


def backend_fingerprint(backend: Backend) -> str:
    """A fingerprint of its class and its attributes. Its key and its speed may change."""
    own = ((name, value) for name, value in vars(backend).items() if name not in _OF_SPEED)
    now = fingerprint(type(backend), *((name, without_keys(each) if type(each) is str else each) for name, each in own))
    return _before_use.get(now, now)


def note_use(backend: Backend, code: str) -> None:
    """Say that whatever has changed in the back end since it had this ``code`` came of its being asked."""
    _before_use.setdefault(backend_fingerprint(backend), code)


def check_replies(backend: Backend, code: str, store: CallStore, ledger: Ledger) -> None:
    """Raise unless the back end, which has this ``code``, gives the replies that the store has from it."""
    name = str(backend)
    if name not in store.backends() or store.code().get(name) == code or not backend.check_edits:
        return
    logging.getLogger(__name__).info("The code of %s may have changed, so its stored replies are being checked.", name)
    dispatcher = Dispatcher(Source(name, backend), ledger)
    for stored in _lots(store, name):
        given: dict[Request, Reply] = {}
        dispatcher.send(list(stored), given.update)
        for request, reply in stored.items():
            if request not in given or not _agree(reply, given[request]):
                problem = (
                    f"The code has changed in the back end {name}: it no longer gives the reply that {store.path} "
                    f"holds for the prompt that ends {prompt_text(request).strip()[-60:]!r}. Old and new replies "
                    "cannot be mixed, so undo the edit, or run it again in another folder. If it samples, and the "
                    "edit changes no reply, set `check_edits = False` on its class."
                )
                raise unusable(name, NotReproduced(problem))


def refuse_outdated_scores(store: CallStore, advice: str = "") -> None:
    """Raise if a server scored options of several tokens for this store, in a way that could get them wrong."""
    servers = [each.identity for each in store.backends().values() if "url" in each.identity]
    for _, key, request, _ in store.replies("score") if servers and store.scorer_version() < SCORER_VERSION else ():
        is_long = isinstance(request, ScoreRequest) and max(map(len, request.options)) > 1
        if is_long and any(key == call_key(identity, request) for identity in servers):
            raise InputError(
                f"{store.path} has a server's scores that may be wrong for an option of several tokens. It still opens "
                f"and replays, but nothing can be added to it or built on it. Run it again in a new place.{advice}"
            )


def _lots(store: CallStore, name: str) -> Iterator[dict[Request, Reply]]:
    """The first of each kind comes alone, so that a back end which never repeats itself costs one call."""
    identity = store.backends()[name].identity
    for kind in KINDS.values():
        own = ((request, reply) for _, key, request, reply in store.replies(kind) if key == call_key(identity, request))
        size = 1
        while lot := dict(itertools.islice(own, size)):
            yield lot
            size = _AT_A_TIME


def _agree(stored: Reply, given: Reply) -> bool:
    if isinstance(stored, Text) or isinstance(given, Text):
        return isinstance(stored, Text) and isinstance(given, Text) and stored.text == given.text
    first, second = (each.logprobs if isinstance(each, Scores) else each.vector for each in (stored, given))
    return len(first) == len(second) and all(map(functools.partial(math.isclose, abs_tol=TOLERANCE), first, second))
