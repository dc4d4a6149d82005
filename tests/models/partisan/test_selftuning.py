"""The examples that `llmabm finetune` trains on."""

import pytest
from helpers import Fake
from partisans import system

from llmabm import InputError, LLMWarning
from llmabm.batch import run
from llmabm.training import Example, read_examples
from llmabm.training.examples import hold_out


def interviewee(question=lambda seed: f" Why {seed}? And more", in_character=True):
    def score(request):
        return [-0.1 if f"I speak as {option}" in request.messages[-1].content else -3 for option in request.options]

    def write(request):
        if "interview questions" in request.messages[-1].content:
            return question(request.seed)
        is_democrat = "a Democrat" in system(request) or not in_character
        return f"I speak as {'a Democrat' if is_democrat else 'a Republican'}, {request.seed}."

    return Fake(score, write)


def test_ten_questions_grow_to_a_hundred_with_twenty_answers_each():
    examples = run("selftuning", "out", llm=interviewee()).table("examples")
    assert examples.groupby("question")["answer"].nunique().tolist() == [20] * 100
    assert examples["question"].str.fullmatch(r"Why \d+\?").sum() == 90 * 20
    assert examples["answer"].str.startswith("I speak as a Republican").all()
    assert examples["rejected"].isna().all()


def test_both_parties_answer_the_same_questions_and_dpo_rejects_the_other(tmp_path):
    small = {"llm": interviewee(), "questions": 15, "answers": 2}
    plain = run("selftuning", "plain", **small).table("examples")
    run("selftuning", "paired", group="democrat", against="republican", **small)
    paired = read_examples(tmp_path / "paired" / "examples.jsonl")
    assert [example.question for example in paired] == plain["question"].tolist()
    assert all("Democrat" in example.answer and "Republican" in example.rejected for example in paired)


@pytest.mark.parametrize("question", [lambda seed: "Why not?", lambda seed: "Why not?" if seed % 2 else "No question."])
def test_a_model_that_runs_out_of_questions_is_reported(question):
    folder = run("selftuning", "out", llm=interviewee(question), questions=20, answers=1)
    assert len(folder.table("examples")) == 11
    assert "too few new questions to reach 20" in folder.summary["statements"][1]


def test_a_blind_reader_checks_that_the_answers_sound_like_their_group():
    small = {"questions": 12, "answers": 2, "check": 6}
    folder = run("selftuning", "good", llm=interviewee(), **small)
    assert list(folder.table("checks")["recognised"]) == [1] * 6
    assert {each[0]["role"] for each in folder.calls.query("purpose == 'check'")["messages"]} == {"user"}
    with pytest.warns(LLMWarning, match="0.00 of the time.* may not sound like that group"):
        run("selftuning", "bad", llm=interviewee(in_character=False), **small)
    assert run("selftuning", "own", llm=interviewee(), persona="You farm.", **small).table("checks").empty


def test_a_reader_that_takes_the_first_name_recognises_nothing():
    llm = Fake(lambda request: [-0.1, -3], interviewee()._write)
    with pytest.warns(LLMWarning, match="0.50 of the time"):
        run("selftuning", "out", llm=llm, questions=12, answers=1)


def test_held_out_questions_are_never_trained_on():
    examples = [Example(f"q{question}", f"a{answer}") for question in range(100) for answer in range(3)]
    seen, unseen = hold_out(examples, 0)
    assert (len(seen), len(unseen)) == (285, 15)
    assert not {each.question for each in seen} & {each.question for each in unseen}


def test_a_blank_example_names_its_line(tmp_path):
    (tmp_path / "e.csv").write_text("Prompt,Chosen,Rejected\nWhy?,Because.,No.\nHow?,,No.\n")
    with pytest.raises(InputError, match="line 3: answer is blank"):
        read_examples(tmp_path / "e.csv")
