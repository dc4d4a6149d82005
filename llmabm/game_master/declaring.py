"""The actions that players can take and the rules that they can agree on, declared as their methods."""

import functools
import inspect
import math
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MethodType
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, get_args, get_origin

from llmabm.agent.methods import Argument, Labels, describe
from llmabm.errors import UsageError, unknown

Function = TypeVar("Function", bound=Callable[..., Any])
Audience: TypeAlias = Literal["everyone", "involved", "player"]

PLAYER, WORDS, OUTCOME = "player", "words", "outcome"


@dataclass(frozen=True)
class Declaration:
    """What a decorator was given. ``odds`` has each outcome's chance, or None for each if the LLM is to judge."""

    kind: Literal["action", "rule"]
    says: str
    only_if: Callable[[Any], object] | None = None
    consent: str | None = None
    odds: Mapping[str, float | None] | None = None
    seen_by: Audience | Mapping[str, Audience] = "everyone"
    about: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.says, str):
            raise UsageError(f'Give @{self.kind} its sentence, as in @action("{{player}} waits.").')

    def audience(self, outcome: str | None) -> Audience:
        """Where that depends on the outcome, an attempt that never got one is seen by its player alone."""
        return self.seen_by if isinstance(self.seen_by, str) else self.seen_by.get(outcome or "", "player")


@dataclass(frozen=True)
class Offer:
    """An action or rule that one player has. ``slots`` are the arguments that are read from the player's words."""

    name: str
    description: str
    declared: Declaration
    slots: tuple[Argument, ...]
    method: Callable[..., Any]

    def call(self, arguments: Mapping[str, Any], **supplied: Any) -> Any:
        """The method gets those of ``supplied`` that it has a parameter for."""
        wanted = inspect.signature(self.method).parameters
        return self.method(**arguments, **{name: value for name, value in supplied.items() if name in wanted})


def action(
    says: str,
    *,
    consent: str | None = None,
    outcomes: Mapping[str, float] | Sequence[str] | None = None,
    seen_by: Audience | Mapping[str, Audience] = "everyone",
    only_if: Callable[[Any], object] | None = None,
) -> Callable[[Function], Function]:
    """Declare a player's method as an action of a ``GameMaster``.

    The method's docstring describes the action. Each argument is a number, a ``Literal``, an ``Enum``, a ``bool`` or a
    ``OneOf``. A parameter named ``words`` gets the player's own words. The method changes the state, and may raise
    ``Refusal``. Any text that it returns is told to those who see the action.

    Args:
        says: The action as a sentence, with the slot ``{player}`` and one for each argument. Use no pronouns.
        consent: The name of an argument that is another player, who is asked first and may decline.
        outcomes: What can come of it, with each one's chance. From a list with no chances, the LLM judges how likely
            each is. One is drawn, and passed as the parameter ``outcome``.
        seen_by: Who is told of it: "everyone", those "involved" as its player or an argument, or the "player" alone.
            Or one of these for each outcome.
        only_if: A function of the player. The action is on offer only while that gives true.

    Returns:
        The decorator. It leaves the method as it is, so a rule-based player can still call it.

    Raises:
        UsageError: The sentence, the options and the method's parameters do not fit together.

    Example::

        @action("{player} gives {amount} coins to {friend}.")
        def give(self, amount: int, friend: Annotated["Trader", OneOf(lambda self: self.neighbors)]):
            "Give some of your coins to a neighbour."
    """
    odds = None if outcomes is None else dict(outcomes) if isinstance(outcomes, Mapping) else dict.fromkeys(outcomes)
    return functools.partial(_declare, Declaration("action", says, only_if, consent, odds, seen_by))


def rule(says: str, *, about: str | None) -> Callable[[Function], Function]:
    """Declare a player's method as a rule that players can agree on in ``GameMaster.talk``.

    The method's arguments are the rule's terms, of which at least one is a number. It returns whether this player has
    kept the rule, or None if the rule did not apply to them.

    Args:
        says: The rule as a sentence, with a slot for each term.
        about: The name of the action that it governs. Wherever that is on offer, players are reminded of the rule, and
            then judged. With None it is a decision for your own code to carry out, and nobody is judged.

    Returns:
        The decorator.

    Raises:
        UsageError: The sentence's slots are not the method's parameters.

    Example::

        @rule("Each fisher catches at most {tons} tons a month.", about="catch")
        def quota(self, tons: int) -> bool:
            return self.claimed <= tons
    """
    return functools.partial(_declare, Declaration("rule", says, about=about))


def offers(player: Any, kind: str) -> list[Offer]:
    """All that the player's class declares, whether or not it is on offer now."""
    labels, found = Labels(*player.model.prompts.labels("llmabm_true", "llmabm_false", "llmabm_none")), []
    for function in _declared_in(type(player)):
        declared: Declaration = vars(function)["_declared"]
        if declared.kind == kind:
            described = describe(method := MethodType(function, player), labels)
            slots = tuple(each for each in described.arguments if each.name not in (WORDS, OUTCOME))
            if unreadable := [each.name for each in slots if not (each.is_closed or is_number(each))]:
                raise UsageError(
                    f"A game master cannot read {unreadable[0]} of {described.name}(). Make it an int, a float, a "
                    "Literal, an Enum, a bool or a OneOf. For the player's own text, name the parameter `words`."
                )
            if kind == "rule" and not any(map(is_number, slots)):
                raise UsageError(f"The rule {described.name}() needs a term that is an int or a float.")
            found.append(Offer(described.name, described.summary, declared, slots, method))
    return found


def is_number(argument: Argument) -> bool:
    hint = get_args(argument.hint)[0] if get_origin(argument.hint) is Annotated else argument.hint
    return hint in (int, float)


def _declared_in(cls: type) -> list[Any]:
    members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
    return [member for member in members.values() if inspect.isfunction(member) and "_declared" in vars(member)]


def _declare(declared: Declaration, function: Function) -> Function:
    name, parameters = function.__name__, list(inspect.signature(function).parameters.values())[1:]
    names, odds = {each.name for each in parameters}, declared.odds or {}
    wanted = names - {WORDS, OUTCOME} | ({PLAYER} if declared.kind == "action" else set())
    slots = [part[1:] for part in string.Formatter().parse(declared.says) if part[1] is not None]
    untyped = [each.name for each in parameters if each.annotation is each.empty]
    audiences = [declared.seen_by] if isinstance(declared.seen_by, str) else list(declared.seen_by.values())
    for wrong in (each for each in audiences if each not in get_args(Audience)):
        raise UsageError(f"In {name}(): {unknown('seen_by', str(wrong), get_args(Audience))}")
    chances = [each for each in odds.values() if each is not None]
    problems = {
        "cannot be async, since only code may change the state": inspect.iscoroutinefunction(function),
        f"needs a type hint for {', '.join(untyped)}": untyped,
        f"needs a sentence with just these plain slots: {', '.join(f'{{{each}}}' for each in sorted(wanted))}": (
            set(slots) != {(each, "", None) for each in wanted}
        ),
        "cannot have an argument named player": PLAYER in names,
        f"has no argument {declared.consent!r} to ask for consent": declared.consent not in (None, *names),
        "needs both `outcomes` and a parameter named outcome, or neither": (OUTCOME in names) != bool(odds),
        "needs two or more outcomes, each a text": declared.odds is not None
        and (len(odds) < 2 or not all(isinstance(each, str) and len(each.strip()) > 1 for each in odds)),
        "needs chances from 0 to 1 that add up to 1": chances
        and not (min(chances) >= 0 and math.isclose(sum(chances), 1, abs_tol=0.011)),
        "needs a seen_by for each of its outcomes": not isinstance(declared.seen_by, str)
        and declared.seen_by.keys() != odds.keys(),
    }
    for problem in (problem for problem, is_present in problems.items() if is_present):
        raise UsageError(f"The {declared.kind} {name}() {problem}.")
    vars(function)["_declared"] = declared
    return function
