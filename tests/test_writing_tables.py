"""Tables for R, Stata and SPSS, read back by another library than the one that wrote each."""

from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

from llmabm import InputError
from llmabm.tables import read_table, write_table

SAID = ["=1+1", '- "Größe", 大\nand a second line', "", "x" * 3000]


@pytest.fixture
def table():
    cells = {"Age group": ["old", "young", "", "old"], "by": [-2, 0, None, 7], "zip": ["007", "1", "2", "3"]}
    table = pd.DataFrame(cells | {"said": SAID}, dtype=object)
    table.attrs = {"labels": {"Age group": {"5": "young", "9": "old"}}, "titles": {"said": "Why? " + "é" * 300}}
    return table


@pytest.mark.parametrize(("suffix", "read"), [(".dta", pyreadstat.read_dta), (".sav", pyreadstat.read_sav)])
def test_labels_titles_and_text_survive(table, suffix, read):
    write_table(table, f"t{suffix}")
    data, about = read(f"t{suffix}")
    assert list(data) == ["Age_group", "vby", "zip", "said"]
    assert list(data["said"]) == SAID
    assert list(data["Age_group"].fillna(0)) == [9, 5, 0, 9]
    assert (list(data["vby"].fillna(99)), data["zip"][0]) == ([-2, 0, 99, 7], "007")
    assert about.variable_value_labels == {"Age_group": {5: "young", 9: "old"}}
    assert about.column_labels[0] == "Age group"
    assert about.column_labels[3].startswith("Why? éé")
    assert list(read_table(f"t{suffix}", [])["age_group"]) == list(table["Age group"])


def test_a_label_too_long_for_spss_leaves_its_column_as_text():
    table = pd.DataFrame({"a": ["y" * 121, "n"]})
    table.attrs["labels"] = {"a": {"1": "y" * 121, "2": "n"}}
    write_table(table, "t.sav")
    assert list(pyreadstat.read_sav("t.sav")[0]["a"]) == list(table["a"])


def test_in_csv_no_text_is_a_formula_and_numbers_are_left_alone(table):
    write_table(table.assign(zip=["-2", "+2", "a\rb", "@a"]), "t.csv")
    back = pd.read_csv("t.csv", dtype=str, keep_default_na=False)
    assert list(back["by"]) == ["-2", "0", "", "7"]
    assert list(back["zip"]) == ["-2", "'+2", "a\rb", "'@a"]
    assert list(back["said"][:2]) == [f"'{text}" for text in SAID[:2]]


def test_nothing_is_replaced_unasked(table):
    Path("t.csv").write_text("mine")
    for path, error in [("t.csv", "exists already"), ("t.rds", "must end in"), ("no/t.csv", "folder does not exist")]:
        with pytest.raises(InputError, match=error):
            write_table(table, path)
    assert Path("t.csv").read_text() == "mine"


def test_qualtrics_columns_with_one_name_are_told_apart_by_their_ids():
    ids = ",".join(f'"{{""ImportId"":""{each}""}}"' for each in ("QID1_1", "QID7_1"))
    Path("q.csv").write_text(f"Q2_1,Q2_1\nHow?,How?\n{ids}\n4,\n,5\n")
    assert read_table("q.csv", []).to_dict("list") == {"q2_1_qid1_1": ["4", ""], "q2_1_qid7_1": ["", "5"]}
