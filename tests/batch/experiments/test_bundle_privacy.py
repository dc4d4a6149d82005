"""What a bundle leaves at home."""

import base64
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from helpers import outputs
from own_project import MINE, POLL

from llmabm.batch import open_run

pytestmark = pytest.mark.usefixtures("quick_reports")

KEY = "sk-proj-" + "aB3dE5gH7j" * 4


def contents(lab, *more):
    result = lab("bundle", "out", "--out", "out.zip", *more)
    assert result.status == 0, result.err
    with zipfile.ZipFile("out.zip") as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def replays_elsewhere(lab):
    for folder in "lab", "lib":
        shutil.rmtree(folder)
    result = lab("replay", "out.zip", "--out", "again", "--trust-code")
    assert result.status == 0, result.err


@pytest.mark.parametrize("workers", [[], pytest.param(["--workers", 1], marks=pytest.mark.cluster)])
def test_it_has_the_source_that_ran_wherever_that_lies_and_no_other(lab, workers):
    lab.write("lab/lab_kit/__init__.py", "")
    lab.write("lab/lab_kit/late.py", "from . import parts\n")
    lab.write("lab/lab_kit/parts.py", "")
    for draft in "lab/lab_kit/draft.py", "lab/lab_upload.py", "lib/lab_other.py":
        lab.write(draft, f"KEY = {KEY!r}\n")
    unused = "    def upload(self):\n        import lab_upload\n\n"
    lab.edit("lab/poll.py", "    def step(self):\n", f"{unused}    def step(self):\n        import lab_kit.late\n")
    assert lab.sweep(*workers).status == 0
    packed = contents(lab)
    ran = ["lab_kit/__init__.py", "lab_kit/late.py", "lab_kit/parts.py", "lab_rules.py", "poll.py"]
    assert sorted(name.removeprefix("source/") for name in packed if name.startswith("source/")) == ran
    assert all(f"source/{name}".encode() in packed["README.md"] for name in ran)
    replays_elsewhere(lab)


def test_source_that_ran_and_holds_a_key_is_refused_until_it_is_mended(lab):
    lab.write("lib/lab_rules.py", f"BONUS = 0\nKEY = {KEY!r}\n")
    lab.sweep()
    refused = lab("bundle", "out", "--out", "out.zip")
    assert (refused.status, "source/lab_rules.py" in refused.err, KEY in refused.err) == (2, True, False)
    assert not Path("out.zip").exists()
    lab.write("lib/lab_rules.py", "BONUS = 0\n")
    assert "source/lab_rules.py" in contents(lab, "--model", POLL)


@pytest.mark.drawn
@pytest.mark.long
def test_stray_files_stay_behind(lab):
    lab.sweep(runs=2)
    lab.robustness()
    before = contents(lab)
    variant = next(Path("out/robustness/runs").iterdir())
    strays = ["out/figures/mine.svg", "out/robustness/notes.txt", "out/robustness/figures/mine.svg", variant / "a.csv"]
    for path in *strays, "out/robustness/runs/old/todo.txt":
        lab.write(path, "Private.")
    assert contents(lab).keys() == before.keys()
    assert {"run/figures/score.svg", f"run/robustness/runs/{variant.name}/calls.sqlite"} <= before.keys()


@pytest.mark.drawn
@pytest.mark.parametrize("is_at_home", [True, False])
def test_no_path_of_the_authors_machine_goes_along_and_it_still_replays(lab, tmp_path, monkeypatch, is_at_home):
    home = tmp_path if is_at_home else tmp_path.parent / "elsewhere"
    monkeypatch.setenv("HOME", str(home))
    files = [tmp_path / folder / "bonus.txt" for folder in ("é one", "two")]
    for number, file in enumerate(files):
        lab.write(file, str(number))
    lab.edit("lab/poll.py", "lab_rules.BONUS", "self.load(self.params.arm, lambda path: int(path.read_text()))")
    lab.write("lib/lab_rules.py", f"NOTES = '{home}/notes'\n")
    command = ["sweep", tmp_path / POLL, "--llm", tmp_path / MINE, "--vary", f"arm={files[0]},{files[1]}"]
    lab.edit("lab/mine.py", '    name = "mine"\n', "")
    assert lab(*command, "--runs", 2, "--out", "out").status == 0
    packed = contents(lab, "--share-inputs")
    pictures = map(base64.b64decode, re.findall(rb'base64,([^"]+)', packed["run/report.html"]))
    for name, content in [*packed.items(), *enumerate(pictures)]:
        assert tmp_path.name.encode() not in content, name
        assert str(home).encode() not in content, name
    for file in files:
        file.unlink()
    replays_elsewhere(lab)
    assert outputs(Path("again"), ["model.csv"]) == outputs(Path("out"), ["model.csv"])
    assert open_run("again").results["arm"].nunique() == 2


def test_a_password_by_its_name_is_refused_and_a_folder_on_the_search_path_is_hidden(lab, tmp_path):
    lab.edit("lab/poll.py", 'str(Path(__file__).parents[1] / "lib")', repr(str(tmp_path / "lib")))
    lab.write("lib/lab_rules.py", "BONUS = 0\nLAB_PASSWORD = 'madeup-Hunter2-pass'\n")
    lab.sweep()
    assert "as LAB_PASSWORD" in lab("bundle", "out", "--out", "out.zip").err
    lab.write("lib/lab_rules.py", "BONUS = 0\n")
    assert tmp_path.name.encode() not in contents(lab, "--model", POLL)["source/poll.py"]
    replays_elsewhere(lab)


@pytest.mark.parametrize("is_run_again", [False, True])
def test_a_reader_that_was_mended_since_replays_without_the_file_and_its_old_data_stay_behind(lab, is_run_again):
    lab.write("people.txt", "5 ann@example.org")
    lab.write("lib/lab_rules.py", "def read(path):\n    return path.read_text().split()\n")
    lab.edit("lab/poll.py", "lab_rules.BONUS", "int(self.load('people.txt', lab_rules.read)[0])")
    lab.sweep()
    lab.edit("lib/lab_rules.py", "split()", "split()[:1]")
    named = [] if is_run_again and lab.sweep().status == 0 else ["--model", POLL]
    assert b"ann@" not in contents(lab, "--share-inputs", *named)["run/calls.sqlite"]
    Path("people.txt").unlink()
    replays_elsewhere(lab)
