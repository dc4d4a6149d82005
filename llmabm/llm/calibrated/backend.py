"""The back end that puts a saved calibration between a model and its LLM."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from llmabm.errors import InputError
from llmabm.llm.calibrated import layer
from llmabm.llm.calibrated.correction import Array, with_mass_of
from llmabm.llm.calibrated.listing import Lettered, can_be_lettered, lettered
from llmabm.llm.calibrated.record import ADAPTER, PROBES, Record, digest_of
from llmabm.llm.concurrency import Concurrency
from llmabm.llm.local.backend import LocalLLM
from llmabm.llm.local.files import ADAPTER_WEIGHTS
from llmabm.llm.protocol import (
    Backend,
    Embedding,
    EmbedRequest,
    Keep,
    Reply,
    Request,
    ScoreRequest,
    Scores,
    Text,
    TextRequest,
)
from llmabm.user_code.fingerprints import fingerprint, is_the_librarys

ADDED_TO_IDENTITY = {"calibration", "calibrated", "calibrates", "code"}
_AS_THE_BASE = ["batch_size", "concurrency", "requests_per_minute", "tokens_per_minute", "retries"]
_AS_THE_BASE += ["_may_charge", "_may_pass_its_bounds"]
_OF_THE_ENGINE = {"engine", "rounding"}
"""A later release may raise these, and must still open a calibration."""
_MOST_REMEMBERED = 2000


class CalibratedLLM(Backend):
    """It changes scores alone. Text, embeddings, limits and prices are those of ``base``."""

    def __init__(self, spec: str, folder: Path, record: Record, base: Backend) -> None:
        if not base.scores:
            raise InputError(f"{spec} adjusts an LLM's scores, and {base} gives none. Leave out mode=sampled.")
        if record.method != "correction" and not isinstance(base, LocalLLM):
            raise InputError(f"{spec} needs a local LLM, and its record names {base}.")
        self.name, self.folder, self.record, self.base = spec, folder, record, base
        self.fixed = base.fixed and is_the_librarys(type(base))
        for name in _AS_THE_BASE:
            setattr(self, name, getattr(base, name))
        self._scores: dict[ScoreRequest, Array] = {}
        self._states: dict[ScoreRequest, Array] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A layer travels with it, since another machine may not have its folder."""
        weights = {"_layer": self._layer} if self.record.method == "layer" else {}
        return vars(self) | weights | {"_scores": {}, "_states": {}}

    def identity(self) -> dict[str, Any]:
        now, then = identity_with_code(self.base), self.record.identity
        if changed := [
            key for key in sorted((now.keys() | then.keys()) - _OF_THE_ENGINE) if now.get(key) != then.get(key)
        ]:
            how = "its code has changed" if changed == ["code"] else f"its {changed[0]} was {then.get(changed[0])}"
            raise InputError(
                f"{self.base} is not the LLM that {self} was fitted on: {how}. Undo that, or calibrate it into a new "
                "folder."
            )
        return now | {"calibration": self.record.digest, "calibrated": self.record.about, "calibrates": self.record.llm}

    def check_same_calibration(self, identity: Mapping[str, Any], used_in: Path) -> None:
        """Unlike ``identity()``, it needs no LLM, so a finished folder can afford it."""
        if identity.get("calibration") != self.record.digest:
            raise InputError(f"{self} has been calibrated again since {used_in} was run. Choose another --out.")

    def score(self, requests: Sequence[ScoreRequest]) -> list[Scores]:
        return self._calibrated(requests, self.base.score)

    def generate(self, requests: Sequence[TextRequest]) -> Sequence[Text]:
        return self.base.generate(requests)

    def embed(self, requests: Sequence[EmbedRequest]) -> Sequence[Embedding]:
        return self.base.embed(requests)

    def token_bound(self, request: Request) -> tuple[int, int]:
        return self.base.token_bound(request)

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        return self.base.price(prompt_tokens, completion_tokens)

    def _call_once(self, requests: Sequence[Any], keep_early: Keep) -> Sequence[Reply]:
        if isinstance(requests[0], ScoreRequest):
            return self._calibrated(requests, lambda some: self.base._call_once(some, lambda replies: None))
        return self.base._call_once(requests, keep_early)

    def _calibrated(self, requests: Sequence[ScoreRequest], ask: Callable[[Any], Sequence[Any]]) -> list[Scores]:
        is_learned = self.record.method != "correction"
        learned = [each for each in requests if is_learned and can_be_lettered(each.options)]
        replies = dict(zip(learned, self._learned(learned), strict=True)) if learned else {}
        if rest := [each for each in requests if each not in replies]:
            replies |= {each: self._corrected(each, reply) for each, reply in zip(rest, ask(rest), strict=True)}
        return [replies[request] for request in requests]

    def _corrected(self, request: ScoreRequest, reply: Scores) -> Scores:
        """A reply with no scores, or with faulty ones, is left for the session to deal with."""
        if len(reply.logprobs) != len(request.options) or not np.isfinite(list(reply.logprobs)).all():
            return reply
        return dataclasses.replace(reply, logprobs=self.record.correction.applied(request, reply.logprobs))

    def _learned(self, requests: list[ScoreRequest]) -> Iterable[Scores]:
        questions = [lettered(request, self.record.wording) for request in requests]
        by_method = self._by_layer if self.record.method == "layer" else self._by_adapter
        for request, question, logprobs in zip(requests, questions, by_method(questions), strict=True):
            in_order = tuple(logprobs[question.options.index(option)] for option in request.options)
            yield Scores(in_order, prompt_tokens=self.token_bound(request)[0])

    def _by_layer(self, questions: list[Lettered]) -> list[tuple[float, ...]]:
        base, fitted = self.base, self._layer
        assert isinstance(base, LocalLLM)
        score = _remembering(self._scores, lambda some: [np.array(each.logprobs) for each in base.score(some)])
        states = _remembering(self._states, lambda some: base._states(some, layer.DEPTH))
        readings = layer.read(questions, self.record.groups, score, states)
        return [with_mass_of(each.own.tolist(), fitted.logits(each)) for each in readings]

    def _by_adapter(self, questions: list[Lettered]) -> list[tuple[float, ...]]:
        return [reply.logprobs for reply in self._adapted.score([each.by_letter() for each in questions])]

    @functools.cached_property
    def _layer(self) -> layer.Layer:
        return layer.Layer(np.load(self._intact(PROBES)).astype(float), np.array(self.record.weights))

    @functools.cached_property
    def _adapted(self) -> LocalLLM:
        assert isinstance(self.base, LocalLLM)
        return with_adapter(self.base, self._intact(f"{ADAPTER}/{ADAPTER_WEIGHTS}").parent)

    def _intact(self, name: str) -> Path:
        if not (path := self.folder / name).is_file() or digest_of(path) != self.record.weights_digest:
            raise InputError(
                f"{path} is missing, or is not the file that {self} was saved with. Copy the whole folder."
            )
        return path

    @property
    def _markup(self) -> float:
        return self.base._markup

    @property
    def _room_to_reason(self) -> int:
        return self.base._room_to_reason

    def _llm_named_in(self, fingerprint: str) -> str:
        return self.base._llm_named_in(fingerprint)

    def _check_temperatures(self, temperatures: Sequence[float]) -> None:
        self.base._check_temperatures(temperatures)

    def _new_concurrency(self) -> Concurrency:
        return self.base._new_concurrency()

    def _requests_a_call(self, kind: type) -> int:
        return self.base._requests_a_call(kind)

    def _runs_that_fit(self, requests_of_runs: Sequence[Iterable[Request]]) -> int:
        return self.base._runs_that_fit(requests_of_runs)


def identity_with_code(llm: Backend) -> dict[str, Any]:
    """A user's own back end can be edited and keep its name, and a calibration would no longer fit it."""
    is_checked = llm.check_edits and not is_the_librarys(type(llm))
    return llm._identity_to_record(str(llm)) | ({"code": fingerprint(type(llm), with_data=False)} if is_checked else {})


def with_adapter(base: LocalLLM, folder: Path) -> LocalLLM:
    return LocalLLM(str(folder.absolute()), **base.options.model_dump() | {"revision": None})


def uncalibrated(llm: Backend) -> Backend:
    return llm.base if isinstance(llm, CalibratedLLM) else llm


def _remembering(memory: dict[ScoreRequest, Array], ask: layer.Ask) -> layer.Ask:
    """A question is read once for all who are asked it, and a persona once for all its questions."""

    def asked_once(requests: Sequence[ScoreRequest]) -> list[Array]:
        if len(memory) > _MOST_REMEMBERED:
            memory.clear()
        if new := [request for request in dict.fromkeys(requests) if request not in memory]:
            memory.update(zip(new, ask(new), strict=True))
        return [memory[request] for request in requests]

    return asked_once
