"""Joining and labelling the parts of a report."""

import pandas as pd

from llmabm import Findings, Plot
from llmabm.analysis import by_setting
from llmabm.intervals import Estimate


def part(size):
    rows = [{"size": size, "mean": Estimate(size, 0.5, size - 1, size + 1)}]
    said = Findings(["Found."], plots=[Plot("curve", None, "A curve.")], methods="So.", transcripts={"Talk": []})
    return said + Findings.of_rows("means", rows) + Findings.of_rows("more", rows, "More")


def test_each_setting_labels_its_own_parts():
    found = by_setting([({"n": 1}, 10), ({"n": 2}, 20)], part)
    assert found.statements == ["n=1: Found.", "n=2: Found."]
    assert [plot.caption for plot in found.plots] == ["n=1: A curve.", "n=2: A curve."]
    assert (found.methods, list(found.transcripts)) == ("So.", ["n=1: Talk", "n=2: Talk"])
    shown = [
        {"n": 1, "size": 10, "mean": "10.00 (9.00 to 11.00)"},
        {"n": 2, "size": 20, "mean": "20.00 (19.00 to 21.00)"},
    ]
    assert found.table.to_dict("records") == found.more_tables["More"].to_dict("records") == shown
    assert found.values["means"][1] == {"n": 2, "size": 20, "mean": {"value": 20, "se": 0.5, "low": 19, "high": 21}}


def test_one_setting_gets_no_label():
    assert by_setting([({}, 1)], part).statements == ["Found."]


def test_many_settings_keep_their_rows_and_say_that_figures_are_left_out():
    found = by_setting([({"n": n}, n) for n in range(15)], part)
    assert (len(found.table), len(found.plots)) == (15, 12)
    assert found.statements[-1].startswith("3 more settings")


def test_a_count_stays_whole_beside_a_table_that_lacks_it():
    found = Findings(table=pd.DataFrame({"runs": [3]})) + Findings(table=pd.DataFrame({"share": [0.5]}))
    assert repr(found.table["runs"][0]) == "3"
