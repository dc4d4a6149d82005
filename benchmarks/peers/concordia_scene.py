"""One round of a scene in Concordia, in its own environment, on a stand-in LLM that counts what it is asked.

It reads the scene as JSON, and prints the counts as JSON.
"""

import contextlib
import json
import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from concordia.language_model.language_model import LanguageModel
from concordia.prefabs.entity import minimal
from concordia.prefabs.game_master import generic
from concordia.prefabs.simulation.generic import Simulation
from concordia.typing.prefab import Config, InstanceConfig, Role

ASKED = "What does {name} do?"


class Counting(LanguageModel):  # type: ignore[misc]
    def __init__(self, line: str) -> None:
        self.line, self.prompts = line, list[str]()

    def sample_text(self, prompt: str, **_: Any) -> str:
        self.prompts.append(prompt)
        asks_for_a_form = "output_type" in prompt[-3000:] and "format" in prompt[-3000:]
        return json.dumps({"call_to_action": ASKED, "output_type": "free"}) if asks_for_a_form else self.line

    def sample_choice(self, prompt: str, responses: Sequence[str], **_: Any) -> tuple[int, str, dict[str, Any]]:
        self.prompts.append(prompt)
        going_on = re.findall(r"\((\w)\) No$", prompt[-200:], re.MULTILINE)  # It is asked whether the game is over.
        answer = going_on[-1] if going_on else responses[0]
        return list(responses).index(answer), answer, {}


def one_round(scene: dict[str, Any]) -> dict[str, int]:
    """With its smallest player, and its generic game master, which is spared from choosing who acts next."""
    names = scene["names"]
    players = [InstanceConfig("player", Role.ENTITY, {"name": name, "goal": scene["goal"]}) for name in names]
    master = {"name": "default rules", "acting_order": "fixed"}
    config = Config(
        default_premise=scene["premise"],
        default_max_steps=len(names),
        prefabs={"player": minimal.Entity(), "master": generic.GameMaster()},
        instances=[*players, InstanceConfig("master", Role.GAME_MASTER, master)],
    )
    llm = Counting(scene["line"])
    with contextlib.redirect_stdout(sys.stderr):
        Simulation(config, llm, lambda text: np.ones(3)).play()
    acted = sum(any(ASKED.format(name=name) in prompt[-300:] for prompt in llm.prompts) for name in names)
    return {"acted": acted, "calls": len(llm.prompts), "characters": sum(map(len, llm.prompts))}


if __name__ == "__main__":
    print(json.dumps(one_round(json.load(sys.stdin))))
