"""Scoring options on a server, which can take several calls. Each is a call of its own to the budget."""

import json
from dataclasses import dataclass, replace
from typing import Any

from llmabm.llm.protocol import (
    NO_LOGPROBS,
    REASONS_FIRST,
    UNSETTLED,
    Message,
    Receipt,
    ScoreRequest,
    Scores,
    Unfinished,
)
from llmabm.llm.server.exchange import Answered, Exchange, NoLogprobs
from llmabm.llm.server.logprobs import AnswerTree

MOST_CALLS = 24
TRIES = 3
"""For a reply with log-probabilities; and, with no prefill, for one that begins in the way that is to be followed."""
_LONGER_REPLY = 4
_LIKELY_AGAIN = 0.3
_SOME_WITHOUT = "Some of the server's replies had no log-probabilities. Those decisions were sampled and parsed."


@dataclass
class _Progress:
    tree: AnswerTree
    calls: int = 0
    without_logprobs: int = 0
    longer_replies: int = 0


class Scorer:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self._dialect = exchange, exchange.dialect
        self._under_way: dict[ScoreRequest, _Progress] = {}
        self._has_had_logprobs = False

    def score(self, request: ScoreRequest) -> Scores:
        """Make one call, and raise ``Unfinished`` if the request needs another."""
        progress = self._under_way.setdefault(request, _Progress(AnswerTree(request.options)))
        try:
            scores = self._advance(request, progress)
        except NoLogprobs:
            scores = Scores((), notes=(NO_LOGPROBS,))
        self._under_way.pop(request, None)
        return scores

    def _advance(self, request: ScoreRequest, progress: _Progress) -> Scores:
        tree, dialect = progress.tree, self._dialect
        if progress.without_logprobs == TRIES - 1 and not self._has_had_logprobs:
            return self._probe(request, progress)
        tree.continues &= dialect.prefills
        wanted = tree.wanted() or ""
        begun, tokens = (wanted, 1) if tree.continues or not wanted else ("", _LONGER_REPLY)
        fields = dialect.provider.after_silence if progress.without_logprobs else {}
        answered = self._exchange.chat(lambda: dialect.scoring(request, begun, tokens, **fields))
        sent, reply, receipt = answered
        progress.calls += 1
        if reply.filtered:
            return _unscored(answered)
        if reply.reasoned and not begun:
            if dialect.switch_thinking_off(sent):
                raise Unfinished(Receipt(**receipt))
            dialect.saw_reasoning(sent)
            return _unscored(answered, REASONS_FIRST)
        if reply.positions:
            self._has_had_logprobs, progress.without_logprobs = True, 0
            progress.longer_replies += dialect.score_limit(tokens) > 1
            tree.add(begun, reply.positions)
        else:
            progress.without_logprobs += 1
        if self._goes_on(progress):
            raise Unfinished(Receipt(**receipt))
        if not tree.known:
            return _unscored(answered, _SOME_WITHOUT)
        if logprobs := tree.logprobs():
            return Scores(logprobs, **receipt)
        return _unscored(answered, UNSETTLED, seen=tree.known)

    def _probe(self, request: ScoreRequest, progress: _Progress) -> Scores:
        """A router may keep one prompt to one provider, so a prompt that differs by a space has the last word."""
        first, *rest = request.messages
        probe = replace(request, messages=(Message(first.role, f"{first.content} "), *rest))
        fields = self._dialect.provider.after_silence
        answered = self._exchange.chat(lambda: self._dialect.scoring(probe, "", 1, **fields))
        if not answered.reply.positions:
            return _unscored(answered, NO_LOGPROBS)
        self._has_had_logprobs, progress.without_logprobs = True, 0
        raise Unfinished(Receipt(**answered.receipt))

    def _goes_on(self, progress: _Progress) -> bool:
        if progress.calls >= MOST_CALLS or progress.without_logprobs >= TRIES:
            return False
        if progress.tree.continues:
            return progress.tree.wanted() is not None
        return progress.longer_replies < TRIES and progress.tree.wanted(at_least=_LIKELY_AGAIN) is not None


def _unscored(answered: Answered, *notes: str, seen: Any = None) -> Scores:
    raw = json.dumps(seen or {"content": answered.reply.text, **answered.reply.rest}, ensure_ascii=False)
    return Scores((), raw=raw, **answered.noting(*notes))
