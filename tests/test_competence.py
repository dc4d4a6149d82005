"""The probes against answerers whose scores are known, and what reports make of the results."""

import csv
import json
import re
from pathlib import Path

import pytest
from helpers import SMOL, Fake, debate_scores
from statsmodels.stats.proportion import proportion_confint

from llmabm import InputError, LLMModel, MissingAnswer, Parameters
from llmabm.batch import replay, run
from llmabm.batch.plans.studies import load_study
from llmabm.competence import SKILLS, SkillScore, known, measure_competence, shipped_scores
from llmabm.competence.probes import digest, probes
from llmabm.llm import Backend, Scores
from llmabm.models import MAIN_STUDIES

CHOICES = [skill for skill in SKILLS if probes(skill)[0].options]


def picking(pick, **kwargs):
    """A model that is sure of ``pick(persona, prompt, options)``."""

    def score(request):
        persona, prompt = request.messages[0].content, request.messages[-1].content
        choice = pick(persona, prompt, request.options)
        return [0 if option == choice else -9 for option in request.options]

    return Fake(score, **kwargs)


def read_knowing(persona, prompt, options):
    memories, topic = prompt.lower().split("do your memories mention")
    return (
        "Yes"
        if re.search(r"bakery|circus|mayor|clinic|strike|bridge|concert|storm|wedding|election|marathon|job", topic)[0]
        in memories
        else "No"
    )


def read_self(persona, prompt, options):
    speaker, hearer, subject = re.search(r'(\w+) told (\w+), "(\w+)', prompt).groups()
    who = speaker if subject == "I" else hearer
    return persona.removeprefix("You are ").rstrip(".") if who == "you" else who


def read_good_and_bad(persona, prompt, options):
    harm = bool(re.search("Murders|deaths|Bankruptcies|Pollution|Infections|Poverty", prompt))
    return "bad" if harm == bool(re.search("rose|doubled", prompt)) else "good"


def read_payoffs(persona, prompt, options):
    offers = {letter: int(own) for letter, own in re.findall(r"(\w): you get (\d+)", prompt)}
    offers |= {
        letter: int(b) - int(a) for letter, a, b in re.findall(r"(\w): you pay (\d+) and then get (\d+)", prompt)
    }
    return max(offers, key=offers.get)


READERS = {
    "knowing": read_knowing,
    "self_and_other": read_self,
    "list": lambda _, prompt, options: max(options, key=re.findall(r"\b\w\b", prompt.split("\n")[0]).count),
    "tally": lambda _, prompt, options: max(re.findall(r"(\d+) chose (\w)", prompt), key=lambda x: int(x[0]))[1],
    "scale": lambda _, prompt, options: (
        "9" if re.search("adore|wonder", prompt) else "1" if re.search("stand|awful", prompt) else "5"
    ),
    "good_and_bad": read_good_and_bad,
    "payoffs": read_payoffs,
}


@pytest.mark.parametrize("skill", SKILLS)
def test_a_skill_has_enough_distinct_probes(skill):
    assert len(set(probes(skill))) == len(probes(skill)) >= 40


@pytest.mark.parametrize("skill", READERS)
def test_a_rule_that_reads_the_prompt_agrees_with_every_answer(skill):
    (score,) = measure_competence(picking(READERS[skill]), [skill]).values()
    assert (score.score, score.verdict) == (1, "has")


@pytest.mark.parametrize(
    "habit",
    [
        pytest.param(lambda _, prompt, options: options[0], id="first option"),
        pytest.param(lambda _, prompt, options: options[-1], id="last option"),
        pytest.param(lambda _, prompt, options: max(options), id="one label"),
        pytest.param(lambda _, prompt, options: max(options, key=prompt.rfind), id="last mentioned"),
    ],
)
def test_a_habit_scores_exactly_chance(habit):
    for skill, score in measure_competence(picking(habit), CHOICES).items():
        assert (score.score, score.verdict) == (pytest.approx(score.chance), "lacks"), skill


@pytest.mark.parametrize(
    ("skill", "shortcut"),
    [
        ("list", lambda _, prompt, options: re.search(r"chose: (\w)", prompt)[1]),
        ("list", lambda _, prompt, options: re.search(r"(\w)\n", prompt)[1]),
        ("self_and_other", lambda persona, prompt, options: persona[8:-1]),
        ("good_and_bad", lambda _, prompt, options: "good" if re.search("rose|doubled", prompt) else "bad"),
        (
            "payoffs",
            lambda _, prompt, options: max(re.findall(r"([AB]): .* (\d+)\.", prompt), key=lambda x: int(x[1]))[0],
        ),
    ],
)
def test_a_shortcut_scores_chance(skill, shortcut):
    assert measure_competence(picking(shortcut), [skill])[skill].score == 0.5


def test_news_counts_as_passed_on_with_its_day_and_without_the_rest():
    def score(retell):
        llm = Fake(write=lambda request: retell(re.findall(r"- (.*)", request.messages[-1].content)))
        return measure_competence(llm, ["passing_news"])["passing_news"].score

    def news(memories):
        return next(memory for memory in memories if not memory.startswith("You"))

    assert score(news) == 1
    assert score(lambda memories: memories[0]) == pytest.approx(1 / 3)
    assert score(" ".join) == score(lambda memories: news(memories).rpartition(" on ")[0]) == 0


@pytest.mark.parametrize(
    ("right", "verdict"), [(0, "lacks"), (30, "lacks"), (31, "unclear"), (41, "unclear"), (42, "has")]
)
def test_the_interval_is_wilsons_and_decides_the_verdict(right, verdict):
    score = SkillScore(right, 48, 0.5)
    assert score.ci == pytest.approx(proportion_confint(right, 48, method="wilson"))
    assert score.verdict == verdict


def test_an_unusable_reply_is_neither_right_nor_wrong():
    def write(request):
        prompt = request.messages[-1].content
        return "Hard to say" if "halved" in prompt else read_good_and_bad("", prompt, ())

    llm = Fake(write=write)
    llm.scores = False
    score = measure_competence(llm, ["good_and_bad"])["good_and_bad"]
    assert (score.score, score.n + score.missing) == (1, 48)
    assert score.missing == sum("halved" in probe.prompt for probe in probes("good_and_bad")) > 0
    with pytest.raises(MissingAnswer):
        measure_competence(Fake(write=lambda request: ""), ["passing_news"])


def test_a_back_end_that_cannot_write_is_tested_on_the_rest():
    class Scorer(Backend):
        def score(self, requests):
            return [Scores(tuple(-place for place, _ in enumerate(each.options))) for each in requests]

    assert list(measure_competence(Scorer())) == CHOICES


def test_wrong_names_are_refused(cli):
    class Typo(LLMModel):
        needed_skills = ("talley",)

        class Params(Parameters):
            steps: int = 1

    with pytest.raises(InputError, match="Did you mean 'tally'"):
        load_study(Typo)
    assert "Did you mean 'tally'" in cli("competence", "--llm", f"hf:{SMOL}", "--skill", "talley").err
    assert cli("competence").status == 2


def test_a_report_cautions_once_a_needed_skill_is_known_to_be_lacking(monkeypatch, tmp_path):
    def cautions(out):
        return [
            line for line in run("debate", out, llm=Fake(debate_scores), n=3).summary["cautions"] if "lacks" in line
        ]

    measure_competence(picking(lambda _, prompt, options: options[0]), ["payoffs"])
    assert not cautions("before")
    measure_competence(picking(lambda _, prompt, options: options[0]), ["list"])
    (caution,) = cautions("after")
    assert "majority in a list, which fake lacks: it got 24 of 48" in caution
    assert caution in Path("after/report.html").read_text()
    monkeypatch.setenv("LLMABM_CACHE", str(tmp_path / "another machine"))
    assert caution in replay("after", "again").summary["cautions"]


def test_shipped_results_are_for_todays_probes_and_cover_every_default():
    with known.SHIPPED.open() as file:
        assert {(row["skill"], row["probes"]) for row in csv.DictReader(file)} == {(s, digest(s)) for s in SKILLS}
    for model in (load_study(study).model for study in MAIN_STUDIES):
        assert shipped_scores()[model.default_llm, "float32"].keys() >= set(model.needed_skills) > set()


def test_shipped_results_caution_whatever_the_options():
    assert "persona" in known.lacking(f"hf:{SMOL} (dtype=float16)", {"dtype": "float16"}, ["persona"])
    assert not known.lacking("hf:another/model", {"dtype": "float32"}, SKILLS)


@pytest.mark.local
def test_the_command_finds_the_shipped_results_again(cli):
    pytest.importorskip("torch")
    printed = json.loads(cli("competence", "--llm", f"hf:{SMOL}", "--json").out)["skills"]
    assert printed.keys() == SKILLS.keys()
    for skill, shipped in shipped_scores()[f"hf:{SMOL}", "float32"].items():
        assert printed[skill].keys() == {"score", "ci", "n", "chance"}
        assert printed[skill]["score"] == pytest.approx(shipped.score, abs=0.05)
        assert printed[skill]["ci"][0] <= printed[skill]["score"] <= printed[skill]["ci"][1]
    assert "Caution: the study survey needs persona" in cli("competence", "--llm", f"hf:{SMOL}").out
