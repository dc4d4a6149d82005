"""That every name in a scenario stands for something, before any LLM is asked."""

import keyword
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from llmabm.errors import unknown
from llmabm.models.scenario.form import Action, Agreement, Consequence, Holder, Script, Sentence
from llmabm.models.scenario.formulas import check_formula, check_text, key, names_in, slots_in
from llmabm.models.scenario.mistakes import Mistake, Place
from llmabm.models.scenario.params import ScenarioParams

PLAYER, OTHER, EVERYONE, RESOURCE, GIVE = "player", "other", "everyone", "resource", "give"
LONGEST_SCALE = 101
_COUNTS = "round", "rounds", "players"
_SPECIAL = PLAYER, OTHER, EVERYONE, "each", RESOURCE, *_COUNTS
_COLUMNS = "run", "step", "agent", "name", "seed", "unmatched"
_SETTINGS = *ScenarioParams.model_fields, "llm", "llms", "prompts", "session", "rng", "runs", "vary", "scenario"
_OF_CONFIGS = "claims", "condition", "conditions", "llm_options", "runs_at_once"


def arguments_of(sentence: Sentence, parameters: Collection[str]) -> list[str]:
    """The slots of its sentence that a player fills."""
    return [name for name in slots_in(sentence.says) if name != PLAYER and name not in parameters]


def arguments_by_action(script: Script) -> dict[str, list[str]]:
    own = {key(each.name): arguments_of(each, script.parameters) for each in script.actions}
    return ({GIVE: ["amount", RESOURCE, OTHER]} if script.resources else {}) | own


def fixed_at_the_start(script: Script) -> set[str]:
    """The names that are read once, when a run is set up."""
    holders = [*script.players, *script.pots, *filter(None, [script.population])]
    texts = [getattr(each, name, "") for each in holders for name in ("persona", "goal")]
    texts += [text for each in (*script.actions, *script.agreements) for text in (each.says, each.description)]
    formulas = [amount for each in holders for amount in (each.model_extra or {}).values()]
    formulas += [outcome.chance or 0 for each in script.actions for outcome in each.outcomes]
    in_texts = {name for text in (script.premise, *texts) for name in slots_in(text)}
    return in_texts | {name for formula in (script.rounds, *formulas) for name in names_in(formula, ())}


class Checker:
    """``names`` are those of all the players, with any population's."""

    def __init__(self, script: Script, names: Sequence[str]) -> None:
        self.script, self.players = script, list(map(key, names))
        self.resources, self.pots = list(map(key, script.resources)), [key(each.name) for each in script.pots]
        self.parameters = list(map(key, script.parameters))
        self.known = [*self.parameters, *_COUNTS, *self.holdings(EVERYONE, *self.pots, *self.players)]
        self.actions = arguments_by_action(script)

    def check(self) -> None:
        script = self.script
        self.check_own_names()
        self.check_start()
        for place, action in _each(script, "actions"):
            self.check_action(action, place)
        for place, agreement in _each(script, "agreements"):
            self.check_agreement(agreement, place)
        self.check_scenes()
        for place, event in _each(script, "events"):
            _among(event.players, self.players, "player", (*place, "players"))
            is_reached = isinstance(script.rounds, str) or max(event.round, default=0) <= script.rounds
            _require(is_reached, (*place, "round"), f"It would never happen: the scenario has {script.rounds} rounds.")
            check_formula(event.when, self.known, (*place, "when"))
            self.check_consequence(event, [PLAYER, *self.holdings(PLAYER)], [], place)
            _require(event.text or event.changes, place, "An event needs a `text`, `changes`, or both.")
        self.check_end()

    def holdings(self, *holders: str) -> list[str]:
        return [f"{holder}.{resource}" for holder in holders for resource in self.resources]

    def check_own_names(self) -> None:
        script = self.script
        _distinct(_named(script, "players", "pots"), _SPECIAL)
        _distinct(_named(script, "actions"), [GIVE, "none", *_SPECIAL, *self.players, *self.pots])
        _distinct(_named(script, "agreements"), ["none"])
        parameters = [(("parameters", name), name) for name in script.parameters]
        _distinct(parameters, [*_SPECIAL, *_SETTINGS, *_OF_CONFIGS, *_COLUMNS])
        for place, name in parameters:
            _require(name == key(name) and name.isidentifier(), place, "Name a parameter in lower case, as one word.")
        questions = [((*place, "id"), each.id) for place, each in _each(script, "questions")]
        resources = [(("resources", number), name) for number, name in enumerate(script.resources)]
        _distinct([*resources, *questions], [*_COLUMNS, RESOURCE, "persona", "goal", "file", "n"])
        totals = [f"{holder}_{resource}" for holder in ("total", *self.pots) for resource in self.resources]
        measures = [(("measures", name), name) for name in script.measures]
        for place, name in [*parameters, *measures]:
            is_misplaced = name in ("premise", "resources", "public", "ends_when")
            _require(not is_misplaced, place, f"Write `{name}` above the first line in [brackets].")
        _distinct([*measures, *questions], [*_COLUMNS, *_SETTINGS, *self.parameters, *totals])

    def check_start(self) -> None:
        script = self.script
        _require(self.actions, ("resources",), "Players can do nothing. List `resources`, or add [[actions]].")
        _among(script.public, self.resources, "resource", ("public",))
        check_text(script.premise, [*self.parameters, "rounds", "players"], ("premise",))
        check_formula(script.rounds, self.parameters, ("rounds",))
        holders: list[tuple[Place, Holder]] = [*_each(script, "players"), *_each(script, "pots")]
        for place, holder in holders + ([(("population",), script.population)] if script.population else []):
            for name, amount in (holder.model_extra or {}).items():
                if key(name) not in self.resources:
                    misplaced = " Write it above the first line in [brackets]." * (name in Script.model_fields)
                    keys = [*type(holder).model_fields, *script.resources]
                    raise Mistake((*place, name), f"{unknown('key or resource', name, keys)}{misplaced}")
                check_formula(amount, [*self.parameters, "players"], (*place, name))
            for name in "persona", "goal":
                check_text(getattr(holder, name, ""), [*self.parameters, "rounds", "players", PLAYER], (*place, name))

    def check_sentence(self, sentence: Sentence, place: Place) -> tuple[list[str], list[str]]:
        """Gives the names that its formulas have besides the usual ones, and those that can hold a resource."""
        arguments, says = arguments_of(sentence, self.parameters), (*place, "says")
        for name in arguments:
            is_free = name not in (*_COUNTS, EVERYONE, "words", "outcome", "self", *self.players, *self.pots)
            is_plain = name.isidentifier() and not keyword.iskeyword(name)
            _require(is_free and is_plain, says, f"{{{name}}} cannot be filled in by a player. Name it otherwise.")
        _require(RESOURCE not in arguments or self.resources, says, "{resource} needs the file to list `resources`.")
        for name, options in sentence.options.items():
            _among([name], set(arguments) - {OTHER, RESOURCE}, "slot of `says`", (*place, "options", name))
            _distinct([((*place, "options", name), each) for each in options], [])
        check_text(sentence.description, self.parameters, (*place, "description"))
        holders = [
            key(name) for name, own in sentence.options.items() if set(map(key, own)) <= {*self.pots, *self.players}
        ]
        holders += [PLAYER, *{OTHER} & set(arguments)]
        return [PLAYER, *arguments, *self.holdings(*holders)], holders

    def check_action(self, action: Action, place: Place) -> None:
        names, holders = self.check_sentence(action, place)
        _require(PLAYER in slots_in(action.says), (*place, "says"), "`says` must name the one who acts, as {player}.")
        _require(OTHER in names or not action.consent, (*place, "consent"), "`consent` needs {other} in `says`.")
        _among(action.players, self.players, "player", (*place, "players"))
        check_formula(action.when, [*self.known, *self.holdings(PLAYER)], (*place, "when"))
        check_formula(action.only_if, [*self.known, *names], (*place, "only_if"))
        self.check_consequence(action, names, holders, place)
        outcomes = [((*place, "outcomes", number), each) for number, each in enumerate(action.outcomes)]
        _require(len(outcomes) != 1, (*place, "outcomes"), "Give two or more outcomes, or none.")
        _distinct([((*at, "name"), each.name) for at, each in outcomes], [])
        for at, outcome in outcomes:
            is_alike = (outcome.chance is None) == (action.outcomes[0].chance is None)
            _require(is_alike, at, "Give every outcome a `chance`, or none, so that the LLM judges them.")
            check_formula(outcome.chance or 0, self.parameters, (*at, "chance"))
            self.check_consequence(outcome, names, holders, at)

    def check_agreement(self, agreement: Agreement, place: Place) -> None:
        names, holders = self.check_sentence(agreement, place)
        terms, says = arguments_of(agreement, self.parameters), (*place, "says")
        numbers = set(terms) - {OTHER, RESOURCE, *map(key, agreement.options)}
        _require(numbers, says, "An agreement needs a number among its terms, as in {limit}.")
        _require(PLAYER not in slots_in(agreement.says), says, "An agreement is for all, so it has no {player}.")
        is_judged = agreement.kept_if is not None
        _require(is_judged == bool(agreement.about), place, "`kept_if` and `about`, an action's name, go together.")
        _require(is_judged or agreement.if_broken == Consequence(), place, "`if_broken` needs `kept_if`.")
        _require(any(each.kind == "talk" for each in self.script.scenes), place, 'Add a scene with kind = "talk".')
        self.check_consequence(agreement, names, holders, place)
        if agreement.about:
            _among([agreement.about], self.actions, "action", (*place, "about"))
            about = key(agreement.about)
            names += [f"{about}.{name}" for name in ("done", *self.actions[about])]
            check_formula(agreement.kept_if or False, [*self.known, *names], (*place, "kept_if"))
            self.check_consequence(agreement.if_broken, names, holders, (*place, "if_broken"))

    def check_consequence(self, own: Consequence, names: list[str], holders: list[str], place: Place) -> None:
        """In an event, {player} is each one who is told, and so is known to its text alone."""
        check_text(own.text, [*self.known, *names], (*place, "text"))
        for number, change in enumerate(own.changes):
            at, ends = (*place, "changes", number), [each for each in (change.source, change.to) if each]
            _among([change.resource], [*self.resources, *{RESOURCE} & set(names)], "resource", at)
            _among(ends, [*holders, EVERYONE, *self.pots, *self.players], "player or pot", at)
            for_each = [key(each) == EVERYONE for each in ends]
            _require(for_each != [True, True], at, "A change cannot be both from and to everyone.")
            in_amount = (names if holders else []) + (self.holdings("each") if any(for_each) else [])
            check_formula(change.amount, [*self.known, *in_amount], at)

    def check_scenes(self) -> None:
        for place, scene in _each(self.script, "scenes"):
            present = list(map(key, scene.players)) or self.players
            _among(scene.players, self.players, "player", (*place, "players"))
            _among(scene.acting, present, "player of this scene", (*place, "acting"))
            _among(scene.actions or [], self.actions, "action", (*place, "actions"))
            check_text(scene.text, [*self.known, PLAYER, *self.holdings(PLAYER)], (*place, "text"))
            check_formula(scene.when, self.known, (*place, "when"))
            check_formula(scene.votes_needed or 0, self.known, (*place, "votes_needed"))
            others = ("acting", "actions", "secret") if scene.kind == "talk" else ("turns", "votes_needed")
            for name in sorted(scene.model_fields_set.intersection(others)):
                raise Mistake((*place, name), f'A scene with kind = "{scene.kind}" has no `{name}`.')
            _require(scene.kind == "action" or len(set(present)) > 1, place, "A talk needs two or more players.")

    def check_end(self) -> None:
        check_formula(self.script.ends_when, self.known, ("ends_when",))
        for name, formula in self.script.measures.items():
            check_formula(formula, self.known, ("measures", name))
        for place, question in _each(self.script, "questions"):
            check_text(question.text, [*self.known, PLAYER, *self.holdings(PLAYER)], (*place, "text"))
            _require(not (question.options and question.range), place, "Give `options` or a `range`, not both.")
            _require(len(question.options) != 1, (*place, "options"), "Give two or more options.")
            _distinct([((*place, "options"), each) for each in question.options], [])
            low, high = question.range or (0, 1)
            _require(
                0 < high - low < LONGEST_SCALE,
                (*place, "range"),
                "A range must run from low to high, over 2 to 101 whole numbers.",
            )


def _each(script: Script, kind: str) -> Iterator[tuple[Place, Any]]:
    return (((kind, number), entry) for number, entry in enumerate(getattr(script, kind)))


def _named(script: Script, *kinds: str) -> list[tuple[Place, str]]:
    return [((*place, "name"), entry.name) for kind in kinds for place, entry in _each(script, kind)]


def _distinct(names: Iterable[tuple[Place, str]], reserved: Collection[str]) -> None:
    seen = set[str]()
    for place, name in names:
        _require(key(name), place, f"The name {name!r} needs a letter or a digit.")
        _require(key(name) not in reserved, place, f"The name {name!r} already means something else. Choose another.")
        _require(key(name) not in seen, place, f"The name {name!r} is used twice.")
        seen.add(key(name))


def _among(names: Iterable[str], known: Collection[str], kind: str, place: Place) -> None:
    for name in (name for name in names if key(name) not in known):
        raise Mistake(place, unknown(kind, name, sorted(known)))


def _require(condition: object, place: Place, problem: str) -> None:
    if not condition:
        raise Mistake(place, problem)
