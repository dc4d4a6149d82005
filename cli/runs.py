"""The commands that make, replay and look into run folders."""

import itertools
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from llmabm import InputError, LLMWarning, MissingAnswer
from llmabm.batch import api
from llmabm.batch.cluster import Cluster
from llmabm.batch.folders.folder import RunFolder, open_run
from llmabm.batch.interview import interview, named_llms
from llmabm.batch.plans.config import Config
from llmabm.batch.plans.studies import load_study
from llmabm.batch.running.opening import default_folder, requested_plan
from llmabm.batch.running.runner import dry_run, execute
from llmabm.cli import display
from llmabm.cli.options import (
    LLM,
    Changes,
    Folder,
    LLMOptions,
    MaxCalls,
    MaxCost,
    MaxTokens,
    Model,
    RunsAtOnce,
    functions_from,
    pairs,
    settings_from,
    values_from_text,
)
from llmabm.llm import Budget, Session
from llmabm.llm.stale_replies import NotReproduced

app = typer.Typer()


@app.command("sweep", help="Run a model several times under each of some settings.")
@app.command("run", help="Run a model once, and write its tables and report.")
def _run(
    context: typer.Context,
    study: Annotated[str, Argument(help="A study from `llmabm list`, or your own file.py:Class.")],
    llm: LLM = None,
    llm_option: LLMOptions = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="Use settings that ship with the study.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Read settings from this TOML file.")] = None,
    set_: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a parameter, or a prompt as prompts.NAME.")
    ] = None,
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=V1,V2,...", help="Try each of these values (sweep only).")
    ] = None,
    runs: Annotated[int | None, Option(help="How many runs each condition gets (sweep only; default 1).")] = None,
    runs_at_once: RunsAtOnce = None,
    workers: Annotated[int | None, Option(help="Processes to share the runs among (sweep only).")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to use (sweep only).")] = None,
    seed: Annotated[int | None, Option(help="Seed of all random draws (default 0).")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder to write. By default, one under runs/.")] = None,
    estimate: Annotated[bool, Option("--dry-run", help="Estimate calls, tokens and cost, and spend nothing.")] = False,
    rebuild: Annotated[
        bool, Option("--rebuild", help="Resume although your edits change the rows so far, and make them again.")
    ] = False,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
) -> None:
    loaded, wanted = load_study(study), Config()
    if preset is not None:
        wanted.read_preset(loaded, preset)
    if config is not None:
        wanted.read(config)
    params = loaded.model.Params
    wanted.update(
        settings_from(params, set_, llm, seed),
        {name: values_from_text(params, name, text) for name, text in pairs("--vary", vary or [], once=True).items()},
    )
    wanted.llm_options |= pairs("--llm-option", llm_option or [])
    wanted.runs = wanted.runs if runs is None else runs
    wanted.runs_at_once = wanted.runs_at_once if runs_at_once is None else runs_at_once
    plan = requested_plan(loaded, wanted, out, is_sweep=context.info_name == "sweep")
    if not plan.is_sweep and (workers, scheduler) != (None, None):
        raise InputError("Workers share the runs of a sweep, and one run has one process. Use `llmabm sweep`.")
    budget, cluster = Budget(max_calls, max_tokens, max_cost), Cluster.checked(workers, scheduler)

    if estimate:
        display.show_estimate(len(plan), dry_run(plan))
        return
    for place in [out] if out else _numbered(default_folder(plan)):
        try:
            with display.progress(len(plan)) as progress, display.stops_in(place):
                folder = execute(
                    plan, place, lambda path: Session(path, budget), progress, on_workers=cluster, rebuild=rebuild
                )
        except NotReproduced:
            if out or not RunFolder(place).finished:
                raise
            display.tell(f"{place} holds the results of other code, and is left as it is.")
        else:
            display.show_results(folder)
            return


def _numbered(first: Path) -> Iterator[Path]:
    yield first
    yield from (first.with_name(f"{first.name}-{number}") for number in itertools.count(2))


@app.command("audit", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def _audit(context: typer.Context) -> None:
    """Report when a group of one LLM locks in to a consensus.

    It takes the options of `run`, such as --llm SPEC.
    """
    command = context.find_root().command
    raise typer.Exit(command.main(["run", "audit", *context.args], prog_name="llmabm", standalone_mode=False) or 0)


@app.command("replay")
def _replay(
    folder: Annotated[Path, Argument(metavar="DIR_OR_BUNDLE")],
    out: Annotated[Path, Option(metavar="DIR2", help="The new folder to write.")],
    model: Model = None,
    change: Changes = None,
    trust_code: Annotated[bool, Option("--trust-code", help="Run the model's source that a bundle holds.")] = False,
    rebuild: Annotated[bool, Option("--rebuild", help="Allow the tables to differ, after an edit.")] = False,
) -> None:
    """Make a run again from its stored replies, with no LLM.

    The command fails if any table differs from the original's.
    """
    changes = functions_from(change)
    display.show_results(api.replay(folder, out, model=model, changes=changes, trust_code=trust_code, rebuild=rebuild))
    if not rebuild:
        print("Every table matches the original's. No LLM was asked.")


@app.command("calls")
def _calls(folder: Folder) -> None:
    """Print every prompt and reply of a run, as JSON Lines."""
    for call in open_run(folder).iter_calls():
        print(json.dumps(call))


@app.command("interview")
def _interview(
    folder: Folder,
    agent: Annotated[str, Argument(help="An agent's name or number.")],
    questions: Annotated[list[str], Argument(metavar="QUESTION...")],
    step: Annotated[int | None, Option(help="Ask after this step; by default, the last.")] = None,
    run: Annotated[int, Option(help="Which run of a sweep.")] = 0,
    without: Annotated[list[str] | None, Option(metavar="KIND", help="Hide a kind of memory, or all.")] = None,
    model: Model = None,
    llm: Annotated[
        list[str] | None, Option(metavar="SPEC", help="Allow questions to this server, which the run used.")
    ] = None,
    llm_option: LLMOptions = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="The run's config, to name its servers.")] = None,
) -> None:
    """Ask an agent of a run some questions. The folder is not changed."""
    wanted = Config()
    if config is not None:
        wanted.read(config)
    wanted.llm_options |= pairs("--llm-option", llm_option or [])
    llms = named_llms(llm or [], wanted)
    with warnings.catch_warnings(action="ignore", category=LLMWarning):  # The run gave them, and its report has them.
        restored = api.restore(folder, run=run, step=step, model=model, llms=llms)
    answers = interview(restored, agent, questions, without or [])
    for answer in answers:
        print("" if isinstance(answer, MissingAnswer) else display.one_line(answer))
    if missing := [answer for answer in answers if isinstance(answer, MissingAnswer)]:
        raise missing[0]
