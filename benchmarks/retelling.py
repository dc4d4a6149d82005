"""Whether news keeps its meaning through five tellers, and how accurate each check on it is.

Usage: python benchmarks/retelling.py [chains] [comparing] [small_talk] [conflicts] [--llm SPEC] [--checker SPEC|none]
The LLM is the recorded town's, unless one is named. Add --unchecked to run the chains with the check off.
"""

import argparse
import itertools
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from llmabm import LLMAgent, LLMModel
from llmabm.batch.recordings.catalogue import recipes
from llmabm.cognition import DEFAULT_CHECKER, Mind, pass_on
from llmabm.intervals import share
from llmabm.llm.spec import from_spec
from llmabm.prompts import read_toml

CASES = read_toml(Path(__file__).with_name("retelling_cases.toml"))
NOW = datetime(2025, 6, 2, 9)
HOLDERS = "Ines", "Karl", "Noor", "Walt", "Suki", "Abel", "Faye", "Joel"
HEARERS = "Bram", "Cleo", "Dara", "Emil", "Gwen"
FACTS = [(name, *fact) for name, fact in zip(itertools.cycle(HOLDERS), CASES["facts"])]
IMPORTANCE = 8  # It plays no part here, so the LLM is not asked.


class Village(LLMModel):
    how: dict[str, Any]

    def mind(self) -> Mind:
        return Mind(LLMAgent(self), **self.how)


def show(what: str, outcomes: Sequence[bool]) -> None:
    print(f"{what:<58}{sum(outcomes)} of {len(outcomes)}: {share(outcomes)}", flush=True)


def chains(village: Village) -> None:
    """A fact arrives whole if the last claim has its holder, key word, place and time, and names no teller."""

    async def tell(holder: str, deed: str, key: str, place: str, time: str) -> tuple[bool, list[bool]]:
        mind, were_plain = village.mind(), []
        claim = await mind.remember_claim(f"I {deed} {place} {time}.", NOW, name=holder, importance=IMPORTANCE)
        for speaker, hearer in itertools.pairwise([holder, *HEARERS]):
            told, mind = await pass_on(mind, claim, NOW, speaker=speaker, hearer=hearer), village.mind()
            claim = await mind.remember_speech(told.words, NOW, speaker=speaker, hearer=hearer, importance=IMPORTANCE)
            were_plain.append(told.is_plain)
        needed = [holder, key, place.split()[-1], *re.findall(r"\d+|\w{4,}|May", time.replace("from ", ""))]
        has_all = all(re.search(word, claim.text, re.IGNORECASE) for word in needed)
        is_whole = claim.kind == "hearsay" and has_all and not any(name in claim.text for name in HEARERS)
        print(f"{'whole' if is_whole else 'NOT  '} {holder}: I {deed} {place} {time}. -> {claim.text}")
        return is_whole, were_plain

    whole, plain = zip(*village.think_together(tell(*fact) for fact in FACTS), strict=True)
    show("Arrive whole after five tellers", whole)
    show("Lines said plainly", list(itertools.chain(*plain)))


def comparing(village: Village) -> None:
    """Each fact in the third person, against a rewording and against five kinds of damage."""
    pairs: dict[str, list[tuple[str, str]]] = {}
    for (name, deed, _, place, time), (other, _, _, elsewhere, later) in zip(FACTS[::2], FACTS[1::2], strict=True):
        deed = re.sub(r"\bmy\b", f"{name}'s", re.sub(r"^am\b", "is", deed))
        claim = f"{name} {deed} {place} {time}."
        for kind, retelling in {
            "Passed: reordered": f"{time[0].upper()}{time[1:]}, {name} {deed} {place}.",
            "Caught: another person": claim.replace(name, other),
            "Caught: another place": claim.replace(place, elsewhere),
            "Caught: another time": claim.replace(time, later),
            "Caught: no place": claim.replace(f" {place}", ""),
            "Caught: something added": f"{claim[:-1]}, with the whole family.",
        }.items():
            pairs.setdefault(kind, []).append((claim, retelling))
    mind = village.mind()
    for kind, own in pairs.items():
        found = village.think_together(mind.compare(*pair) for pair in own)
        show(kind, [each.is_whole == kind.startswith("Passed") for each in found])


def small_talk(village: Village) -> None:
    for lines, kind in ("announcements", "hearsay"), ("pleasantries", "talk"):
        people: dict[str, Any] = {"speaker": "Bram", "hearer": "Cleo"}
        heard = (village.mind().remember_speech(each, NOW, importance=IMPORTANCE, **people) for each in CASES[lines])
        show(f"{lines.capitalize()} taken as {kind}", [each.kind == kind for each in village.think_together(heard)])


def conflicts(village: Village) -> None:
    async def doubts(known: str, heard: str) -> bool:
        mind = village.mind()
        await mind.remember(known, NOW, importance=IMPORTANCE)
        memory = await mind.remember_speech(heard, NOW, speaker="Bram", hearer="Cleo", importance=IMPORTANCE)
        return memory.kind == "doubt"

    for pairs in "conflicting", "compatible":
        show(f"Doubted, of {pairs} claims", village.think_together(doubts(*pair) for pair in CASES[pairs]))


def main(arguments: Sequence[str] | None = None) -> None:
    probes = {probe.__name__: probe for probe in (chains, comparing, small_talk, conflicts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probes", nargs="*", default=list(probes))
    parser.add_argument("--llm")
    parser.add_argument("--checker", default=DEFAULT_CHECKER)
    parser.add_argument("--unchecked", action="store_true")
    given, recorded = parser.parse_args(arguments), recipes()["town"]
    llm = from_spec(given.llm) if given.llm else from_spec(recorded.llm, recorded.llm_options)
    for name in given.probes:
        village = Village(llm=llm, seed=0, temperature=0.7, top_p=0.95)
        village.how = {"checker": None if given.checker == "none" else given.checker, "check": not given.unchecked}
        probes[name](village)


if __name__ == "__main__":
    main()
