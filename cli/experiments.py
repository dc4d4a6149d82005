"""The commands that take a finished folder further."""

import re
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from llmabm import InputError
from llmabm.batch.api import plan_of
from llmabm.batch.experiments.bundles import bundle
from llmabm.batch.experiments.continuing import finished
from llmabm.batch.experiments.forking import make_fork
from llmabm.batch.experiments.probes import probe
from llmabm.batch.experiments.robustness import PARAPHRASES, ROBUSTNESS, Check
from llmabm.batch.folders.folder import REPORT
from llmabm.cli import display
from llmabm.cli.options import (
    Changes,
    Control,
    Factor,
    Folder,
    LLMOptions,
    MaxCalls,
    MaxCost,
    MaxTokens,
    Model,
    Outcome,
    RunsAtOnce,
    functions_from,
    pairs,
    settings_from,
)
from llmabm.errors import counted
from llmabm.llm import Budget

Servers = Annotated[
    list[str] | None,
    Option(
        "--llm", metavar="SPEC", help="The folder's own LLM, if it is a class of yours or a server that needs a key."
    ),
]

app = typer.Typer()


@app.command("fork")
def _fork(
    folder: Folder,
    step: Annotated[int, Option(metavar="K", help="The last step that the fork shares with its parent.")],
    out: Annotated[Path, Option(metavar="DIR2", help="The fork's own folder.")],
    set_: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a parameter, or a prompt as prompts.NAME.")
    ] = None,
    llm: Annotated[str | None, Option(metavar="SPEC", help="The LLM from then on, which may be the parent's.")] = None,
    llm_option: LLMOptions = None,
    change: Changes = None,
    model: Model = None,
    runs_at_once: RunsAtOnce = None,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
) -> None:
    """Continue a run from some step with other settings.

    The fork is the same as its parent up to that step, and its report compares the two.
    """
    source, functions = finished(folder), functions_from(change)
    had = sum(bool(each["change"]) for each in source.manifest.get("forks", []))
    if len(functions) > had + 1:
        raise InputError("A fork takes one --change of its own, after those that made its parent.")
    parent = replace(plan_of(source, model, changes=functions[:had]), runs_at_once=runs_at_once)
    options = pairs("--llm-option", llm_option or [])
    settings, own = settings_from(parent.study.model.Params, set_, llm, None), next(iter(functions[had:]), None)
    budget = Budget(max_calls, max_tokens, max_cost)
    with display.progress(len(parent)) as progress, display.stops_in(out):
        branch = make_fork(source, parent, out, step, settings, own, (), options, budget, progress)
    display.show_results(branch)


@app.command("robustness")
def _robustness(
    folder: Folder,
    outcome: Outcome,
    factor: Factor = None,
    control: Control = None,
    level: Annotated[
        str | None, Option(metavar="LEVEL", help="The condition to compare with the control. By default, the last.")
    ] = None,
    also: Annotated[list[str] | None, Option(metavar="SPEC", help="Another LLM to run it on.")] = None,
    paraphrases: Annotated[int, Option(min=0, max=20, help="How many paraphrases of the prompts to try.")] = 2,
    writer: Annotated[
        str | None, Option(metavar="SPEC", help="The LLM that paraphrases. By default, the sweep's.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR2", help="The folder to write. By default, DIR/robustness.")] = None,
    llm: Servers = None,
    llm_option: LLMOptions = None,
    model: Model = None,
    runs_at_once: RunsAtOnce = None,
    estimate: Annotated[bool, Option("--dry-run", help="Estimate calls, tokens and cost, and spend nothing.")] = False,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
) -> None:
    """Check whether an effect survives rewording.

    The comparison is run again with the options reversed and relabelled, the persona in other forms, and the prompts
    paraphrased.
    """
    options = pairs("--llm-option", llm_option or [])
    check = Check(folder, outcome, factor, control, level, model, llm or [], also or [], writer, options, runs_at_once)
    out = out or folder / ROBUSTNESS
    if estimate:
        display.show_estimate(*check.estimate(out, paraphrases))
        return
    with display.meter("starting") as show, display.stops_in(out):
        report = check.run(out, paraphrases, Budget(max_calls, max_tokens, max_cost), show)
    display.show_table(report.summary["table"])
    print()
    display.show_statements(report.summary)
    if (out / PARAPHRASES).exists():
        print(f"Read {out / PARAPHRASES}. If you mend a paraphrase, the same command runs it again.")
    if report.folder != out:
        print(f"{out / REPORT} checked something that this did not, and is left as it is.")
    print(f"Report: {report.folder / REPORT}")
    report.raise_failures()


@app.command("probe")
def _probe(folder: Folder, llm: Servers = None, llm_option: LLMOptions = None, model: Model = None) -> None:
    """Ask a run's LLM whether it recognises the experiment.

    The folder's report then quotes its answers.
    """
    for each in probe(folder, model=model, llms=llm or [], llm_options=pairs("--llm-option", llm_option or [])):
        display.show_lines(f"{each['question']} ({each['llm']})", each["answer"] or "(none)", "")
    print(f"Report: {folder / REPORT}")


@app.command("bundle")
def _bundle(
    folder: Folder,
    out: Annotated[Path, Option(metavar="FILE.zip", help="The bundle to write.")],
    model: Annotated[
        str | None, Option(metavar="file.py[:Class]", help="Your model, if it has moved or been edited.")
    ] = None,
    share_inputs: Annotated[
        bool, Option("--share-inputs", help="Confirm that the data from input files may be shared.")
    ] = False,
) -> None:
    """Pack a folder into one file that a reviewer can replay."""
    inputs = bundle(folder, out, source=model, share_inputs=share_inputs)
    with zipfile.ZipFile(out) as packed:
        names = Counter(re.sub(r"((?:^run/figures|robustness/runs)/).*", r"\1", name) for name in packed.namelist())
    print(f"Wrote {out}, with these files:")
    for name, count in sorted(names.items()):
        print(f"  {display.one_line(name)}" + (f" ({counted(count, 'file')})" if name.endswith("/") else ""))
    data = f"what was read from {', '.join(inputs)}" if inputs else "no input file's data"
    print(display.one_line(f"It has every prompt and reply, and {data}. CHECKLIST.md has blanks for you to fill in."))
