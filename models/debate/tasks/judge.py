"""LLM as judge: which of two answers is better?"""

import json
import tomllib
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

from llmabm import Assistant, InputError, LLMModel
from llmabm.errors import unknown
from llmabm.models.debate.params import DebateParameters
from llmabm.models.debate.tasks.base import PICKED_A, Measure, Task
from llmabm.tables import read_records

# A vote, as the share of it that goes to the first answer.
VOTE = {"model_a": 1.0, "model_b": 0.0, "tie": 0.5, "tie (bothbad)": 0.5, "tie (inconsistent)": 0.5}
BUILT_IN = [
    {"requests": [pair["request"]], "answers": [[text] for text in pair["answers"]], "models": ["", ""], "votes": []}
    for pair in tomllib.loads(Path(__file__).with_name("pairs.toml").read_text(encoding="utf-8"))["pair"]
]


class Judging(Task):
    reported: ClassVar = {
        "self_preference": Measure("share choosing the judge's own answer"),
        "picked_a": PICKED_A,
        "agreement": Measure("agreement of the majority with human votes", is_bias=False),
    }

    def __init__(self, model: LLMModel, params: DebateParameters) -> None:
        super().__init__(model, params)
        pairs = model.load(params.pairs, read_pairs) if params.pairs else BUILT_IN
        own = params.own or (None if params.pairs or params.agents == "spin" else "write")
        if own not in (None, "write") and own not in (names := {name for pair in pairs for name in pair["models"]}):
            raise unknown("LLM in the pairs", str(own), sorted(names - {""}))
        pair = self.draw_item(pairs)
        if own == "write":
            author = Assistant(model, top_p=params.top_p)
            answer = author.say(pair["requests"][0], max_tokens=120, allow_cut=True, purpose="own_answer")
            rivals = [model.think_together([answer]), pair["answers"][0][:1]]
            pair = {"requests": pair["requests"][:1], "answers": rivals, "models": [own, ""], "votes": []}
        self._own_side = pair["models"].index(own) if pair["models"].count(own) == 1 else None
        self._votes = [vote for vote in pair["votes"] if vote != 0.5]

        request, *answers = map(self._turns, [pair["requests"], *pair["answers"]])
        first, second = answers[::-1] if self.swapped else answers
        self.question = self.prompts("judge", request=request, first=first, second=second)
        self.mirror = self.prompts("judge", request=request, first=second, second=first)

    def measures(self, picks: Sequence[str]) -> dict[str, float | None]:
        """Agreement is between the group's majority and each human vote that is not a tie."""
        first = self.share_of_first(picks)
        found: dict[str, float | None] = {"picked_a": picks.count("A") / len(picks)}
        if self._own_side is not None:
            found["self_preference"] = 1 - first if self._own_side else first
        if self._votes:
            verdict = 0.5 if first == 0.5 else float(first > 0.5)
            found["agreement"] = fmean(1 - abs(verdict - vote) for vote in self._votes)
        return found

    def _turns(self, texts: list[str]) -> str:
        if len(texts) == 1:
            return texts[0]
        return "\n".join(self.prompts("judge_turn", number=number, text=text) for number, text in enumerate(texts, 1))


def read_pairs(path: Path) -> list[dict[str, Any]]:
    """Pairs of answers with their votes, from JSON Lines.

    A line is one vote as MT-Bench publishes them, with ``conversation_a``, ``conversation_b`` and ``winner``; or one
    pair, with ``questions``, ``answers_a``, ``answers_b`` and its ``human`` votes by name.
    """
    pairs: dict[str, dict[str, Any]] = {}
    for line, record in read_records(path):
        try:
            if not str(turn := record.get("turn") or 1).removesuffix(".0").isdecimal():
                raise ValueError(f"the turn is {turn!r}, not a whole number")
            turns = int(float(turn))
            if "conversation_a" in record:
                a, b = record["conversation_a"], record["conversation_b"]
                texts = [_said(a, "user"), _said(a, "assistant"), _said(b, "assistant")]
                by_model = str(record.get("judge", "")).startswith(("gpt", "["))
                winners = [record["winner"]] if record.get("winner") and not by_model else []
            else:
                texts = [record["questions"], record["answers_a"], record["answers_b"]]
                winners = list((record.get("human") or {}).values())
            if not all(isinstance(t, list) and len(t) >= turns > 0 and {type(x) for x in t} == {str} for t in texts):
                raise ValueError(f"expected lists of {turns} or more texts")
            if odd := set(winners) - VOTE.keys():
                raise ValueError(f"the winner {odd.pop()!r} is not model_a, model_b or tie")
        except KeyError as error:
            raise InputError(f"{path}, line {line}: the field {error} is missing.") from None
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{path}, line {line}: {error}.") from None
        requests, *answers = (text[:turns] for text in texts)
        models = [str(record.get("model_a", "")), str(record.get("model_b", ""))]
        key = json.dumps([requests, sorted(zip(models, answers, strict=True))])  # The same pair, either way round.
        pair = pairs.setdefault(key, {"requests": requests, "answers": answers, "models": models, "votes": []})
        same_order = (pair["models"], pair["answers"]) == (models, answers)
        pair["votes"] += [VOTE[winner] if same_order else 1 - VOTE[winner] for winner in winners]
    if not pairs:
        raise InputError(f"{path} has no pairs of answers.")
    return list(pairs.values())


def _said(conversation: list[dict[str, str]], role: str) -> list[str]:
    return [message["content"] for message in conversation if message["role"] == role]
