"""Whether the town's mechanisms work on a given LLM: telling, remembering, and planning to attend.

Usage: python benchmarks/town_probes.py [SPEC [telling] [importance] [planning]]
"""

import sys
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
from scipy.stats import fisher_exact, mannwhitneyu

from llmabm import together
from llmabm.models.town import Town
from llmabm.models.town.agents import Resident
from llmabm.models.town.analysis import share
from llmabm.models.town.cast import mentions
from llmabm.models.town.talk import converse

PLANNERS = 8
INVITATION = "I am throwing a lantern party at the cafe on Tuesday from 5 pm to 7 pm. Do come!"
CLUTTER = [
    "Dev is checking the stock at the shop.",
    "Hana is relaxing on a bench at the park.",
    "Gus is gardening at a flower bed at the park.",
    "Edith is eating and drinking at a table at the cafe.",
    'Carl told Bea: "The delivery was late again, and half of the eggs were broken."',
    'Alma told Victor: "I finished that long novel at last. The ending was a let-down."',
    'Leo told Omar: "I slept badly. The neighbour\'s dog barked all night."',
    'Mei told Priya: "It should stay dry for the rest of the week."',
]
BIG_NEWS = [
    "The stove at the cafe is on fire.",
    'Bea told Leo: "The college is closing down in July."',
    'Ana told Mei: "There is a concert in the park on Friday at 8 pm."',
    'Lucy told Samir: "I have been offered a job in the city."',
    "My father has been taken to hospital.",
    'Omar told Dev: "The council is going to pull down the old bridge."',
    "I have won the national poetry prize.",
    'Zara told Nina: "Kofi and I are engaged!"',
]


async def rate_both_ways(resident: Resident, text: str) -> list[int]:
    """Our importance, and the likeliest answer when the LLM is simply asked for a number."""
    prompts, scale = resident.model.prompts, [str(value) for value in range(1, 11)]
    prompt = prompts("mind_rating", text=text)
    raw = await resident.score(prompt, scale, prefill="Rating:", instruct=False, persona=prompts("mind_rater"))
    return [await resident.mind.importance(text), *([int(max(raw, key=raw.__getitem__))] if raw else [])]


async def fill(resident: Resident, invited: bool) -> None:
    """The invitation comes first, so that it is the oldest memory and not the most recent."""
    if invited:
        await resident.remember(f'Rosa told {resident.first_name}: "{INVITATION}"', kind="talk", source="Rosa Medina")
    resident.known_places["the cafe"] = None
    resident.model.now += timedelta(minutes=5)
    await together(*map(resident.remember, CLUTTER))


async def plans_to_attend(resident: Resident) -> tuple[bool, bool]:
    """Whether the day's plan has the cafe at some time during the party, and whether that part names a party."""
    now = resident.model.now
    await resident.planner.plan_day(now, now.replace(hour=22), resident.places)
    start, end = now.replace(hour=17), now.replace(hour=19)
    there = [p for p in resident.planner.parts if p.place == "the cafe" and p.start < end and start < p.end]
    return bool(there), any(mentions(part.text, [["party"]]) for part in there)


def show(what: str, outcomes: Sequence[bool]) -> None:
    print(f"{what:<66}{share(sum(outcomes), len(outcomes))}", flush=True)


def town_with(llm: str, n: int, invited: range) -> Town:
    town = Town(llm=llm, n=n, max_turns=4, seed=0)
    town.think_together(fill(each, index in invited) for index, each in enumerate(town.residents))
    return town


def skip_to_next_morning(town: Town) -> None:
    town.now = town.now.replace(hour=7, minute=0) + timedelta(days=1)


def telling(llm: str) -> None:
    town = town_with(llm, 25, range(1, 13))
    (party,) = (spread for spread in town.chronicle.spreads if spread.name == "party")
    couples = list(zip(town.residents[1:13], town.residents[13:], strict=True))
    talks = town.think_together(converse(*(pair if n % 2 else pair[::-1])) for n, pair in enumerate(couples))
    told = [
        any(line.speaker is teller and mentions(line.words, party.fact["keywords"]) for line in talk.lines)
        for talk, (teller, _) in zip(talks, couples, strict=True)
    ]
    for talk in talks:
        print(*(f"{line.speaker.first_name}: {line.words}" for line in talk.lines), "", sep="\n", file=sys.stderr)
    show("One who has heard the news tells it in a talk", told)

    control = town_with(llm, 25, range(0))
    informed = [hearer for (_, hearer), was_told in zip(couples, told, strict=True) if was_told]
    for what, place, group in (
        ("The hearer says so next morning", town, informed),
        ("One never told says so", control, control.residents[13:]),
    ):
        skip_to_next_morning(place)
        show(what, [row["says"] for row in place.think_together(map(party.interview, group))])


def importance(llm: str) -> None:
    town = Town(llm=llm, n=1, seed=0)
    rated = np.array(town.think_together(rate_both_ways(town.residents[0], text) for text in CLUTTER + BIG_NEWS))
    for way, ratings in zip(("calibrated", "asked for a number"), rated.T, strict=False):
        routine, news = ratings[: len(CLUTTER)], ratings[len(CLUTTER) :]
        above = mannwhitneyu(news, routine).statistic / (len(news) * len(routine))
        print(f"Importance, {way}: routine {routine.mean():.1f}, news {news.mean():.1f}, AUC {above:.2f}", flush=True)


def planning(llm: str) -> None:
    """Two towns that differ in the invitation alone. The first resident is the host, and is left out."""
    counts = []
    for what, invited in ("Invited", range(1, 1 + PLANNERS)), ("The same residents, not invited", range(0)):
        town = town_with(llm, 1 + PLANNERS, invited)
        skip_to_next_morning(town)
        there, named = zip(*town.think_together(map(plans_to_attend, town.residents[1:])), strict=True)
        show(f"{what}: plans to be at the cafe then", there)
        show(f"{what}: and names the party", named)
        counts.append([sum(there), sum(named)])
    for what, count in zip(("being at the cafe", "naming the party"), np.array(counts).T, strict=True):
        print(f"Fisher's exact test on {what}: p = {fisher_exact(np.array([count, PLANNERS - count])).pvalue:.2g}")


def main(llm: str = Town.default_llm, *names: str) -> None:
    probes = {probe.__name__: probe for probe in (telling, importance, planning)}
    for name in names or probes:
        probes[name](llm)


if __name__ == "__main__":
    main(*sys.argv[1:])
