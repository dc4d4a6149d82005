"""Reading a call store: every question with its reply, and the counts that a report needs."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from llmabm.llm.protocol import EntailRequest, Scores
from llmabm.llm.source import USABLE
from llmabm.llm.store import CallStore

FIELDS = ["run", "step", "agent", "purpose", "messages", "reply", "outcome", "kind", "llm", "request", "receipt"]


def calls(store: CallStore, *, examples: bool = False, skip: int = 0) -> Iterator[dict[str, Any]]:
    """One dictionary a question, in the order asked. ``examples`` keeps the first of each purpose and outcome."""
    rows = store.encoded_calls(examples=examples, skip=skip)
    for run, step, agent, purpose, backend, outcome, kind, request_text, reply_text in rows:
        request, receipt = json.loads(request_text), json.loads(reply_text)
        texts = [["user", request.pop(name)] for name in ("text", "premise", "hypothesis") if name in request]
        messages = texts or request.pop("messages")
        if kind in ("score", "entail"):
            reply = dict(zip(request.get("options", EntailRequest.options), receipt.pop("logprobs"), strict=False))
        else:
            reply = receipt.pop("text" if kind == "text" else "vector")
        turns = [{"role": role, "content": content} for role, content in messages]
        values = run, step, agent, purpose, turns, reply, outcome, kind, backend, request, receipt
        yield dict(zip(FIELDS, values, strict=True))


def digest(store: CallStore) -> str:
    """A hash of every stored reply."""
    total = hashlib.sha256()
    for key, reply in store.encoded_replies():
        total.update(f"{key} {reply}\n".encode())
    return total.hexdigest()


def provenance(store: CallStore) -> list[dict[str, Any]]:
    """For each back end: what it was, how decisions were made on it, and what went wrong.

    All of it follows from the replies that were used, so a resumed run and a replay give the same.
    """
    return [_provenance(store, name, record.identity) for name, record in store.backends().items()]


def mixed_upstreams(llm: str, upstreams: Iterable[str]) -> str:
    return (
        f"Several upstream providers answered for {llm}, and they may run different weights or quantisations: "
        f'{", ".join(upstreams)}. Keep to one with the LLM option extra={{"provider": {{"only": ["NAME"]}}}}.'
    )


def _provenance(store: CallStore, name: str, identity: dict[str, Any]) -> dict[str, Any]:
    outcomes = Counter(store.outcomes(name))
    totals: defaultdict[str, int] = defaultdict(int)
    fingerprints: Counter[str] = Counter()
    upstreams: Counter[str] = Counter()
    notes: set[str] = set()
    mass = 0.0
    for reply, uses in store.used_replies(name):
        totals["replies"] += 1
        totals["retried"] += reply.retries
        totals["prompt"] += reply.prompt_tokens
        totals["completion"] += reply.completion_tokens
        totals["computed"] += reply.computed_tokens
        notes.update(reply.notes)
        if reply.upstream:
            upstreams[reply.upstream] += 1
        if reply.fingerprint:
            fingerprints[reply.fingerprint] += 1
        if isinstance(reply, Scores) and reply.logprobs:
            totals["scored"] += uses
            mass += uses * reply.mass
    drawn = totals["scored"] - outcomes["under floor"]
    modes = [mode for mode, count in [("scores", drawn), ("sampled", outcomes["sampled"])] if count]
    return {
        "name": name,
        "identity": identity,
        "mode": "mixed" if len(modes) > 1 else "".join(modes) or None,
        "questions": outcomes.total(),
        "distinct_replies": totals["replies"],
        "prompt_tokens": totals["prompt"],
        "completion_tokens": totals["completion"],
        "computed_tokens": totals["computed"],
        "answered": sum(outcomes[each] for each in USABLE),
        "scored": totals["scored"],
        "sampled": outcomes["sampled"],
        "mean_mass": mass / totals["scored"] if totals["scored"] else None,
        "low_mass": outcomes["low mass"],
        "under_floor": outcomes["under floor"],
        "retried": totals["retried"] + outcomes["invalid"],
        "invalid": outcomes["invalid"] + outcomes["missing"],
        "missing": outcomes["missing"],
        "fingerprints": dict(sorted(fingerprints.items())),
        "fingerprint_changed": len(fingerprints) > 1,
        "notes": sorted(notes),
    } | ({"upstreams": dict(sorted(upstreams.items()))} if upstreams else {})
