"""Who holds how much of each resource. Nothing else in a scenario changes an amount."""

from collections.abc import Mapping, Sequence
from typing import Any

from llmabm.models.scenario.checking import EVERYONE, RESOURCE
from llmabm.models.scenario.form import Change, Holder
from llmabm.models.scenario.formulas import key, value_of
from llmabm.models.scenario.mistakes import Mistake, Place

LARGEST_AMOUNT = 10**15


class Shortage(Exception):
    def __init__(self, name: str, resource: str) -> None:
        self.name, self.resource = name, resource


class Books:
    """Holders and resources go by their ``key``. ``made`` is what the rules have made, less what they destroyed."""

    def __init__(self, resources: Sequence[str], players: Sequence[str]) -> None:
        self.resources, self.players = list(map(key, resources)), list(map(key, players))
        self.held: dict[str, dict[str, int]] = {}
        self.made = dict.fromkeys(self.resources, 0)
        self._names = {key(name): name for name in resources}

    def open(self, name: str, start: Holder, values: Mapping[str, Any], place: Place) -> None:
        self._names.setdefault(key(name), name)
        self.held[key(name)] = dict.fromkeys(self.resources, 0)
        for resource, amount in (start.model_extra or {}).items():
            if isinstance(amount, bool) or (isinstance(amount, float) and not amount.is_integer()):
                raise Mistake((*place, resource), f"Resources come in whole units, so {resource} cannot be {amount}.")
            self.held[key(name)][key(resource)] = whole_amount(amount, values, (*place, resource))

    def total(self, resource: str) -> int:
        return sum(own[resource] for own in self.held.values())

    def unaccounted(self, resource: str) -> int:
        """It is what there was at the start, for as long as the books are right."""
        return self.total(resource) - self.made[resource]

    def nobody_is_in_debt(self) -> bool:
        return all(amount >= 0 for own in self.held.values() for amount in own.values())

    def values(self, roles: Mapping[str, Any]) -> dict[str, Any]:
        """For formulas: every holding, and the ``roles``, such as "player", with the holdings of those they name."""
        holders = self.held | {role: self.held[key(name)] for role, name in roles.items() if self._is_holder(name)}
        holders[EVERYONE] = {each: sum(self.held[player][each] for player in self.players) for each in self.resources}
        amounts = {f"{holder}.{each}": amount for holder, own in holders.items() for each, amount in own.items()}
        return amounts | dict(roles)

    def apply(
        self,
        changes: Sequence[Change],
        roles: Mapping[str, Any],
        place: Place,
        *,
        everyone: Sequence[str] = (),
        in_part: bool = False,
    ) -> list[Shortage]:
        """In order. If a holder has too little, a ``Shortage`` is raised, and the caller must undo earlier changes.

        With ``in_part``, what there is is taken, and the shortages are returned.
        """
        shortages = []
        for number, change in enumerate(changes):
            resource = key(roles[RESOURCE] if key(change.resource) == RESOURCE else change.resource)
            ends, before = [end and key(end) for end in (change.source, change.to)], self.values(roles)
            for each in map(key, everyone or self.players) if EVERYONE in ends else [""]:
                own = {f"each.{name}": amount for name, amount in self.held.get(each, {}).items()}
                amount = whole_amount(change.amount, before | own, (*place, "changes", number))
                source, to = (end and self._holder(end, each, roles) for end in ends)
                if source and self.held[source][resource] < amount:
                    shortages.append(Shortage(self._names[source], self._names[resource]))
                    if not in_part:
                        raise shortages[0]
                    amount = self.held[source][resource]
                self._transfer(source, to, resource, amount)
        return shortages

    def _holder(self, end: str, each: str, roles: Mapping[str, Any]) -> str:
        return each if end == EVERYONE else end if end in self.held else key(roles[end])

    def _is_holder(self, name: object) -> bool:
        return isinstance(name, str) and key(name) in self.held

    def _transfer(self, source: str | None, to: str | None, resource: str, amount: int) -> None:
        if source:
            self.held[source][resource] -= amount
        if to:
            self.held[to][resource] += amount
        self.made[resource] += amount * (bool(to) - bool(source))


def whole_amount(formula: Any, values: Mapping[str, Any], place: Place) -> int:
    """Rounded down. 0.29 * 100 is 29, though a computer makes it a little less."""
    amount = value_of(formula, values, place)
    if not 0 <= amount <= LARGEST_AMOUNT:
        raise Mistake(place, f"An amount must be from 0 to {LARGEST_AMOUNT:.0e}, and {formula!r} gives {amount}.")
    return int(round(amount, 9))
