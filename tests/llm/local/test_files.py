"""Finding a model's files, and installing what runs them."""

import json
import tomllib

import pytest
from helpers import ROOT
from packaging.requirements import Requirement

from llmabm import InputError
from llmabm.llm.local.files import locate

COMMIT = "0123456789" * 4
FILES = ["config.json", "tokenizer.json", "chat_template.jinja", "model-1-of-2.safetensors", "model-2-of-2.safetensors"]


def test_a_dtype_that_stands_only_in_the_text_config_is_read(tmp_path):
    config = {"architectures": ["Qwen3VLForConditionalGeneration"], "text_config": {"dtype": "bfloat16"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "model.safetensors").touch()
    assert locate(str(tmp_path), None).saved_dtype == "bfloat16"


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """Offline, with only the files that transformers reads, and the hub's list, which it keeps for a sharded model."""
    constants = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    listed = {name: {"size": 2, "blob_id": COMMIT} for name in [*FILES, "trainer_state.json"]}
    texts = {"refs/main": COMMIT, f"trees/{COMMIT}.json": json.dumps({"format_version": 1, "files": listed})}
    repository = tmp_path / "hub" / "models--lab--small"
    for name, text in (texts | {f"snapshots/{COMMIT}/{name}": "{}" for name in FILES}).items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(text)
    return repository / "snapshots" / COMMIT


def test_a_cache_that_transformers_filled_is_enough_offline(snapshot):
    files = locate("lab/small", None)
    assert (files.folder, files.revision) == (snapshot, COMMIT)


@pytest.mark.parametrize("lost", ["chat_template.jinja", "model-2-of-2.safetensors"])
def test_a_download_that_broke_off_is_refused(snapshot, lost):
    (snapshot / lost).unlink()
    with pytest.raises(InputError, match="lacks some files"):
        locate("lab/small", None)


@pytest.mark.parametrize(
    ("python", "platform", "has_wheels"), [("3.14", "linux", True), ("3.15", "win32", False), ("3.12", "darwin", False)]
)
def test_the_extra_local_asks_for_onnxruntime_only_where_it_always_has_wheels(python, platform, has_wheels):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    machine = {"python_version": python, "sys_platform": platform}
    wanted = {
        each.name for each in map(Requirement, extras["local"]) if not each.marker or each.marker.evaluate(machine)
    }
    assert ("onnxruntime" in wanted) == has_wheels
