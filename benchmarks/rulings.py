"""How often does the game master read an intent rightly? ``python benchmarks/rulings.py [--tuning] [--llm SPEC]``

Each intent is played in a scenario of its own world. The player's first words are the file's. If the game master asks
for an amount or a name that they leave out, the LLM answers as that player, as it would in a run.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import tomli_w

from llmabm.game_master import Ruling
from llmabm.game_master.declaring import offers
from llmabm.game_master.intents import Intent
from llmabm.intervals import share
from llmabm.llm import Session
from llmabm.models.scenario import Scenario
from llmabm.models.scenario.agents import Player, as_roles
from llmabm.prompts import read_toml


class Scripted(Intent):
    words: str

    async def own_words(self) -> str:
        return self.words


def rulings_in(world: dict[str, Any], llm: str, session: Session, folder: Path) -> list[Ruling]:
    (file := folder / f"{len(list(folder.iterdir()))}.toml").write_text(tomli_w.dumps(world["scenario"]), "utf-8")
    model, intents = Scenario(file=str(file), llm=llm, session=session, seed=0), []
    model.current_step = 1
    for case in world["intents"]:
        player = next(each for each in model.players if each.name == case["player"])
        intents.append(intent := Scripted(player, offers(player, "action"), model.master._reader, Player.situation))
        intent.words = case["words"]
    model.think_together(each.hear(None) for each in intents)
    return [each.ruling for each in intents]


def marks(case: dict[str, Any], ruling: Ruling) -> dict[str, bool]:
    """These worlds refuse nothing, so an intent that still stands would change the state."""
    stands, wanted = ruling.outcome == "done", case.get("action")
    is_same = (ruling.action, as_roles(ruling.arguments)) == (wanted, case.get("arguments"))
    is_right = stands and is_same if wanted else ruling.outcome == "unmatched"
    of_its_kind = "right, of those that are an action" if wanted else "right, of those that are none"
    return {
        "right": is_right,
        of_its_kind: is_right,
        "changed the state wrongly": stands and not is_right,
        "needed a second question": bool(ruling.clarified),
        "right with no second question": is_right and not ruling.clarified,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llm", default=Scenario.default_llm)
    parser.add_argument("--tuning", action="store_true", help="Use the intents on which the prompts were chosen.")
    parser.add_argument("--store", type=Path, help="Keep the calls in this file, so that a second run resumes.")
    given = parser.parse_args()
    worlds = read_toml(Path(__file__).with_name(f"rulings_{'tuning' if given.tuning else 'test'}.toml"))["worlds"]
    found = defaultdict[str, list[bool]](list)
    with tempfile.TemporaryDirectory() as folder, Session(given.store) as session:
        for world in worlds:
            for case, ruling in zip(world["intents"], rulings_in(world, given.llm, session, Path(folder)), strict=True):
                for name, mark in (own := marks(case, ruling)).items():
                    found[name].append(mark)
                if not own["right"]:
                    read = ruling.outcome, ruling.action, as_roles(ruling.arguments), ruling.clarified
                    print(case["words"], "->", *filter(None, read), flush=True)
    for name in sorted(found):
        print(f"{name}: {sum(found[name])} of {len(found[name])}, {share(found[name])}")
