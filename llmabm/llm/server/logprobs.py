"""From a server's likeliest tokens to the probability of each option."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

NEGLIGIBLE = 0.01
"""A share of the options' probability that is not worth another call."""

_SPECIAL = re.compile(r"(<.+>)?")  # The end of a reply is listed by its name, or as nothing.
_HALF_A_CHARACTER = re.compile(r"\ufffd|\\x[89a-f][0-9a-f]|^bytes:")
_WORDS = {"a", "i"}


class Position(NamedTuple):
    """One token of a reply, and the probability of the likeliest tokens in its place."""

    token: str
    likeliest: list[tuple[str, float]]


class _Branch(NamedTuple):
    """A way for the reply to begin, and the options that it may become. ``ended`` says that it is one of them."""

    text: str
    chance: float
    options: list[str]
    ended: bool = False


class AnswerTree:
    """What is known of the ways in which a reply can begin.

    An option is credited with every token that can only begin it, in any case and after any space. Where the server
    ``continues`` a begun reply, the number is the local engine's: each beginning is followed to the option's end, and
    only the option's own case counts, unless the model prefers another.
    """

    def __init__(self, options: Sequence[str], continues: bool = True) -> None:
        self.continues = continues
        self.known: dict[str, list[tuple[str, float]]] = {}
        self._spelt = options
        self._nested = any(long != short and long.startswith(short) for short in options for long in options)
        self._set_case(matters=True)

    def add(self, begun: str, reply: Sequence[Position]) -> None:
        """Take in a reply to the prompt, after the server was asked to continue ``begun``."""
        if begun and _likeliest(reply[0].likeliest) == _likeliest(self.known[""]):
            self.continues = False  # It began its reply again.
        else:
            for token, likeliest in reply:
                self.known.setdefault(begun, likeliest)
                begun += token
        self._set_case(matters=False)
        if self.continues:
            in_any_case = sum(branch.chance for branch in self._branches())
            self._set_case(matters=True)
            exact = list(self._branches())
            self._set_case(matters=not self._lacks_one(exact) and sum(each.chance for each in exact) > in_any_case / 2)

    def wanted(self, at_least: float = 0) -> str | None:
        """The likeliest beginning whose next token has to be known, if there is one with a chance of ``at_least``."""
        if not self.known:
            return ""
        branches = list(self._branches())
        if self._lacks_one(branches):
            return None
        least = NEGLIGIBLE * sum(branch.chance for branch in branches)
        unseen = set(self._options) - {branch.options[0] for branch in branches if self._is_settled(branch)}
        open_ = [
            branch
            for branch in branches
            if not branch.ended
            and branch.chance >= at_least
            and (self.continues or not self._is_settled(branch))
            and (branch.chance > least or (branch.text.strip() and unseen.intersection(branch.options)))
        ]
        return max(open_, key=lambda branch: branch.chance).text if open_ else None

    def logprobs(self) -> tuple[float, ...]:
        """Each option's log-probability, or nothing where that would be a guess."""
        branches = list(self._branches())
        settled = [branch for branch in branches if self._is_settled(branch)]
        ending = self._usual_ending()
        chances = dict.fromkeys(self._options, 0.0)
        for branch in settled:
            chances[branch.options[0]] += branch.chance * (1 if branch.ended else ending)
        total = sum(chances.values())
        in_doubt = sum(branch.chance for branch in branches if branch not in settled)
        if not all(chances.values()) or in_doubt * ending > 2 * NEGLIGIBLE * total:
            return ()
        return tuple(map(math.log, chances.values()))

    def _branches(self, begun: str = "", chance: float = 1.0) -> Iterator[_Branch]:
        """The ends of the tree that can still be an option."""
        needs_ending = self._nested and self.continues
        for token, share in self.known.get(begun, []):
            text, reached = begun + token, chance * share
            said = self._fold(text.lstrip())
            options = sorted((option for option in self._options if option.startswith(said)), key=len)
            if _SPECIAL.fullmatch(token) and not (token and options):
                if (whole := self._fold(begun.lstrip())) in self._options:
                    yield _Branch(text, reached, [whole], ended=True)
            elif options == [said] and not needs_ending:
                yield _Branch(text, reached, options, ended=True)
            elif options and text in self.known and (self.continues or len(options) > 1 or said in _WORDS or not said):
                yield from self._branches(text, reached)
            elif options and (said or share > 0.5 or (token == " " and self._may_follow_a_space())):
                yield _Branch(text, reached, options)
            elif _HALF_A_CHARACTER.search(token) and not all(map(str.isascii, self._options)):
                yield _Branch(text, reached, [], ended=True)
            elif passed := [each for each in self._options if re.match(rf"{re.escape(each)}\W", said)]:
                option = max(passed, key=len)
                if not needs_ending or said.removeprefix(option) in (".", "\n"):
                    yield _Branch(text, reached, [option], ended=True)

    def _is_settled(self, branch: _Branch) -> bool:
        """Whether it can be credited to its first option as it stands."""
        said = self._fold(branch.text.lstrip())
        if branch.ended or not said:
            return branch.ended and bool(branch.options)
        if said != branch.options[0]:
            return len(branch.options) == 1 and said.casefold() not in _WORDS
        # "1" does not begin "10" where "10" is a token of its own.
        tokens = {self._fold(token.strip()) for likeliest in self.known.values() for token, _ in likeliest}
        return tokens.issuperset(branch.options[1:])

    def _set_case(self, *, matters: bool) -> None:
        matters = matters or len({option.casefold() for option in self._spelt}) < len(self._spelt)
        self._fold: Callable[[str], str] = str if matters else str.casefold
        self._options = [self._fold(option) for option in self._spelt]

    def _may_follow_a_space(self) -> bool:
        """A lone space comes before digits and some scripts. A word carries its own."""
        return not all(re.match("[a-zA-Z]", option) for option in self._options)

    def _lacks_one(self, branches: Sequence[_Branch]) -> bool:
        return bool(set(self._options) - {option for branch in branches for option in branch.options})

    def _usual_ending(self) -> float:
        """The chance that the reply ends after an option, for the rare options that were not followed so far."""
        if not (self._nested and self.continues):
            return 1.0
        wholes = [text for text in self.known if self._fold(text.lstrip()) in self._options]
        ends = [sum(each.chance for each in self._branches(text) if each.ended) for text in wholes]
        return (sum(ends) / len(ends) if ends else 0) or 1.0


def _likeliest(tokens: Sequence[tuple[str, float]]) -> str:
    return max(tokens, key=lambda each: each[1])[0]
