"""Whether a code is an answer is told from the file's numbering and the codebook, alike in every language."""

import re
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from helpers import shared

from llmabm import InputError
from llmabm.fidelity import compare
from llmabm.respondents import load_sample, persona

PARTY = '[attributes.party]\ncolumn = "p"\nsays = "Your party is {value}."\n'
EDUCATION = '[attributes.education]\ncolumn = "e"\nordered = true\n'
TRUST = '[questions.trust]\ncolumn = "q"\ntext = "Trust?"\nrange = [0, 10]\n'
LANGUAGES = [("Not applicable", "Don't know"), ("Non applicable", "Ne sait pas"), ("不适用", "不知道")]


def people(file, book):
    Path("book.toml").write_text(book, encoding="utf-8")
    found = load_sample(lambda path, read, *args: read(Path(path), *args), file, "book.toml", None, 0, everyone=True)
    return [(persona(who, found.codebook), who) for who in sorted(found.respondents, key=lambda who: int(who.id))]


def labelled(missing_ranges=None, **labels):
    """An SPSS file with a row for each of the codes."""
    data = pd.DataFrame({name: pd.Series(list(own), dtype=float) for name, own in labels.items()})
    pyreadstat.write_sav(data, "s.sav", variable_value_labels=labels, missing_ranges=missing_ranges)
    return "s.sav"


def settled(file, book, key):
    """The codebook with each line that a refusal offers for ``key``, and those refusals."""
    refusals = []
    for _ in range(5):
        try:
            return people(file, book), refusals
        except InputError as error:
            refusals.append(str(error))
            line, section = re.search(rf"write ({key} = \[.*?\]) under (\[.*?\])", str(error)).groups()
            book = book.replace(section, f"{section}\n{line}")
    raise AssertionError(refusals)


@pytest.mark.parametrize(("none", "unsure"), LANGUAGES)
def test_codes_that_stand_apart_are_refused_with_the_line_that_leaves_them_out(none, unsure):
    data = pd.DataFrame({"p": [1, 97, 97], "e": [1, 2, 99], "q": [3, 5, 7]})
    labels = {"p": {1: "Blue", 97: none}, "e": {1: "primary", 2: "secondary", 99: unsure}}
    pyreadstat.write_sav(data, "s.sav", variable_value_labels=labels)
    found, (first, second) = settled("s.sav", PARTY + EDUCATION + TRUST, "missing")
    assert f'is 97 "{none}" an answer? If not, write missing = [97] under [attributes.party]' in first
    assert f'is 99 "{unsure}" an answer? If not, write missing = [99] under [attributes.education]' in second
    assert [(text, who.covariates.get("education")) for text, who in found] == [
        ("Your party is Blue. You have primary.", 1),
        ("You have secondary.", 2),
        ("", None),
    ]


@pytest.mark.parametrize(
    ("codes", "doubtful"),
    [
        ([1, 2, 3], []),
        ([11, 24, 27, 28, 32, 44, 52, 53], []),
        (range(1, 13), []),
        ([1, 2, 3, 8, 9], [8, 9]),
        (range(1, 10), [8, 9]),
        ([*range(10), 98, 99], [98, 99]),
        ([180, 181, 182, 9995, 9997], [9995, 9997]),
        ([1, 2, 3, 4, 55, 77, 88], [55, 77, 88]),
        ([1, 2, 3, 4, 5, 12], [12]),
        ([-2, -1, 0, 1, 2], [-2, -1]),
        ([-1, 1], [-1]),
    ],
)
def test_which_codes_are_in_doubt_and_the_line_that_keeps_them(codes, doubtful):
    found, refusals = settled(labelled(p={code: f"party {code}" for code in codes}), PARTY, "valid")
    assert [f"valid = {doubtful} " in each for each in refusals] == [True] * bool(doubtful)
    assert [who.words["party"] for _, who in found] == [f"party {code}" for code in codes]


def test_negative_codes_and_those_that_the_file_declares_missing_need_no_line():
    file = labelled({"p": [{"lo": 97, "hi": 99}]}, p={-8: "NSP", -1: "Manquant", 1: "Bleu", 2: "Vert", 98: "Refus"})
    assert [who.words.get("party") for _, who in people(file, PARTY)] == [None, None, "Bleu", "Vert", None]


def test_dont_know_that_is_numbered_next_in_line_is_no_level_of_a_scale():
    file = labelled(e={1: "primaire", 2: "secondaire", 3: "Ne sait pas"})
    with pytest.raises(InputError, match=r'3 "Ne sait pas" an answer.* under \[attributes.education\]'):
        people(file, EDUCATION)
    assert [who.covariates.get("education") for _, who in people(file, EDUCATION + "missing = [3]")] == [1, 2, None]


def test_a_label_that_two_unlike_columns_share_is_in_doubt():
    file = labelled(p={1: "Bleu", 2: "Vert", 3: "Sans réponse"}, g={1: "femme", 2: "homme", 3: "Sans réponse"})
    found, _ = settled(file, PARTY + '[attributes.gender]\ncolumn = "g"\n', "missing")
    assert [text for text, _ in found][1:] == ["Your party is Vert. You are homme.", ""]


@pytest.mark.parametrize("none", [none for none, _ in LANGUAGES])
def test_words_with_no_codes_are_answers_unless_they_sound_like_none(none):
    Path("s.csv").write_text("p\nBlue\nNon-partisan\nRefuse Party\n")
    assert len(people("s.csv", PARTY)) == 3
    Path("s.csv").write_text(f"p,q\nBlue,1\n{none},{none}\n{none},3\n", encoding="utf-8")
    with pytest.raises(InputError, match=rf'is "{none}" an answer'):
        people("s.csv", PARTY)
    assert people("s.csv", f'{PARTY}valid = ["{none}"]')[1][0] == f"Your party is {none}."
    found, _ = settled("s.csv", f'{PARTY}missing = ["{none}"]\n{TRUST}', "missing")
    assert [(text, who.answers) for text, who in found] == [
        ("Your party is Blue.", {"trust": 1}),
        ("", {}),
        ("", {"trust": 3}),
    ]


def test_a_label_typed_another_way_is_the_same_label():
    Path("s.csv").write_text("p\nBleu\nbleu.\n\uff22leu\nNON  applicable.\n", encoding="utf-8")
    found = people("s.csv", PARTY + 'missing = ["Non applicable"]')
    assert [who.words.get("party") for _, who in found] == ["Bleu", "Bleu", "Bleu", None]


def test_labels_on_the_points_of_a_scale_cast_no_doubt():
    for labels in {0: "aucune", 5: "moyenne", 10: "totale"}, {code: f"niveau {code}" for code in range(11)}:
        assert [who.answers["trust"] for _, who in people(labelled(q=labels), TRUST)] == list(labels)


@pytest.mark.parametrize("codes", [[1, 2, 3, 8, 9], range(1, 10)])
def test_a_range_that_takes_in_the_codes_for_no_answer_is_refused(codes):
    with pytest.raises(InputError, match=r"missing = \[8, 9\] under \[questions.trust\]"):
        people(labelled(q={code: f"niveau {code}" for code in codes}), TRUST)


def test_denmark_and_namibia_in_a_persona():
    Path("s.csv").write_text("p\nDK\nNA\nZA\n")
    found, (refusal,) = settled("s.csv", PARTY, "valid")
    assert 'is "NA" an answer?' in refusal
    assert [who.words["party"] for _, who in found] == ["DK", "NA", "ZA"]


def test_a_column_that_the_built_in_data_lack_is_refused():
    with pytest.raises(InputError, match="no column 'agee'"):
        people(None, '[attributes.age]\ncolumn = "agee"\nrange = [17, 99]\n')


def test_a_dry_run_shows_each_attributes_values_and_what_was_left_out(cli):
    data = pd.DataFrame({"p": [1, 97, 97, None, 2, 2], "q": [3, 5, 7, 0, 99, 4]})
    pyreadstat.write_sav(data, "s.sav", variable_value_labels={"p": {1: "Bleu", 2: "Vert", 97: "Non applicable"}})
    Path("book.toml").write_text(f"{PARTY}missing = [97]\n{TRUST}")
    said = cli("run", "survey", "--set", "file=s.sav", "--set", "codebook=book.toml", "--dry-run").err
    assert "s.sav has 5 respondents to draw from. 1 of 6 rows have no weight or no answer at all." in said
    assert 'Attribute party: Bleu (1), Vert (1). Left out: 97 "Non applicable" (2), blank (1).' in said
    assert "Question trust: 0 to 7 (5)." in said


def test_the_labels_of_the_real_anes_agree_with_pandas():
    file = shared("anes/anes_2020_stata_example.dta")
    found = people(str(file), '[attributes.race]\ncolumn = "V201549x"\n')
    labels = pd.read_stata(file, columns=["V201549x"])["V201549x"].astype(str)
    assert [who.words.get("race") for _, who in found] == [None if each[0] == "-" else each[3:] for each in labels]


def countries(*codes):
    rows = [(code, human + i % 2, 4 + i % 3) for code, human in zip(codes, (2, 5, 8), strict=True) for i in range(60)]
    return pd.DataFrame(rows, columns=["cntry", "h", "s"])


@pytest.mark.parametrize("last", ["DK", "NA"])
def test_compare_keeps_denmark_and_namibia(last):
    countries("BG", "DE", last).to_csv("t.csv", index=False)
    for data in countries("BG", "DE", last), "t.csv":
        found = compare(data, "h", "s", (0, 10), group="cntry")
        (gap,) = found.values["polarisation"]
        assert (gap["between"], gap["human_gap"]["value"]) == (f"{last} and BG", pytest.approx(6))
        assert f"In cntry: BG (60), DE (60), {last} (60)." in found.statements


@pytest.mark.parametrize(("codes", "more"), [(("BG", "DE", "NA"), "BG,NA,4\n"), ((1, 2, 9), "")])
def test_compare_refuses_a_group_in_doubt_and_either_option_settles_it(cli, codes, more):
    Path("t.csv").write_text(countries(*codes).to_csv(index=False) + more)
    command = "compare", "t.csv", "--human", "h", "--synthetic", "s", "--range", 0, 10, "--group", "cntry"
    last = f"cntry={codes[2]}"
    assert f"If not, add --missing {last}. If so, add --valid {last}." in cli(*command).err
    assert f"{codes[2]} (60)." in cli(*command, "--valid", last).out
    assert "Left out: " in cli(*command, "--missing", last).out


def test_na_among_names_is_a_gap():
    (gap,) = compare(countries("Bulgaria", "Germany", "NA"), "h", "s", (0, 10), group="cntry").values["polarisation"]
    assert gap["between"] == "Germany and Bulgaria"


@pytest.mark.parametrize("label", ["Ne se prononce pas", "NSP", "Non-réponse", "(Refus)", "(Ei osaa sanoa)"])
def test_usual_labels_of_polls_are_asked_about(label):
    Path("s.csv").write_text(f"p\nGauche\n{label}\n", encoding="utf-8")
    with pytest.raises(InputError, match="an answer"):
        people("s.csv", PARTY)


def test_the_line_that_is_offered_does_not_leave_out_the_labelled_ends_of_a_scale():
    Path("s.csv").write_text("p,q\nBleu,Ne sait pas\nBleu,Totale\nBleu,Refus\nBleu,4\n")
    with pytest.raises(InputError, match=r'missing = \["Ne sait pas", "Refus"\].*cannot be read: "Totale"'):
        people("s.csv", PARTY + TRUST)
