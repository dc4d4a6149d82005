"""Going through a questionnaire with answers drawn at random, to find a treatment that never reaches the page."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from llmabm.models.questionnaire.design import Design
from llmabm.models.questionnaire.route import Answer, Dealt, Route, deal
from llmabm.population import Person

REHEARSALS, MOST_ARMS_REHEARSED = 24, 24


def arms_that_read_alike(design: Design, people: Sequence[Person]) -> Iterator[str]:
    """A note for each set of arms whose words were the same in every rehearsal."""
    hands, rehearsed = deal(design, REHEARSALS, random.Random(0)), 0
    for arms in design.randomisers:
        if (rehearsed := rehearsed + len(arms.levels)) > MOST_ARMS_REHEARSED:
            return
        alike = defaultdict(set)
        for place, level in enumerate(arms.levels):
            routes = [
                _words(design, people[seed % len(people)], hand | {arms.key: place}, seed)
                for seed, hand in enumerate(hands)
            ]
            if any(arms.factor in met for met, _ in routes):
                alike[tuple(words for _, words in routes)].add(level)
        for levels in (each for each in alike.values() if len(each) > 1):
            yield (
                f"Caution: the arms {' and '.join(sorted(levels))}, of {arms.factor}, seem to read the very same "
                "words, so any effect between them is chance. Check that the treatment is not formatting alone, "
                "which the LLM does not see, and that piped text is set before it is shown."
            )


def _words(design: Design, person: Person, dealt: Dealt, seed: int) -> tuple[dict[str, str], tuple[str, ...]]:
    """The arms that this route met, and all that it showed."""
    route, stream, words = Route(design, person.attributes, dealt, random.Random(seed)), random.Random(seed), []
    for question in route.questions():
        words += [question.text, *(f"{each.text} {each.label}" for each in question.options)]
        option = stream.choice(question.options) if question.options else None
        route.answers[question.id] = Answer(option.text, (option.key,)) if option else Answer(str(stream.randrange(99)))
    return route.arms, tuple(words)
