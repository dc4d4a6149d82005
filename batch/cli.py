"""The ``llmabm`` command. It exits with 0 when finished, 2 on bad input, and another status when stopped."""

import json
import os
import signal
import sys
import traceback
import warnings
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer import Argument, Option

import llmabm
from llmabm import BudgetExceeded, InputError, LLMABMError, LLMWarning, MissingAnswer, Parameters
from llmabm.batch import api, cli_analysis, cli_models, display
from llmabm.batch.claim import default_folder, plan_for
from llmabm.batch.cli_options import LLM, LLMOptions
from llmabm.batch.cluster import Cluster
from llmabm.batch.config import Config, pairs, value_from_text, values_from_text
from llmabm.batch.folder import open_run
from llmabm.batch.interview import interview
from llmabm.batch.runner import execute, rehearse
from llmabm.batch.studies import load_study, user_fault
from llmabm.llm import Budget, Session
from llmabm.llm.local.backend import share_cores
from llmabm.llm.spec import from_spec
from llmabm.models import STUDIES

STOPPED, BAD_INPUT, OVER_BUDGET, INTERRUPTED = 1, 2, 3, 130
_RESUME = "Replies so far are kept, and the same command resumes."
_ASK_AGAIN = "The same command asks a server again. A local model would repeat itself, so change the question."

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(cli_analysis.app)
app.add_typer(cli_models.app)


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context, version: Annotated[bool, Option("--version", help="Show the version.")] = False
) -> None:
    """Agent-based models whose agents are LLMs."""
    if version or not context.invoked_subcommand:
        print(llmabm.__version__ if version else context.get_help())
        raise typer.Exit


@app.command("sweep", help="Run every combination of some settings several times, into one folder.")
@app.command("run", help="Run a model once, into a folder.")
def _run(
    context: typer.Context,
    study: Annotated[str, Argument(help="A study from `llmabm list`, or your own file.py:Class.")],
    llm: LLM = None,
    llm_option: LLMOptions = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="Settings that ship with the study.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")] = None,
    set_: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A parameter or prompts.NAME.")] = None,
    vary: Annotated[list[str] | None, Option(metavar="KEY=V1,V2,...", help="Values to sweep (sweep only).")] = None,
    runs: Annotated[int | None, Option(help="Runs of each combination (sweep only; default 1).")] = None,
    workers: Annotated[int | None, Option(help="Processes to share the runs among (sweep only).")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to use (sweep only).")] = None,
    seed: Annotated[int | None, Option(help="Seed of all random draws (default 0).")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: runs/STUDY-<hash of the settings>.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Estimate calls, tokens and cost, and spend nothing.")] = False,
    max_calls: Annotated[int | None, Option(help="Stop before the folder's LLM calls pass this.")] = None,
    max_tokens: Annotated[int | None, Option(help="Stop before its tokens pass this.")] = None,
    max_cost: Annotated[float | None, Option(metavar="DOLLARS", help="Stop before its cost passes this.")] = None,
) -> None:
    loaded, wanted = load_study(study), Config()
    if preset is not None:
        wanted.read_preset(loaded, preset)
    if config is not None:
        wanted.read(config)
    params = loaded.model.Params
    wanted.update(
        _settings(params, set_, llm, seed),
        {name: values_from_text(params, name, text) for name, text in pairs("--vary", vary or [], once=True).items()},
    )
    wanted.llm_options |= pairs("--llm-option", llm_option or [])
    wanted.runs = wanted.runs if runs is None else runs
    plan = plan_for(loaded, wanted, out, is_sweep=context.info_name == "sweep")
    if not plan.is_sweep and (workers, scheduler) != (None, None):
        raise InputError("Workers share the runs of a sweep, and one run has one process. Use `llmabm sweep`.")
    budget, cluster = Budget(max_calls, max_tokens, max_cost), Cluster.checked(workers, scheduler)

    if dry_run:
        display.show_estimate(len(plan), rehearse(plan))
        return
    out = out or default_folder(plan)
    with display.progress(len(plan)) as progress:
        try:
            folder = execute(plan, out, lambda path: Session(path, budget), progress, cluster=cluster)
        except BudgetExceeded as error:
            _exit(OVER_BUDGET, f"Stopped in {out}: {error} Replies so far are kept, and a higher cap resumes.")
        except KeyboardInterrupt:
            _exit(INTERRUPTED, f"Interrupted in {out}. {_RESUME}")
        except MissingAnswer as error:
            _exit(STOPPED, f"Stopped: {error} `llmabm calls {out}` shows the replies. {_ASK_AGAIN}")
        except InputError:
            raise
        except (LLMABMError, OSError) as error:
            _exit(STOPPED, f"Stopped in {out}: {str(error).rstrip('.')}. {_RESUME}")
    display.show_results(folder)


@app.command("audit", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def _audit(context: typer.Context) -> None:
    """One page on an LLM's bias, conformity and lock-in. It takes the options of `run`, such as --llm SPEC."""
    raise typer.Exit(app(["run", "audit", *context.args], prog_name="llmabm", standalone_mode=False) or 0)


@app.command("finetune")
def _finetune(
    out: Annotated[Path, Option(metavar="DIR", help="The adapter's folder. The same command resumes there.")],
    llm: LLM = None,
    llm_option: LLMOptions = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")] = None,
    set_: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting, as listed above.")] = None,
    seed: Annotated[int | None, Option(help="Seed of the examples and the training (default 0).")] = None,
    examples: Annotated[Path | None, Option(metavar="FILE", help="Your own table: question, answer, rejected.")] = None,
    held_out: Annotated[Path | None, Option(metavar="FILE", help="Your own text to measure perplexity on.")] = None,
) -> None:
    """Train a LoRA adapter on a local model's own answers as a partisan. Then use it as --llm hf:DIR.

    For the examples, set group (republican), questions (100), answers (20), and others from `llmabm list selftuning`.
    For the training, set rank (16), learning_rate (0.0002), epochs (1), batch (8) and quantize (on CUDA). For DPO, set
    method=dpo and against=GROUP, and perhaps beta (0.5).
    """
    from llmabm.batch import finetune

    wanted, params = Config(), load_study(finetune.STUDY).model.Params
    if config is not None:
        wanted.read(config)
    wanted.update(_settings(params, set_, llm, seed), {})
    wanted.llm_options |= pairs("--llm-option", llm_option or [])
    try:
        for line in finetune.finetune(wanted, out, examples, held_out):
            print(display.one_line(line), flush=True)
    except KeyboardInterrupt:
        _exit(INTERRUPTED, f"Interrupted in {out}. The same command resumes.")


@app.command("replay")
def _replay(
    folder: Annotated[Path, Argument(metavar="DIR")],
    out: Annotated[Path, Option(metavar="DIR2", help="Where to rebuild it.")],
    model: Annotated[str | None, Option(metavar="file.py:Class", help="Needed for a model of your own.")] = None,
) -> None:
    """Rebuild a run or sweep from its stored replies, with no model or key."""
    display.show_results(api.replay(folder, out, model=model))


@app.command("calls")
def _calls(folder: Annotated[Path, Argument(metavar="DIR")]) -> None:
    """Print every prompt and reply of a run, as JSON Lines."""
    for call in open_run(folder).iter_calls():
        print(json.dumps(call))


@app.command("interview")
def _interview(
    folder: Annotated[Path, Argument(metavar="DIR")],
    agent: Annotated[str, Argument(help="An agent's name or number.")],
    questions: Annotated[list[str], Argument(metavar="QUESTION...")],
    step: Annotated[int | None, Option(help="Ask after this step; by default, the last.")] = None,
    run: Annotated[int, Option(help="Which run of a sweep.")] = 0,
    without: Annotated[list[str] | None, Option(metavar="KIND", help="Hide a kind of memory, or all.")] = None,
    model: Annotated[str | None, Option(metavar="file.py:Class", help="Needed for a model of your own.")] = None,
    llm: Annotated[list[str] | None, Option(metavar="SPEC", help="Each server that the run used.")] = None,
    llm_option: LLMOptions = None,
) -> None:
    """Ask an agent of a run some questions. The folder is not changed."""
    llms = [from_spec(spec, pairs("--llm-option", llm_option or [])) for spec in llm or []]
    with warnings.catch_warnings(action="ignore", category=LLMWarning):  # The run gave them, and its report has them.
        restored = api.restore(folder, run=run, step=step, model=model, llms=llms)
    answers = interview(restored, agent, questions, without or [])
    for answer in answers:
        print("" if isinstance(answer, MissingAnswer) else display.one_line(answer))
    if missing := [answer for answer in answers if isinstance(answer, MissingAnswer)]:
        raise missing[0]


@app.command("list")
def _list(study: Annotated[str | None, Argument(help="One study, or your own file.py:Class.")] = None) -> None:
    """Show the studies, with their parameters and presets."""
    for loaded in map(load_study, [study] if study else STUDIES):
        print(f"{loaded.name}: {loaded.description}".removesuffix(": "), end="\n\n")
        fields = loaded.model.Params.model_fields
        rows = [
            {
                "parameter": name,
                "default": "(required)" if field.is_required() else str(field.default),
                "": field.description,
            }
            for name, field in fields.items()
            if name != "seed"
        ]
        display.show_table(rows, align="<")
        print(f"\nLLM: {loaded.model.default_llm}")
        print(f"skills that it needs: {', '.join(loaded.model.needed_skills) or 'none named'}")
        print(f"prompts: {', '.join(loaded.model.load_prompts().templates) or 'none'}")
        print(f"presets: {', '.join(loaded.presets()) or 'none'}")


def main() -> None:
    share_cores()
    warnings.showwarning = lambda message, *_, **__: display.tell(f"Warning: {message}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's time limit stops a run as Ctrl-C does.
    try:
        sys.exit(app(prog_name="llmabm", standalone_mode=False))
    except InputError as error:
        _exit(BAD_INPUT, f"Error: {error}")
    except (LLMABMError, OSError) as error:
        _exit(STOPPED, f"Stopped: {error}")
    except Exception as error:
        if hasattr(error, "format_message"):  # A mistake in the arguments, found by typer.
            _exit(BAD_INPUT, f"Error: {error.format_message()}")
        if fault := user_fault(error):
            _exit(STOPPED, f"Stopped by an error in your model: {fault}. LLMABM_DEBUG=1 shows the traceback.")
        raise


def _settings(params: type[Parameters], set_: list[str] | None, llm: str | None, seed: int | None) -> dict[str, Any]:
    settings = {name: value_from_text(params, name, text) for name, text in pairs("--set", set_ or []).items()}
    return settings | {name: value for name, value in [("llm", llm), ("seed", seed)] if value is not None}


def _exit(status: int, message: str) -> NoReturn:
    if os.environ.get("LLMABM_DEBUG"):
        traceback.print_exc()
    display.tell(message)
    sys.exit(status)
