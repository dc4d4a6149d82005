"""One table, saved in every format by other libraries, must read the same."""

import datetime
import zipfile

import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmabm import InputError
from llmabm.networks import read_network
from llmabm.prompts import read_toml
from llmabm.respondents import read_codebook
from llmabm.tables import binary, dates, numbers, read_records, read_table, read_text, text
from llmabm.training import read_examples

CLEAN = pd.DataFrame(
    {"Name": ["Zoë", "007", "a, b"], "Score": [1.5, None, -2.0], "Day": pd.to_datetime(["2021-01-31"] * 3)}
)
WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "tsv": lambda table, path: table.to_csv(path, index=False, sep="\t", decimal=",", encoding="utf-16"),
    "xlsx": lambda table, path: table.to_excel(path, index=False, startrow=2, startcol=1),
    "dta": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "sav": lambda table, path: pyreadstat.write_sav(table, path),
    "zsav": lambda table, path: pyreadstat.write_sav(table, path, compress=True),
    "parquet": lambda table, path: table.to_parquet(path),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True, date_format="iso"),
}


def column(*cells):
    table = pd.DataFrame({"day": cells}, index=range(2, 2 + len(cells)), dtype=str)
    table.attrs["path"] = "t.csv"
    return table


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, suffix):
    path = tmp_path / f"table.{suffix}"
    WRITERS[suffix](CLEAN, path)
    table = read_table(path, ["name", "points"], {"score": "points"})
    assert table["name"].tolist() == ["Zoë", "007", "a, b"]
    assert numbers(table, "points", allow_missing=True).fillna(99).tolist() == [1.5, 99, -2]
    assert dates(table, "day").tolist() == CLEAN["Day"].tolist()
    assert list(read_table(path, ["day"], only=["name", "absent"])) == ["name", "day"]
    with pytest.raises(InputError, match="no column 'age'"):
        read_table(path, ["age"])


@pytest.mark.parametrize("suffix", ["xlsx", "dta", "sav", "parquet"])
def test_an_edge_list_in_any_format_and_a_damaged_file(tmp_path, suffix):
    path = tmp_path / f"edges.{suffix}"
    WRITERS[suffix](pd.DataFrame({"source": [1, 2], "target": [2, 3], "weight": [1, 0.5]}), path)
    assert read_network(path)["edges"] == [[0, 1, 1], [1, 2, 0.5]]
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(InputError, match="Cannot read"):
        read_network(path)


def test_value_labels_and_declared_missing_values(tmp_path):
    labels = {"party": {1: "Democrat", 2: "Republican"}, "age": {-9: "Refused"}}
    data = pd.DataFrame({"party": [2, 1, 8], "age": [40, -9, 52]})
    pyreadstat.write_sav(data, tmp_path / "t.sav", variable_value_labels=labels, missing_ranges={"party": [8]})
    table = read_table(tmp_path / "t.sav", ["party"])
    assert table.to_dict("list") == {"party": ["Republican", "Democrat", ""], "age": ["40", "-9", "52"]}
    assert numbers(table, "party", allow_missing=True).tolist()[:2] == [2, 1]
    assert read_table(tmp_path / "t.sav", ["party"], codes=True)["party"].tolist() == ["2", "1", ""]


def test_the_sheet_with_the_columns_is_found_unless_two_have_them(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Notes"]}).to_excel(book, sheet_name="Cover", index=False)
        CLEAN.to_excel(book, sheet_name="2020", index=False)
        CLEAN[["Name"]].to_excel(book, sheet_name="2021", index=False)
    assert read_table(tmp_path / "t.xlsx", ["name", "score"]).index.tolist() == [2, 3, 4]
    with pytest.raises(InputError, match=r"sheets \['2020', '2021'\]"):
        read_table(tmp_path / "t.xlsx", ["name"])


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_past_the_limit_is_refused_unread(tmp_path, suffix):
    with (tmp_path / f"big.{suffix}").open("wb") as file:
        file.truncate(text.LARGEST_FILE + 1)
    with pytest.raises(InputError, match="limit of 1 GB"):
        read_table(tmp_path / f"big.{suffix}", ["a"])


def test_compressed_files_are_limited_by_what_they_hold(tmp_path, monkeypatch):
    CLEAN.to_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(binary, "MOST_CELLS", 8)
    with pytest.raises(InputError, match="9 cells"):
        read_table(tmp_path / "t.parquet", ["name"])
    assert len(read_table(tmp_path / "t.parquet", ["name"], only=())) == 3
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", " " * 5000)
    monkeypatch.setattr(binary, "LARGEST_FILE", 1000)
    with pytest.raises(InputError, match="unpacks"):
        read_table(tmp_path / "t.xlsx", ["name"])


@given(
    st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d 10:30", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d %B %Y", "%b %d, %Y", "%d-%b-%Y"]
    ),
)
def test_dates_in_any_spelling(day, spelling):
    days = [day, datetime.date(2021, 1, 31)]
    assert dates(column(*(each.strftime(spelling) for each in days)), "day").dt.date.tolist() == days


@pytest.mark.parametrize(
    "cells", [("01/02/2021",), ("13/01/2021", "01/13/2021"), ("1/13/21",), ("44227",), ("2021-02-30",), ("May",), ("",)]
)
def test_a_date_that_is_not_one_clear_day_is_refused(cells):
    with pytest.raises(InputError, match=r"line 2: .* not one clear day"):
        dates(column(*cells), "day")


def test_a_dot_is_missing_among_decimal_commas_and_half_an_emoji_is_read(tmp_path):
    assert numbers(column("0,84", ".", "1,2"), "day", allow_missing=True).dropna().tolist() == [0.84, 1.2]
    (tmp_path / "t.jsonl").write_text('{"text": "hi \\ud83d"}')
    assert read_table(tmp_path / "t.jsonl", ["text"])["text"].tolist() == ["hi ?"]


def test_every_public_reader_takes_a_path_as_text(tmp_path):
    files = {"ties.csv": "source,target\na,b\n", "rows.jsonl": '{"question": "Q", "answer": "A"}', "a.toml": "a = 1"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert read_text("a.toml") == "a = 1"
    assert read_toml("a.toml") == {"a": 1}
    assert list(read_table("ties.csv", ["source"])["target"]) == ["b"]
    assert list(read_records("rows.jsonl")) == [(1, {"question": "Q", "answer": "A"})]
    assert read_examples("rows.jsonl")[0].answer == "A"
    assert read_network("ties.csv") == read_network(tmp_path / "ties.csv")
    with pytest.raises(InputError, match=r"a\.toml: "):
        read_codebook("a.toml")
