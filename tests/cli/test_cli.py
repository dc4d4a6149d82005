import csv
import json
import sys

import pytest
from helpers import EXAMPLE, ROOT, llmabm
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mock_server import completion

from llmabm.batch import open_run
from llmabm.batch.folders.tables import TableWriter, read_table
from llmabm.batch.plans.plan import replicate_seeds

SPIN = ["debate", "--set", "agents=spin"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run debate --set temprature=1", "Did you mean 'temperature'?"),
        ("sweep debate --vary conformty=1,2", "Did you mean 'conformity'?"),
        ("run debate --set temperature=-1", "temperature=-1.0: input should be greater than or equal to 0"),
        ("run debate --set temperature=nan", "finite"),
        ("run debate --set temperature=0,5", "valid number"),
        ("run debate --set n=2.5", "valid integer"),
        ("run debate --set n=true", "n="),
        ("run debate --set n=99999", "ties"),
        ("run debate --set agents=spins", "'llm' or 'spin'"),
        ("run debate --set n", "KEY=VALUE"),
        ("run debate --set prompts.qestion=x", "Did you mean 'question'?"),
        ("run debate --seed -1", "seed"),
        ("run debate --max-calls -1", "max_calls"),
        ("run debate --vary n=1,2", "llmabm sweep"),
        ("run debate --preset demo", "llmabm sweep"),
        ("sweep debate --preset dmo", "Did you mean 'demo'?"),
        ("sweep debate --vary heterogeneity=0,2", "heterogeneity=2.0"),
        ("sweep debate --vary n=2,", "n=''"),
        ("sweep debate --vary bias=1,1.0", "twice"),
        ("sweep debate --vary n=2,3 --set n=4", "both set and varied"),
        ("sweep debate --vary seed=1,2 --runs 2", "not both"),
        ("sweep debate --vary n=2,3 --vary n=4", "given twice"),
        ("sweep debate --runs 0", "from 1 up"),
        ("sweep debate --runs 9999999", "at most"),
        ("sweep debate --runs many", "--runs"),
        ("run debate --sed 1", "--seed"),
        ("run debat", "Did you mean 'debate'?"),
        ("run debate --llm gpt-4o", "openai:MODEL"),
        ("run debate --llm openai:some-model", "OPENAI_API_KEY"),
        ("run debate --llm-option dtyp=float32", "Did you mean 'dtype'?"),
        ("run debate --config absent.toml", "absent.toml"),
        ("run absent.py:Model", "no file absent.py"),
        ("run absent.py", "Name the class"),
        ("replay absent --out out", "not a run folder"),
        ("calls .", "not a run folder"),
        pytest.param("run debate --llm hf:./absent", "no folder ./absent", marks=pytest.mark.local),
        pytest.param("run debate --llm hf:not/a/name", "Unknown LLM", marks=pytest.mark.local),
    ],
)
def test_bad_input_gets_one_line_and_status_2_and_leaves_no_run(cli, tmp_path, arguments, message):
    result = cli(*arguments.split())
    assert (result.status, result.out, len(result.err.splitlines())) == (2, "", 1)
    assert message in result.err
    assert not list(tmp_path.rglob("manifest.json"))


def test_a_missing_extra_gives_the_line_that_installs_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = cli("run", "debate")
    assert result.status == 2
    assert 'pip install -e ".[local]"' in result.err


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("class Model(LLMModel: pass", "Cannot import"),
        ("import absent_package", "absent_package' (mine.py, line 2)"),
        ("class Modle(LLMModel): pass", "Did you mean 'Modle'?"),
        ("class Model: pass", "not a subclass"),
        ("class Model(LLMModel): pass", "steps: int"),
        ("class Model(LLMModel):\n def __init__(self, n=3, **kwargs): pass", "must call super"),
        ("class Model(LLMModel):\n class Params(Parameters):\n  steps: int", "'steps' has no default"),
        ("class Model(LLMModel):\n total_steps = 1\n def __init__(self, **kwargs): super().__init__()", "(**kwargs)"),
    ],
)
def test_a_mistake_in_a_users_model_gets_one_line(cli, tmp_path, body, message):
    (tmp_path / "mine.py").write_text(f"from llmabm import LLMModel, Parameters\n{body}\n")
    result = cli("run", "mine.py:Model")
    assert (result.status, len(result.err.splitlines())) == (2, 1)
    assert message in result.err


def test_the_example_is_at_most_40_lines_and_sweeps(server, cli):
    assert len((ROOT / "examples" / "referendum.py").read_text().splitlines()) <= 40
    server.respond = lambda body: completion(body, "park", top={"park": -0.7, "library": -0.7})
    assert cli("sweep", EXAMPLE, "--llm", server.spec, "--vary", "n=6,8", "--runs", 2, "--out", "out").status == 0
    folder = open_run("out")
    votes = folder.agents.query("step == 5 and vote == 'park'").groupby("run").size()
    assert folder.results["park"].tolist() == votes.tolist()
    assert (folder.path / "figures" / "park.svg").exists()


@pytest.mark.long
def test_a_run_folder_holds_what_the_manual_says(tmp_path):
    result = llmabm("run", *SPIN, "--set", "n=3", "--set", "rounds=2", "--seed", 7, "--out", "out")
    assert result.returncode == 0
    out = tmp_path / "out"
    assert {"manifest.json", "calls.sqlite", "summary.json", "report.html"} < {path.name for path in out.iterdir()}
    model, agents = (
        list(csv.DictReader((out / name).read_text().splitlines())) for name in ("model.csv", "agents.csv")
    )
    assert [row["step"] for row in model] == ["0", "1", "2"]
    assert list(agents[0])[:3] == ["step", "agent", "choice"]
    assert float(model[2]["m"]) == pytest.approx(sum(1 if row["choice"] == "O" else -1 for row in agents[6:]) / 3)
    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["seed"], manifest["parameters"]["n"], manifest["usage"]["calls"]) == (7, 3, 0)
    assert "http" not in (out / "report.html").read_text().replace("http-equiv", "").split("base64")[0]


def test_any_run_of_a_sweep_can_be_repeated_alone_from_its_seed(cli):
    shared = [*SPIN, "--set", "conformity=0.1"]
    cli("sweep", *shared, "--vary", "temperature=1,2", "--runs", 3, "--out", "all")
    cli("run", *shared, "--set", "temperature=2", "--seed", open_run("all").results["seed"][4], "--out", "one")
    assert open_run("one").agents["choice"].tolist() == open_run("all").agents.query("run == 4")["choice"].tolist()


def test_sweeps_from_neighbouring_seeds_share_no_replicate():
    assert len({*replicate_seeds(1, 500), *replicate_seeds(2, 500)}) == 1000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_line_overrides_a_config_which_overrides_a_preset(cli, tmp_path, encoding):
    text = 'agents = "spin"\nruns = 2\nn = 4\nbias = 1\n[prompts]\npersona = "Zoë"\n[vary]\nrho = [0.5, 1]\n'
    (tmp_path / "my.toml").write_text(text, encoding=encoding, newline="\r\n")
    cli(
        "sweep",
        "debate",
        "--preset",
        "demo",
        "--config",
        "my.toml",
        "--set",
        "temperature=3",
        "--set",
        "n=5",
        "--out",
        "o",
    )
    manifest = open_run("o").manifest
    assert (manifest["vary"], len(manifest["seeds"]), manifest["prompts"]["persona"]) == ({"rho": [0.5, 1]}, 2, "Zoë")
    assert [manifest["parameters"][name] for name in ("temperature", "n", "bias")] == [3, 5, 1]


def test_a_folder_with_other_files_is_left_alone(cli, tmp_path):
    (tmp_path / "model.csv").write_text("mine")
    for out in ".", "model.csv", "model.csv/below":
        assert cli("run", *SPIN, "--out", out).status == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model.csv", "mine")]


def test_without_out_other_settings_get_another_folder(cli, tmp_path):
    for seed in 1, 2, 1:
        assert cli("run", *SPIN, "--seed", seed).status == 0
    assert len(list((tmp_path / "runs").iterdir())) == 2


def test_list_shows_studies_parameters_and_presets(cli):
    assert all(word in cli("list").out for word in ("debate", "scenario"))
    assert all(word in cli("list", "debate").out for word in ("heterogeneity = 0.0", "demo", "start_gap"))
    assert "steps" in cli("list", EXAMPLE).out


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.text(st.sampled_from("=+-@'\" \t\r\n,a07") | st.characters(codec="utf-8", min_codepoint=1), min_size=1)
    | st.sampled_from(["007", "NA", "None", "1e3", "True"]),
    st.floats(allow_nan=False, allow_infinity=False),
)
def test_table_cells_come_back_as_written_and_never_start_a_formula(tmp_path, text, number):
    writer = TableWriter(tmp_path / "table.csv")
    writer.write(["step", "text", "number"], [[0, text, number]])
    assert read_table(writer.path, writer.text_columns).iloc[0].tolist() == [0, text, number]
    with writer.path.open(newline="", encoding="utf-8") as file:
        assert not list(csv.reader(file))[1][1].lstrip().startswith(tuple("=+-@"))
