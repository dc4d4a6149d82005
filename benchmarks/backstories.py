"""How often the check on a backstory is right. The stories and their labels are model-written.

Usage: python benchmarks/backstories.py [--llm SPEC] [--llm-option KEY=VALUE]...
"""

import argparse
from collections.abc import Sequence

from llmabm import Assistant, LLMModel
from llmabm.intervals import share
from llmabm.llm import from_spec
from llmabm.population.backstories import conflicts
from llmabm.population.personas import PROMPTS

VALUES = {
    "age": ["18-34", "35-64", "65+"],
    "sex": ["female", "male"],
    "education": ["no degree", "university degree"],
    "area": ["city", "countryside"],
    "work": ["employed", "retired", "student"],
}
STORIES = [
    ("age", "18-34", "I turned 23 last spring, and share a flat with two friends."),
    ("age", "65+", "I have six grandchildren, and we just had our golden wedding."),
    ("age", "35-64", "I am in my late forties, and my eldest has just left home."),
    ("sex", "female", "I am a mother of two, and I keep bees at weekends."),
    ("sex", "male", "I try to be a good husband, and I coach my son's team."),
    ("education", "no degree", "I left school at sixteen, and learned my trade on the job."),
    ("education", "university degree", "I finished my master's in chemistry, and stayed near the lab."),
    ("area", "city", "I live on the ninth floor downtown, and take the subway everywhere."),
    ("area", "countryside", "I live on a farm, twelve miles from the nearest shop."),
    ("work", "retired", "I drove buses for thirty years, and now live on my pension."),
    ("work", "student", "I am in my second year of law school, and revise most nights."),
    ("work", "employed", "I work night shifts at the hospital, and sleep through the mornings."),
    ("age", None, "I like long walks, and I cook for friends on Sundays."),
    ("sex", None, "I grew up by the sea, and still swim when I can."),
    ("education", None, "I have two dogs, and I sing in a choir."),
    ("work", None, "I moved here for love, and never looked back."),
]
"""An attribute, the value of it that the story shows, and the story."""


class Reading(LLMModel):
    prompts_file = PROMPTS


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llm", default="hf:ibm-granite/granite-3.3-2b-instruct")
    parser.add_argument("--llm-option", action="append", default=[])
    given = parser.parse_args(arguments)
    model = Reading(llm=from_spec(given.llm, dict(each.split("=") for each in given.llm_option)), seed=0)
    reader, right = Assistant(model), {True: list[bool](), False: list[bool]()}
    for attribute, shown, story in STORIES:
        value = next(each for each in VALUES[attribute] if each != shown)
        for own in dict.fromkeys([value, shown or value]):
            others = [each for each in VALUES[attribute] if each != own]
            (found,) = model.think_together([conflicts(reader, story, attribute, own, others)])
            right[is_wrong := shown not in (None, own)].append(found == is_wrong)
    for is_wrong, what in (True, "Caught, of stories that conflict"), (False, "Passed, of stories that do not"):
        print(f"{what}: {sum(right[is_wrong])} of {len(right[is_wrong])}, {share(right[is_wrong])}")


if __name__ == "__main__":
    main()
