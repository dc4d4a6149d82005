"""The dtype that a machine gets, what is said when memory is short, and folders that keep their model."""

import dataclasses
import json
import subprocess
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import SMOL, ask
from tiny_models import save, small_tokenizer

from llmabm import BackendError, InputError, LLMWarning
from llmabm.batch import open_run, restore
from llmabm.llm import LocalLLM
from llmabm.llm.local import memory, precision
from llmabm.llm.local.files import ModelFiles
from llmabm.models.debate import Debate

torch = pytest.importorskip("torch")
hardware = pytest.importorskip("llmabm.llm.local.hardware")
pytestmark = pytest.mark.local

GB = 10**9
GRANITE = ModelFiles("granite", Path(), "0", 5_067_121_464, "bfloat16", "GraniteForCausalLM", True, "granite")


@pytest.fixture(autouse=True)
def _no_gpu(monkeypatch):
    monkeypatch.setattr(hardware, "_devices", lambda: {"cuda": 0, "mps": 0, "cpu": 1})


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """A machine with this much free memory and swap, and these files of control groups."""

    def build(free, swap=0, membership="", files=None):
        monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=free, total=free + swap))
        monkeypatch.setattr("psutil.swap_memory", lambda: SimpleNamespace(free=swap))
        monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")
        monkeypatch.setattr(memory, "CGROUPS", tmp_path / "groups")
        memory.MEMBERSHIP.write_text(membership)
        for name, text in (files or {}).items():
            (memory.CGROUPS / name).parent.mkdir(parents=True, exist_ok=True)
            (memory.CGROUPS / name).write_text(f"{text}\n")
        precision.automatic.cache_clear()

    yield build
    precision.automatic.cache_clear()


@pytest.fixture
def card(monkeypatch):
    """A GPU of 8 GB with this many free and held by the process, which may take this share of it."""

    def build(free, held=0, share=1):
        def ask(device):
            if not free:
                raise RuntimeError("CUDA error: out of memory")
            return free * GB, 8 * GB

        monkeypatch.setattr(hardware, "_devices", lambda: {"cuda": 1, "mps": 0, "cpu": 1})
        monkeypatch.setattr(torch.cuda, "mem_get_info", ask)
        monkeypatch.setattr(torch.cuda, "get_per_process_memory_fraction", lambda device: share)
        for name in "memory_reserved", "memory_allocated":
            monkeypatch.setattr(torch.cuda, name, lambda device: held * GB)

    return build


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "m", small_tokenizer(), "llama")
    return str(tmp_path / "m")


def version_2(group, limit):
    stat = "anon 100\nfile 250\ninactive_file 150\nactive_file 50"
    return {f"{group}memory.max": limit, f"{group}memory.current": 350, f"{group}memory.stat": stat}


VERSION_1 = {"limit_in_bytes": 2000, "usage_in_bytes": 500, "stat": "inactive_file 7\ntotal_inactive_file 100"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        pytest.param("", {}, 5000, id="no groups"),
        pytest.param("0::/\n", version_2("", 1000), 850, id="Docker"),
        pytest.param("0::/\n", version_2("", "max"), 5000, id="no limit"),
        pytest.param("0::/job/step\n", version_2("job/", 600) | version_2("job/step/", "max"), 450, id="SLURM"),
        pytest.param(
            "5:cpu:/x\n4:memory:/docker/abc\n",
            {f"memory/memory.{name}": text for name, text in VERSION_1.items()},
            1600,
            id="version 1",
        ),
    ],
)
def test_a_containers_limit_counts_and_its_file_cache_is_free(machine, membership, files, expected):
    machine(5000, 0, membership, files)
    assert memory.available_bytes() == memory.obtainable_bytes() == expected


@pytest.mark.parametrize(
    ("changes", "free", "has_bfloat16", "expected"),
    [
        ({}, 64, True, "int8"),
        ({}, 4, False, "int8"),
        ({"weight_bytes": 720_000_000}, 1, True, "float32"),
        ({"model_type": "mixtral"}, 64, True, "bfloat16"),
        ({"model_type": "mixtral"}, 64, False, "float32"),
        ({"model_type": "mixtral"}, 8, False, "bfloat16"),
        ({"unquantisable": "its adapter has use_dora"}, 64, True, "bfloat16"),
    ],
)
def test_auto_takes_what_fits(machine, monkeypatch, changes, free, has_bfloat16, expected):
    machine(free * GB)
    monkeypatch.setattr(hardware, "has_bfloat16", lambda: has_bfloat16)
    assert precision.automatic(dataclasses.replace(GRANITE, **changes), "cpu") == expected


@pytest.mark.parametrize(
    ("device", "state", "expected"),
    [
        ("auto", {"free": 8}, "bfloat16"),
        ("auto", {"free": 4}, "int8"),
        ("cuda", {"free": 4}, "bfloat16"),
        pytest.param("auto", {"free": 1, "held": 6}, "bfloat16", id="an earlier model can make way"),
        pytest.param("auto", {"free": 8, "share": 0.5}, "int8", id="the process has a limit"),
        pytest.param("auto", {"free": 0}, "int8", id="no room even to ask"),
    ],
)
def test_auto_leaves_a_gpu_that_is_too_small_unless_it_was_named(machine, card, device, state, expected):
    machine(16 * GB)
    card(**state)
    assert precision.automatic(GRANITE, device) == expected


@pytest.mark.parametrize(
    ("state", "message"),
    [({"free": 7}, r"7\.0 GB is free.*dtype=bfloat16"), ({"free": 2, "held": 5}, r"2\.0 GB is free.*device=cpu")],
)
def test_a_model_that_cannot_fit_a_gpu_is_refused_with_advice_for_a_gpu(machine, card, state, message):
    machine(64 * GB)
    card(**state)
    with pytest.raises(BackendError, match=rf"11\.0 GB of GPU memory in float32, and {message}"):
        precision.check_room(GRANITE, "float32", "cuda")


def test_the_error_for_running_out_keeps_no_tensor_alive():
    watched = []

    def work():
        tensor = torch.zeros(1)
        watched.append(weakref.ref(tensor))
        raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")

    with pytest.raises(BackendError, match="ran out of memory") as kept, memory.exhaustion_explained("It", ""):
        work()
    assert watched[0]() is None, kept


def test_where_only_int4_fits_the_user_must_name_it_and_a_folder_begun_on_it_keeps_it(machine):
    machine(3 * GB)
    auto, named = LocalLLM("granite"), LocalLLM("granite", dtype="int4")
    auto._files = named._files = GRANITE
    with pytest.raises(InputError, match=r"3\.6 GB of memory in int8, and 3\.0 GB is free.*--llm-option dtype=int4"):
        _ = auto._dtype
    assert named._dtype == auto._as_recorded({"dtype": "int4"})._dtype == "int4"


def test_where_not_even_int4_fits_it_is_neither_chosen_nor_advised(machine):
    machine(2 * GB)
    assert precision.automatic(GRANITE, "cpu") == "int8"
    with pytest.raises(BackendError, match="Try a smaller LLM"):
        precision.check_room(GRANITE, "int8", "cpu")


def test_a_model_that_cannot_fit_is_refused_with_the_dtype_that_would(machine):
    machine(6 * GB)
    precision.check_room(GRANITE, "int8", "cpu")
    with pytest.raises(
        BackendError, match=r"needs about 11\.0 GB of memory in float32, and 6\.0 GB is free.*dtype=int8"
    ):
        precision.check_room(GRANITE, "float32", "cpu")
    machine(3 * GB, swap=16 * GB)
    with pytest.warns(LLMWarning, match=r"very slow.*dtype=int4"):
        precision.check_room(GRANITE, "float32", "cpu")


def test_the_check_comes_before_loading_and_is_one_line(cli, machine, folder, monkeypatch):
    machine(1000)
    monkeypatch.setattr("llmabm.llm.local.engine.load_causal", None)
    result = cli("run", "debate", "--llm", f"hf:{folder}", "--out", "out")
    assert (result.status, len(result.err.splitlines())) == (1, 1)
    assert "Try a smaller LLM" in result.err


@pytest.mark.parametrize(
    "where", ["transformers.AutoModelForCausalLM.from_pretrained", "llmabm.llm.local.packed._lay_out"]
)
@pytest.mark.parametrize("fault", ["cpu", "python", "cuda"])
def test_running_out_is_one_line_that_says_what_to_try(folder, monkeypatch, where, fault):
    def exhaust(*args, **kwargs):
        if fault == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.\nSee the documentation.")
        return torch.empty(2**60, dtype=torch.uint8) if fault == "cpu" else bytearray(2**60)

    monkeypatch.setattr(where, exhaust)
    with pytest.raises(BackendError, match=r"\A\S+ in float32 ran out of memory. Try --llm-option dtype=int8.*\Z"):
        ask(f"hf:{folder}", lambda agent: agent.choose("A", ["O", "I"]))


def test_a_folder_resumes_in_the_dtype_that_it_had(cli, folder, monkeypatch):
    command = "run", "debate", "--llm", f"hf:{folder}", "--set", "n=4", "--set", "min_mass=0", "--out"
    monkeypatch.setattr(precision, "automatic", lambda files, device: "bfloat16")
    assert cli(*command, "out", "--max-calls", "2").status == 3
    monkeypatch.setattr(precision, "automatic", lambda files, device: "int8")
    assert cli(*command, "out").status == cli(*command, "new").status == 0
    assert [open_run(out).manifest["models"][0]["identity"]["dtype"] for out in ("out", "new")] == ["bfloat16", "int8"]
    model = restore("out", llms=[f"hf:{folder}"])
    assert model.think(list(model.agents)[:1], "score", "Something new", ["O", "I"], min_mass=0)[0].keys() == {"O", "I"}


def test_a_folder_resumes_on_the_model_that_was_the_default(cli, folder, monkeypatch):
    command = "run", "debate", "--set", "n=4", "--set", "min_mass=0", "--out", "runs/mine"
    monkeypatch.setattr(Debate, "default_llm", f"hf:{folder}")
    assert cli(*command, "--max-calls", "2").status == 3
    monkeypatch.setattr(Debate, "default_llm", f"hf:{SMOL}")
    monkeypatch.setattr("llmabm.versions.versions", lambda: {"llmabm": "9.0"})
    assert "keeps what it was begun with for llm" in cli(*command).err
    (manifest,) = (json.loads(path.read_text()) for path in Path("runs").glob("*/manifest.json"))
    assert (manifest["status"], manifest["llm"]) == ("finished", f"hf:{folder}")


def test_torch_starts_with_threads_that_sleep_when_idle(folder, monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    program = f"""
import os, sys
from llmabm.llm import LocalLLM
print(os.environ.get("OMP_WAIT_POLICY"))
sys.addaudithook(lambda event, args: event == "import" and args[0] == "torch" and print(os.environ["OMP_WAIT_POLICY"]))
LocalLLM({folder!r})._engine()
"""
    lines = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert lines == ["None", "PASSIVE"]


def test_a_model_that_cannot_fit_is_refused_on_mps_too(machine):
    machine(3 * GB)
    with pytest.raises(BackendError, match=r"6\.0 GB of memory in bfloat16"):
        precision.check_room(GRANITE, "bfloat16", "mps")


def test_without_onnxruntime_auto_keeps_the_checkpoints_type_and_int8_says_how_to_get_it(machine, monkeypatch, folder):
    machine(4 * GB)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert precision.automatic(GRANITE, "auto") == "bfloat16"
    with pytest.raises(BackendError, match=r'dtype=int8.*pip install -e "\.\[quantised\]"'):
        precision.check_room(GRANITE, "bfloat16", "cpu")
    with pytest.raises(InputError, match=r'needs onnxruntime.*pip install -e "\.\[quantised\]"'):
        ask(LocalLLM(folder, dtype="int8"), lambda agent: agent.say("Hello"))
