"""Text encodings, and the exports of survey and news services."""

import json
from pathlib import Path

import pandas as pd
import pytest
from helpers import INPUTS
from hypothesis import given
from hypothesis import strategies as st

from llmabm import InputError
from llmabm.fidelity import compare
from llmabm.tables import read_records, read_table, read_text


@pytest.mark.parametrize(
    ("name", "first", "encoding"), [("gbk", "李明", "GB18030"), ("cp1251", "Иван", "Windows-1251")]
)
def test_excels_csv_on_chinese_and_russian_windows(name, first, encoding):
    with pytest.warns(UserWarning, match=f"not valid UTF-8, and was read as {encoding}"):
        assert read_table(INPUTS / f"personas_{name}.csv", ["name", "persona"])["name"].iloc[0] == first


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1252", text) for text in ("Zoë", "naïve", "£5", "don\u2019t “ask”", "Émile, 20°C, ½", "Søren Muñoz Müller")]
    + [("cp932", "東京に住む高校の先生です"), ("cp949", "서울에 사는 교사입니다"), ("big5", "住在台北的中學老師")],
)
def test_windows_code_pages(encoding, text):
    Path("t.csv").write_bytes(f"name,note\r\nAna,{text}\r\n".encode(encoding))
    with pytest.warns(UserWarning, match="was read as"):
        assert read_text("t.csv") == f"name,note\nAna,{text}\n"


@pytest.mark.filterwarnings("error")
@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r\ufeff")), st.integers(0, 2))
def test_unicode_is_read_exactly_and_with_no_warning(tmp_path_factory, text, which):
    path = tmp_path_factory.getbasetemp() / "unicode.txt"
    path.write_bytes(text.encode(["utf-8", "utf-8-sig", "utf-16"][which]))
    assert read_text(path) == text


def test_the_whole_file_decides_its_encoding_and_a_stray_byte_is_not_passed_in_silence():
    Path("late.txt").write_text("plain\n" * 100_000 + "Zoë", encoding="utf-8")
    assert read_text("late.txt").endswith("Zoë")
    Path("stray.txt").write_bytes("Zoë, José".encode() + b" don\x92t")
    with pytest.warns(UserWarning, match="not valid UTF-8.* garbled"):
        read_text("stray.txt")


@pytest.mark.parametrize(
    ("name", "human", "synthetic"), [("qualtrics", "Q1", "Q1_llm"), ("surveymonkey", "Warmth", "Model warmth")]
)
def test_survey_exports_as_csv_and_as_workbooks(name, human, synthetic):
    rows = pd.read_csv(INPUTS / f"{name}.csv", header=None)
    rows[~rows[0].str.contains("ImportId", na=False)].to_excel("export.xlsx", header=False, index=False)
    for path in INPUTS / f"{name}.csv", "export.xlsx":
        (row,) = compare(path, human, synthetic, (0, 100)).values["questions"]
        assert (row["n"], row["human_mean"], row["synthetic_mean"]) == (4, 55, 52.5)


def test_each_part_of_a_surveymonkey_question_is_a_column():
    Path("t.csv").write_text("Respondent ID,Trust,,Vote,\n,Press,Courts,Response,Other\n7,4,2,,Green\n")
    expected = {"respondent_id": "7", "trust_press": "4", "trust_courts": "2", "vote": "", "vote_other": "Green"}
    assert read_table("t.csv", ["trust_courts"]).to_dict("index") == {3: expected}


def test_a_first_row_that_only_resembles_a_header_is_data():
    Path("t.csv").write_text("Respondent ID,kind\n,Question\n2,Response\n")
    assert read_table("t.csv", ["kind"])["kind"].tolist() == ["Question", "Response"]


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        (
            (INPUTS / "quote_first.tsv").read_text(),
            ['"We will talk," the minister said on Monday.', "Trade rose in March."],
        ),
        ('date\ttext\n1\t"Never closed\n2\tA pipe of 5"\n', ['"Never closed', 'A pipe of 5"']),
        ('date\ttext\n1\t"""Yes,"" he said"\n2\t"Two\nlines"\n', ['"Yes," he said', "Two\nlines"]),
    ],
)
def test_tab_separated_cells_with_and_without_quoting(text, cells):
    Path("t.tsv").write_text(text)
    assert read_table("t.tsv", ["date", "text"])["text"].tolist() == cells


def test_a_quotation_that_is_never_closed_is_named_where_it_opens():
    Path("t.csv").write_text('date,text\n1,ok\n2,"Never closed\n3,more\n')
    with pytest.raises(InputError, match=r"line 3: .* opens with a quotation mark"):
        read_table("t.csv", ["text"])


def test_records_inside_an_envelope():
    envelope = json.loads((INPUTS / "newsapi.json").read_text())
    titles = [article["title"] for article in envelope["articles"]]
    Path("deep.json").write_text(json.dumps({"response": envelope}))
    Path("pages.jsonl").write_text("\n".join(json.dumps({"articles": [each]}) for each in envelope["articles"]))
    Path("errors.json").write_text(json.dumps(envelope | {"errors": [{"code": 1}]}))
    for path in INPUTS / "newsapi.json", "deep.json", "pages.jsonl", "errors.json":
        table = read_table(path, ["title"])
        assert (table["title"].tolist(), set(table["source_name"])) == (titles, {"Daily Example"})
    assert list(read_records("deep.json")) == list(enumerate(envelope["articles"], 1))

    Path("two.json").write_text(json.dumps(envelope | {"older": envelope["articles"]}))
    with pytest.raises(InputError, match=r"lists \['articles', 'older'\]"):
        read_table("two.json", ["title"])


def test_a_record_that_holds_a_list_is_no_envelope():
    record = {"title": "Own", "related": [{"title": "Other"}]}
    Path("one.jsonl").write_text(json.dumps(record))
    assert list(read_records("one.jsonl")) == [(1, record)]
    assert read_table("one.jsonl", ["title"])["title"].tolist() == ["Own"]
