"""A player: what it is told, what its actions change, and its closing answers."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from llmabm import History, LLMAgent, MissingAnswer, Refusal, or_missing
from llmabm.cognition.wording import tidy
from llmabm.models.scenario.books import Shortage
from llmabm.models.scenario.checking import GIVE, PLAYER, arguments_by_action
from llmabm.models.scenario.files import Member
from llmabm.models.scenario.form import Action, Agreement, Consequence, Question
from llmabm.models.scenario.formulas import filled, key, value_of
from llmabm.models.scenario.mistakes import Mistake, Place

if TYPE_CHECKING:
    from llmabm.models.scenario.model import Scenario

TOKENS_PER_ANSWER = 100


class Player(LLMAgent):
    """``did`` has the arguments of what it did in the latest scene, under that action's name."""

    model: "Scenario"

    def __init__(self, model: "Scenario", member: Member, values: Mapping[str, Any]) -> None:
        self.name, self.attributes, self.goal = member.name, member.attributes, filled(member.start.goal, values)
        parts = [
            model.premise,
            model.prompts("you_are", name=self.name),
            member.persona if member.place == ("population",) else filled(member.persona, values),
            self.goal and model.prompts("goal", goal=self.goal),
        ]
        super().__init__(model, persona="\n".join(filter(None, parts)))
        self.history = History()
        self.did: dict[str, dict[str, Any]] = {}
        self.answers: dict[str, Any] = {}

    @property
    def holdings(self) -> dict[str, int]:
        return self.model.books.held[key(self.name)]

    def values(self) -> dict[str, Any]:
        return self.model.values({PLAYER: self.name})

    def situation(self) -> str:
        model, say = self.model, self.model.prompts
        others = say("llmabm_comma").join(each.name for each in model.present if each is not self)
        parts = [
            say("round", round=model.current_step, rounds=model.rounds),
            filled(model.scene.text, self.values()),
            say("present", others=others) if others and model.scene.kind == "action" else "",
            self.known_holdings(),
        ]
        return " ".join(filter(None, parts))

    def known_holdings(self) -> str:
        """Its own, the pots', and those of the others' that are ``public``."""
        script, say = self.model.script, self.model.prompts
        parts = [say("you_have", amounts=self._amounts(self.name, script.resources))] if script.resources else []
        for pot in script.pots:
            held, listed = self.model.books.held[key(pot.name)], set(map(key, pot.model_extra or script.resources))
            shown = [each for each in script.resources if held[key(each)] or key(each) in listed]
            parts.append(say("pot_has", name=pot.name, amounts=self._amounts(pot.name, shown)))
        for other in (each for each in self.model.present if each is not self and script.public):
            parts.append(say("has", name=other.name, amounts=self._amounts(other.name, script.public)))
        return " ".join(parts)

    def _amounts(self, holder: str, resources: Sequence[str]) -> str:
        held, say = self.model.books.held[key(holder)], self.model.prompts
        return say("llmabm_comma").join(say("amount", amount=held[key(each)], resource=each) for each in resources)

    def may(self, declared: Action, place: Place) -> bool:
        scene, name = self.model.scene, key(declared.name)
        is_in_scene = name == GIVE or scene.actions is None or name in map(key, scene.actions)
        is_its_own = not declared.players or key(self.name) in map(key, declared.players)
        return is_in_scene and is_its_own and bool(value_of(declared.when, self.values(), (*place, "when")))

    def carry_out(self, declared: Action, place: Place, outcome: str | None, arguments: Mapping[str, Any]) -> str:
        """A player's own numbers can make a formula fail, as 0 does in a division. That refuses the action."""
        model, roles = self.model, {PLAYER: self.name} | as_roles(arguments)
        parts: list[tuple[Consequence, Place]] = [(declared, place)]
        parts += [(each, (*place, "outcomes", n)) for n, each in enumerate(declared.outcomes) if each.name == outcome]
        try:
            if not value_of(declared.only_if, model.values(roles), (*place, "only_if")):
                raise Refusal(model.prompts("not_allowed"))
            texts = [model._enact(part, roles, at) for part, at in parts]
        except Shortage as shortage:
            raise Refusal(model.prompts("shortage", **vars(shortage))) from None
        except Mistake as mistake:
            numbers = [each for each in arguments.values() if isinstance(each, int)]
            if not numbers or (isinstance(mistake.__cause__, ZeroDivisionError) and 0 not in numbers):
                raise
            raise Refusal(str(mistake)) from None
        self.did = {key(declared.name): as_roles(arguments)}
        return " ".join(filter(None, texts))

    def roles_under(self, declared: Agreement, terms: Mapping[str, Any]) -> dict[str, Any]:
        """With what it did that the agreement is about. If it did something else, each of those numbers is 0."""
        about = key(declared.about or "")
        did = (
            dict.fromkeys(arguments_by_action(self.model.script)[about], 0)
            | self.did.get(about, {})
            | {"done": about in self.did}
        )
        return {PLAYER: self.name} | as_roles(terms) | {f"{about}.{name}": value for name, value in did.items()}

    async def answer(self, question: Question) -> None:
        prompt = f"{self.known_holdings()}\n{filled(question.text, self.values())}".strip()
        if question.options:
            asked: Any = self.choose(prompt, question.options, balance=True, private=True, purpose="closing question")
        elif question.range:
            asked = self.rate(prompt, *question.range, private=True, purpose="closing question")
        else:
            asked = self._open_answer(prompt)
        answer = await or_missing(asked)
        self.answers[question.id] = None if isinstance(answer, MissingAnswer) else answer

    async def _open_answer(self, prompt: str) -> str:
        most, purpose = TOKENS_PER_ANSWER, "closing question"
        return tidy(await self.say(prompt, max_tokens=most, allow_cut=True, check=tidy, private=True, purpose=purpose))


def as_roles(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value.name if isinstance(value, Player) else value for name, value in arguments.items()}
