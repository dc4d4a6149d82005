"""Our own files, damaged."""

import shutil
from pathlib import Path

import pytest
from helpers import ROOT, Fake, debate_scores, outputs

from llmabm import InputError, StoreError
from llmabm.batch import open_run, replay, run, sweep


def cut(path, keep):
    path.write_bytes(keep(path.read_bytes()))


def without_last_line(data):
    return b"".join(data.splitlines(keepends=True)[:-1])


def test_a_table_that_is_cut_short_is_refused_and_a_replay_or_the_same_call_restores_it():
    settings = {"agents": "spin", "runs": 2, "rounds": 1}
    whole = outputs(sweep("debate", "out", **settings).path)
    for name in "model", "results", "agents":
        Path("out", "model.csv").write_bytes(whole["model.csv"])
        Path("out", "results.csv").write_bytes(whole["results.csv"])
        cut(Path("out", f"{name}.csv"), without_last_line)
        with pytest.warns(UserWarning, match=rf"{name}\.csv is cut short"):
            folder = open_run("out")
        assert not folder.finished
        with pytest.raises(InputError, match=r"cut short.* A replay restores it"):
            getattr(folder, name)
    with pytest.warns(UserWarning, match="cut short"), pytest.raises(InputError, match=r"agents\.csv differs"):
        replay("out", "again")
    assert outputs(Path("again")) == whole
    assert outputs(sweep("debate", "out", **settings).path) == whole


@pytest.mark.filterwarnings("ignore:.* is cut short")
@pytest.mark.parametrize(
    ("file", "keep", "read"),
    [
        ("agents.csv", lambda data: data[:-3], lambda folder: folder.agents),
        ("notes.jsonl", lambda data: data[:-3], lambda folder: folder.table("notes")),
        ("results.csv", without_last_line, lambda folder: folder.results),
    ],
)
def test_a_folder_with_no_sizes_on_record_is_checked_too(file, keep, read):
    shutil.copytree(ROOT / "tests" / "fixtures" / "f61b878" / "finished", "old")
    cut(Path("old", file), keep)
    with pytest.raises(InputError, match="A replay restores it"):
        read(open_run("old"))


def test_a_damaged_shared_cache_is_named_and_deleting_it_helps(tmp_path):
    (cache := tmp_path / "cache" / "calls.sqlite").parent.mkdir()
    cache.write_bytes(b"not a database" * 100)
    settings = {"llm": Fake(debate_scores, fixed=True), "n": 3, "rounds": 1}
    with pytest.raises(StoreError, match=r"cache.calls\.sqlite: .* only the shared cache.* delete it"):
        run("debate", "out", **settings)
    cache.unlink()
    assert run("debate", "out", **settings).finished
