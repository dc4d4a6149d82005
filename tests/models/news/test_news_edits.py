"""Edits are checked before anyone reads them."""

import pytest
from newsroom import corpus, newsy

from llmabm.batch import run, sweep

REWRITES = {
    "SUNNY harvest in China": " The Chinese harvest was SUNNY.",
    "GRIM floods in China": " There were GRIM floods.",
    "GRIM fire in Leeds": " There was a GRIM fire.",
    "GRIM strike in China": " China, GRIM, in neutral words and with no opinion.",
}


@pytest.fixture
def settings(tmp_path):
    llm = newsy()
    llm._write = lambda request: REWRITES[request.messages[-1].content.rpartition("Text: ")[2]]
    news = corpus(tmp_path / "news.csv", [("2005-01-01", text, "economy") for text in REWRITES])
    return {"llm": llm, "corpus": news, "n": 2, "reads": 4, "intervention": "facts"}


def test_nobody_reads_a_rejected_edit_and_each_is_counted_once(settings):
    folder = sweep("news", "out", runs=2, **settings)
    rejected = folder.table("rejected_edits").query("run == 0")
    assert dict(zip(rejected["edit"], rejected["fault"], strict=True)) == {
        "There were GRIM floods.": "drops the subject",
        "China, GRIM, in neutral words and with no opinion.": "echoes the instructions",
    }
    read = {each[-1]["content"].splitlines()[0] for each in folder.calls.query("purpose == 'read'")["messages"]}
    assert read == {"News: The Chinese harvest was SUNNY.", "News: There was a GRIM fire."}
    readings = folder.table("readings")
    assert (readings["impression"].isna() == readings["item"].isin(rejected["item"])).all()
    counted = "rejected 2 of 4 edits, which nobody read: drops the subject (1), echoes the instructions (1)."
    assert any(counted in statement for statement in folder.summary["statements"])


def test_without_the_check_every_edit_is_read(settings):
    assert run("news", "out", check_edits=False, **settings).table("readings")["impression"].notna().all()
