"""The map, cast and facts that a teacher edits: each mistake is refused with its line."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from townsfolk import lived, table, town

from llmabm import InputError
from llmabm.models.town.cast import mentions, read_cast
from llmabm.models.town.files import OWN_FILES, read_world
from llmabm.models.town.layout import read_map

MAP = """; A hamlet.
[drawing]
#########
#b.#t...#
#H1+.C1.#
#########
[places]
H = the hut: room
C = the cafe: hall
[objects]
b = bed: resting
t = table: eating
"""
CAST = """name,age,job,traits,home,work,wakes,sleeps,knows,ties
Ann Lee,30,a cook,calm,the hut,the cafe,6,22,,Ben Roy: friend
Ben Roy,31,a poet,wry,The Hut,,6,2,the cafe,
"""
FACTS = """fact,holder,memory,topic,keywords,place,day,start,end
fete,Ann Lee,I am holding a lantern party.,the party,party,the cafe,Monday,8,9
"""  # Released files of facts have the column keywords.


def hamlet(old="", new=""):
    texts = {"map": MAP, "cast": CAST, "facts": FACTS}
    assert old in "".join(texts.values())
    for name, text in texts.items():
        Path(f"{name}.txt").write_text(text.replace(old, new, 1) if old else text, encoding="utf-8")
    return {"n": 2} | {name: f"{name}.txt" for name in texts}


def test_a_population_takes_the_casts_places_and_its_facts():
    Path("people.csv").write_text("name,age,job\nAda Moss,70,\nBo Ng,19,a nurse\nCy Roe,40,\nCy Poe,41,\n")
    model = town(population="people.csv", n=3)
    first, second, _ = model.residents
    assert {each.first_name for each in model.residents} == {"Ada", "Bo", "Cy"}
    assert model.resident("Bo").persona.startswith("You are Bo Ng. These facts describe you. Age: 19. Job: a nurse.")
    topics = [f"{first.first_name}'s lantern party", f"{second.first_name} running for mayor"]
    assert [fact["topic"] for fact in model.facts] == topics
    assert first.acquaintances[second.name] == "acquaintance"
    assert not any("Rosa" in memory.text for each in model.residents for memory in each.mind.memories)
    with pytest.raises(InputError, match="only 3 people with different first names"):
        town(population="people.csv", n=4)


def test_our_town_has_25_residents_with_mutual_ties_and_a_bed_each():
    layout, cast, facts = read_world({}, None)
    assert (len(cast), [fact["fact"] for fact in facts]) == (25, ["party", "candidacy"])
    ties = {(role["name"], other) for role in cast for other in role["ties"]}
    assert ties == {(other, name) for name, other in ties}
    places = {room["place"] for room in layout["rooms"]}
    assert {f"the {name}" for name in ("cafe", "pharmacy", "park", "college", "shop", "bar")} < places
    assert len({resident.point for resident in town(n=25).residents}) == 25


def test_a_town_of_ones_own_runs_with_its_own_fact():
    model = lived(hours=4, **hamlet())
    assert model.summary()["know_fete"] == 2
    assert list(table(model, "attendance")["role"]) == ["host", "invited"]
    assert model.summary()["density"] == 1


def test_one_who_sleeps_after_midnight_is_awake_until_then():
    model = lived(hours=21, **hamlet())
    ben = model.datacollector.get_agent_vars_dataframe().query("name == 'Ben Roy'")["activity"]
    assert (ben.iloc[20 * 12] == "Eat at a table", ben.isna().iloc[20 * 12 + 1]) == (True, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("#b.#t...#", "#b.#t..#", "map.txt, line 4, column 9: this row is 8 wide"),
        ("#b.#t...#", "#b.#t.?.#", r"line 4, column 7: '\?' is not one of"),
        ("#b.#t...#", "#b.#t. .#", "line 4, column 7: ' ' is not one of"),
        (".C1.#", ".C2.#", "line 5, column 6: .* no room 2 for the letter C"),
        (".C1.#", ".H1.#", "line 5, column 6: the room H1 is labelled twice"),
        (".C1.#", "....#", "line 9: the cafe is not in the drawing"),
        ("#H1+", "#H1#", "line 5, column 6: no path joins"),
        ("#H1+", "#H1.", "line 5, column 6: no wall or door parts"),
        ("#b.#t...#\n#H1+.C1.#", "#b.#..#t#\n#H1+C1+.#", "line 4, column 8: this table is in no labelled room"),
        ("[places]", "[place]", "line 7: expected"),
        ("; A hamlet.", "A hamlet.", "line 1: expected"),
        ("C = the cafe: hall", "C the cafe", "line 9: write each line"),
        ("C = the cafe", "H = the cafe", "line 9: .* already taken"),
        ("H = the hut", "H = Home", "line 8: each resident says 'home'"),
        ("t = table", "T = table", "line 12: write each line"),
        ("Ben Roy,31", "Ann Roy,31", "cast.txt, line 2: Unknown resident 'Ben Roy'"),
        (",,Ben Roy: friend\nBen", ",,\nAnn", "cast.txt, line 3: .* 'Ann' is already taken"),
        ("Ben Roy,31", "Ben Roy,old", "line 3: age is 'old'"),
        ("Ben Roy,31", "Ben Roy,31.5", "line 3: age must be a whole number"),
        ("a poet", "", "line 3: job is blank"),
        ("The Hut", "the hutt", "line 3: Unknown place 'the hutt'. Did you mean 'the hut'"),
        (",6,2,", ",6,6,", "line 3: wakes and sleeps"),
        ("Ben Roy: friend", "Ben Roy", "line 2: write ties like"),
        ("Ben Roy: friend", "Ann Lee: self", "line 2: write ties like"),
        ("knows,ties", "knows,tie", "Did you mean 'ties'"),
        ("name,age", "name,years", "no column 'age'"),
        ("fete,Ann Lee", "fete,Anne Lee", "facts.txt, line 2: Unknown resident"),
        ("fete,", "the fete,", "line 2: a fact's name is one word"),
        ("Monday,8,9", "Monday,9,8", "line 2: an event needs"),
        ("Monday,8,9", ",8,9", "line 2: an event needs"),
        ("Monday", "Munday", "line 2: Unknown day"),
    ],
)
def test_a_mistake_is_refused_with_its_line(old, new, message):
    with pytest.raises(InputError, match=message):
        town(**hamlet(old, new))


def test_a_file_of_ones_own_that_does_not_fit_ours_says_what_to_add():
    with pytest.raises(InputError, match=r"own cast.csv, line 2: Unknown place .* set cast=FILE too"):
        town(map=hamlet()["map"])


def test_a_copy_of_our_files_as_windows_saves_them_is_the_same_town():
    shutil.copytree(OWN_FILES, "copy")
    for path in Path("copy").iterdir():
        path.write_bytes(path.read_text().replace("\n", " \r\n").replace(",6,22,", ",6:00,22:00,").encode("utf-16"))
    files = {path.stem: path for path in Path("copy").iterdir()}
    assert read_world(files, lambda path, reader, *args: reader(path, *args)) == read_world({}, None)


@given(st.booleans(), st.integers(0, len(CAST)), st.integers(0, 3), st.text('#.+Hb1C2t=:;,[]\n" é', max_size=3))
def test_any_slip_of_the_finger_is_read_or_refused_but_never_crashes(tmp_path_factory, is_map, at, cut, typed):
    path, text = tmp_path_factory.getbasetemp() / "slip.txt", MAP if is_map else CAST
    path.write_text(text[:at] + typed + text[at + cut :], encoding="utf-8")
    try:
        read = read_map(path)["rooms"] if is_map else read_cast(path, ["the hut", "the cafe"])
    except InputError as error:
        read = "slip.txt" in str(error)
    assert read


@pytest.mark.parametrize(
    ("text", "found"),
    [("A party at the CAFÉ!", True), ("the cafe's door", True), ("a cafeteria", False)],
)
def test_a_place_is_named_by_whole_words(text, found):
    assert mentions(text, "cafe") is found
