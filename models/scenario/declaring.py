"""A file's actions and agreements, as the methods that an author in Python would declare for a game master."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from llmabm import OneOf, UsageError
from llmabm.game_master import action, rule
from llmabm.models.scenario.agents import Player
from llmabm.models.scenario.checking import GIVE, OTHER, RESOURCE, arguments_of
from llmabm.models.scenario.form import Action, Agreement, Script, Sentence
from llmabm.models.scenario.formulas import SLOT, filled, key, value_of
from llmabm.models.scenario.mistakes import Mistake, Place

GIFT = {"name": GIVE, "changes": [{"move": "resource", "amount": "amount", "from": "player", "to": "other"}]}


def player_class(script: Script, prompts: Any, parameters: Mapping[str, Any]) -> type[Player]:
    """A ``Player`` with a method for each of the file's actions and agreements."""
    description = prompts("give_description", resources=prompts("or").join(script.resources))
    give = Action.model_validate(GIFT | {"says": prompts.template("give"), "description": _escaped(description)})
    methods = [_action(give, (), script, {})] if script.resources else []
    methods += [_action(each, ("actions", n), script, parameters) for n, each in enumerate(script.actions)]
    methods += [_rule(each, ("agreements", n), script, parameters) for n, each in enumerate(script.agreements)]
    return type("Player", (Player,), {f"declared_{number}": method for number, method in enumerate(methods)})


def _action(declared: Action, place: Place, script: Script, parameters: Mapping[str, Any]) -> Callable[..., Any]:
    def method(self: Player, outcome: str | None = None, **arguments: Any) -> str:
        return self.carry_out(declared, place, outcome, arguments)

    outcomes, at = declared.outcomes, (*place, "outcomes")
    odds = {each.name: value_of(each.chance, parameters, at) for each in outcomes if each.chance is not None}
    declare = action(
        _sentence(declared, parameters),
        consent=OTHER if declared.consent else None,
        outcomes=odds or [each.name for each in outcomes] or None,
        seen_by={each.name: each.seen_by or declared.seen_by for each in outcomes} or declared.seen_by,
        only_if=lambda player: player.may(declared, place),
    )
    try:
        return declare(_typed(method, declared, script, parameters, {"outcome": str} if outcomes else {}))
    except UsageError as error:
        raise Mistake(at, error) from None


def _rule(declared: Agreement, place: Place, script: Script, parameters: Mapping[str, Any]) -> Callable[..., Any]:
    def method(self: Player, **terms: Any) -> bool:
        values = self.model.values(self.roles_under(declared, terms))
        return bool(value_of(declared.kept_if or False, values, (*place, "kept_if")))

    names = {key(each): each for each in (GIVE, *(each.name for each in script.actions))}
    declare = rule(_sentence(declared, parameters), about=names.get(key(declared.about or "")))
    return declare(_typed(method, declared, script, parameters, {}))


def _typed(
    method: Any, declared: Sentence, script: Script, parameters: Mapping[str, Any], more: Mapping[str, Any]
) -> Callable[..., Any]:
    """The method, with the name, docstring and type hints that an author in Python would have written."""
    options = {key(name): own for name, own in declared.options.items()} | {RESOURCE: script.resources}
    hints: dict[str, Any] = {name: Literal[*own] for name, own in options.items() if own}
    hints[OTHER] = Annotated[Player, OneOf(lambda self: [each for each in self.model.present if each is not self])]
    own = {"self": Player} | {name: hints.get(name, int) for name in arguments_of(declared, parameters)} | dict(more)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    method.__signature__ = inspect.Signature([inspect.Parameter(name, kind, annotation=own[name]) for name in own])
    method.__name__, method.__doc__ = declared.name, filled(declared.description, parameters)
    typed: Callable[..., Any] = method
    return typed


def _sentence(declared: Sentence, parameters: Mapping[str, Any]) -> str:
    """With the parameters filled in, and with every brace doubled that is not a player's slot."""
    pieces, last = list[str](), 0
    for slot in SLOT.finditer(declared.says):
        name = (slot[1] or "").casefold()
        own = _escaped(filled(slot[0], parameters)) if not name or name in parameters else f"{{{name}}}"
        pieces, last = [*pieces, _escaped(declared.says[last : slot.start()]), own], slot.end()
    return "".join([*pieces, _escaped(declared.says[last:])])


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
