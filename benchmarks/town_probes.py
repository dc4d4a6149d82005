"""Whether each link holds on a given LLM, from hearing news to planning for it, in a mind as full as on a second day.

The news is a resident's oldest memory. After it come two days of their memories from the recorded town.
Usage: python benchmarks/town_probes.py [SPEC [knowing] [whose] [telling] [planning] [importance]]
With no SPEC, or an empty one, the LLM is the recording's.
"""

import functools
import itertools
import re
import sys
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
from scipy.stats import fisher_exact, mannwhitneyu

from llmabm import together
from llmabm.batch import recording
from llmabm.cognition import Memory
from llmabm.intervals import share
from llmabm.llm import Backend
from llmabm.llm.spec import from_spec
from llmabm.models.town import Town
from llmabm.models.town.agents import ROUTINE_IMPORTANCE, Resident
from llmabm.models.town.cast import mentions
from llmabm.models.town.model import START
from llmabm.models.town.news import recall_todays_news
from llmabm.models.town.talk import converse

FEWEST_MEMORIES, DAY = 200, timedelta(days=1)
OF_THE_FACTS = re.compile(r"party|lantern|mayor|election|campaign|candida", re.IGNORECASE)
NEWS = [
    ("Rosa", "I am throwing a lantern party at the cafe on Tuesday from 5 pm to 7 pm. Do come!"),
    ("Tom", "I am running for mayor in next month's election."),
]
HEARSAY = [("Edith", "I hear that Rosa is holding a lantern party at the cafe on Tuesday, from 5 pm to 7 pm.")]
DOINGS = [
    "learning the violin",
    "buying a boat",
    "moving to the coast",
    "training for a marathon",
    "adopting a greyhound",
    "selling a motorbike",
    "having a knee operation",
]
ROUTINE = [
    "Dev is checking the stock at the shop.",
    "Hana is relaxing on a bench at the park.",
    "Gus is gardening at a flower bed at the park.",
    "Edith is eating and drinking at a table at the cafe.",
    "Carl told you that the delivery was late again, and half of the eggs were broken.",
    "Alma told you that Alma finished that long novel at last. The ending was a let-down.",
    "Leo told you that Leo slept badly. The neighbour's dog barked all night.",
    "Mei told you that it should stay dry for the rest of the week.",
]
MAJOR = [
    "The stove at the cafe is on fire.",
    "Bea told you that the college is closing down in July.",
    "Ana told you that there is a concert in the park on Friday at 8 pm.",
    "Lucy told you that Lucy has been offered a job in the city.",
    "My father has been taken to hospital.",
    "Omar told you that the council is going to pull down the old bridge.",
    "I have won the national poetry prize.",
    "Zara told you that Kofi and Zara are engaged!",
]


@functools.cache
def clutter() -> dict[str, list[Memory]]:
    """Each resident's recorded memories, less any that touch on the facts. Others' sightings make up a shortfall."""
    town = recording("town").model()
    town.run_model()
    own = {
        each.name: [m for m in each.mind.memories if m.source != "cast" and not OF_THE_FACTS.search(m.text)]
        for each in town.residents
    }
    sightings = [memory for memory in itertools.chain(*own.values()) if memory.kind == "observation"]
    for name, memories in own.items():
        spare = [memory for memory in sightings if name.split()[0] not in memory.text]
        memories += town.random.sample(spare, max(0, FEWEST_MEMORIES - len(memories)))
    return own


async def hear(resident: Resident, speaker: str, words: str) -> None:
    await resident.mind.remember_speech(words, START - DAY, speaker=speaker, hearer=resident.first_name)


async def live(resident: Resident, heard: Sequence[tuple[str, str]]) -> None:
    """The news on Sunday morning, and then the recorded days as Sunday and Monday."""
    resident.known_places["the cafe"] = None
    await together(*(hear(resident, *line) for line in heard))
    await together(
        *(
            resident.mind.remember(m.text, m.time - DAY, kind=m.kind, source=m.source, importance=m.importance or 1)
            for m in clutter()[resident.name]
        )
    )


def on_tuesday(llm: Backend, heard: Sequence[tuple[str, str]]) -> tuple[Town, list[Resident]]:
    """A town at 7 am, and its residents but for the two whose news it is."""
    town = Town(llm=llm, n=25, max_turns=1, seed=0)
    town.think_together(live(each, heard) for each in town.residents[2:])
    town.now = START + DAY + timedelta(hours=1)
    return town, town.residents[2:]


def show(what: str, outcomes: Sequence[bool]) -> None:
    print(f"{what:<66}{sum(outcomes)} of {len(outcomes)}: {share(outcomes)}", flush=True)


def knowing(llm: Backend) -> None:
    for what, heard in ("One who was told says so", NEWS), ("One who was never told says so", []):
        town, residents = on_tuesday(llm, heard)
        asked = (
            each.mind.knows(town.prompts("knows", topic=fact["topic"]), town.now, about=fact["topic"])
            for each in residents
            for fact in town.facts
        )
        show(what, [answer == "Yes" for answer in town.think_together(asked)])


async def tells_whose(resident: Resident, other: Resident, own: str, theirs: str) -> list[bool]:
    """Each has told the other what they are doing. Does the resident say rightly who is doing which?"""
    mind, people = resident.mind, {"speaker": resident.first_name, "hearer": other.first_name}
    await mind.remember_speech(f"I am {own}.", START - DAY, own=True, importance=ROUTINE_IMPORTANCE, **people)
    await hear(resident, other.first_name, f"I am {theirs}.")
    names = sorted(people.values())
    answers = await together(*(mind.answer(f"Who is {doing}?", resident.model.now, names) for doing in (own, theirs)))
    return [answers[0] == resident.first_name, answers[1] == other.first_name]


def whose(llm: Backend) -> None:
    town, residents = on_tuesday(llm, [])
    doings = itertools.pairwise(itertools.cycle(DOINGS))
    own, theirs = zip(
        *town.think_together(tells_whose(each, town.residents[at], *next(doings)) for at, each in enumerate(residents)),
        strict=True,
    )
    show("Tells their own news from another's", own + theirs)
    show("  Their own", own)
    show("  The other's", theirs)


def telling(llm: Backend) -> None:
    town, residents = on_tuesday(llm, NEWS[:1])
    talks = town.think_together(converse(each, town.resident("Tom")) for each in residents)
    lines = [" ".join(line.words for line in talk.lines) for talk in talks]
    print(*lines, sep="\n", file=sys.stderr)
    show("Tells of the party in their first turn", [mentions(line, town.facts[0]["keywords"]) for line in lines])
    show("  With its hour and place", [mentions(line, [["party"], ["cafe"], ["5", "five"]]) for line in lines])


async def plans_to_attend(resident: Resident) -> bool:
    """Whether a party at the cafe, in its hours, is the day's main event or is added on recalling the day's news.

    The parts of the day around the main event are left out, to save their requests.
    """
    planner, now, places = resident.planner, resident.model.now, resident.places
    planner._end = now.replace(hour=22)
    event = await planner._highlight(
        planner._context(await planner._recall(now), now, places), now, planner._end, places
    )
    planner.parts = [event] if event else []
    await recall_todays_news(resident)
    return any(
        part.place == "the cafe" and part.start.hour < 19 and part.end.hour > 17 and mentions(part.text, [["party"]])
        for part in planner.parts
    )


def planning(llm: Backend) -> None:
    """Towns that differ in what was heard alone."""
    outcomes = {}
    for what, heard in {
        "Invited by the host": NEWS[:1],
        "Heard of it at second hand": HEARSAY,
        "Heard nothing": [],
        "Heard only other news": NEWS[1:],
    }.items():
        town, residents = on_tuesday(llm, heard)
        outcomes[what] = town.think_together(map(plans_to_attend, residents))
        show(f"{what}: plans to go to the party", outcomes[what])
    counts = np.array(list(outcomes.values())).reshape(2, -1)
    print(f"Fisher's exact test: p = {fisher_exact(np.array([counts.sum(1), (~counts).sum(1)])).pvalue:.2g}")


async def rate_both_ways(resident: Resident, text: str) -> list[int]:
    """Our importance, and the likeliest answer when the LLM is simply asked for a number."""
    prompts, scale = resident.model.prompts, [str(value) for value in range(1, 11)]
    prompt = prompts("mind_rating", text=text)
    raw = await resident.score(prompt, scale, prefill="Rating:", instruct=False, persona=prompts("mind_rater"))
    return [await resident.mind.importance(text), *([int(max(raw, key=raw.__getitem__))] if raw else [])]


def importance(llm: Backend) -> None:
    town = Town(llm=llm, n=1, seed=0)
    rated = np.array(town.think_together(rate_both_ways(town.residents[0], text) for text in ROUTINE + MAJOR))
    for way, ratings in zip(("calibrated", "asked for a number"), rated.T, strict=False):
        routine, news = ratings[: len(ROUTINE)], ratings[len(ROUTINE) :]
        above = mannwhitneyu(news, routine).statistic / (len(news) * len(routine))
        print(f"Importance, {way}: routine {routine.mean():.1f}, news {news.mean():.1f}, AUC {above:.2f}", flush=True)


def main(spec: str = "", *names: str) -> None:
    recorded = recording("town")
    llm = from_spec(spec) if spec else from_spec(recorded.llm, recorded.llm_options)
    probes = {probe.__name__: probe for probe in (knowing, whose, planning, telling, importance)}
    for name in names or probes:
        probes[name](llm)


if __name__ == "__main__":
    main(*sys.argv[1:])
