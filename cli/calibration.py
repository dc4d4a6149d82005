"""``llmabm poll`` and ``llmabm calibrate``."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from llmabm.batch.folders.tables import plain
from llmabm.cli import display
from llmabm.cli.options import JSON, LLMOptions, MaxCalls, MaxCost, Replace, pairs
from llmabm.llm import Budget, from_spec
from llmabm.tables.writing import check_writable, write_table

Answers = Annotated[Path, Argument(metavar="TABLE", help="Counts by question, group and option, or respondents' rows.")]
By = Annotated[
    list[str] | None, Option("--by", metavar="COLUMN", help="In respondents' rows, a column that holds their groups.")
]
Codebook = Annotated[
    str | None, Option(metavar="NAME_OR_FILE", help="The codebook, if the table holds a survey's codes.")
]

app = typer.Typer()


@app.command("poll")
def _poll(
    table: Answers,
    llm: Annotated[str, Option(metavar="SPEC", help="The LLM that answers.")],
    out: Annotated[Path, Option(metavar="FILE", help="The table to write: .csv, .dta, .sav or .parquet.")],
    by: By = None,
    codebook: Codebook = None,
    draws: Annotated[int, Option(help="Replies sampled for a question and group, if there are no scores.")] = 20,
    llm_option: LLMOptions = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    replace: Replace = False,
    as_json: JSON = False,
) -> None:
    """Give an LLM's answer shares for each question and group. With counts, give its distance from people."""
    from llmabm.calibration import poll, report

    check_writable(out, replace)
    backend = from_spec(llm, pairs("--llm-option", llm_option or []))
    with display.asking_for(out, "polling", Budget(max_calls, None, max_cost)) as (session, show):
        found = poll(
            table,
            backend,
            by=by or (),
            codebook=codebook,
            draws=draws,
            session=session,
            progress=lambda done, _: show(done),
        )
    write_table(found.table, out, replace=replace)
    compared = found.comparison.as_json() if found.comparison else None
    if as_json:
        print(json.dumps(plain((compared or {}) | {"notes": found.notes})))
        return
    display.show_lines(*found.notes)
    if compared:
        display.show_text(f"\n{report.comparison_text(compared, 'the LLM')}\n")
    display.show_lines(f"Wrote {len(found.table):,} rows to {out}.")


@app.command("calibrate")
def _calibrate(
    table: Answers,
    llm: Annotated[str, Option(metavar="SPEC", help="The LLM to calibrate. It must give scores.")],
    out: Annotated[Path, Option(metavar="DIR", help="The calibration's folder. The same command resumes there.")],
    by: By = None,
    codebook: Codebook = None,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="correction, layer or lora. By default, all that suit the LLM.")
    ] = None,
    test: Annotated[
        list[str] | None,
        Option(metavar="WAVE", help="A wave or topic to test on. By default, a fifth of the questions."),
    ] = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="Prompts for the correction: 1,000, or 150 on a large local LLM.")
    ] = None,
    source: Annotated[str | None, Option(metavar="TEXT", help="The credit that reports give for the answers.")] = None,
    seed: Annotated[int, Option(help="Seed of the held-out waves, the sample and the training.")] = 0,
    llm_option: LLMOptions = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    replace: Annotated[bool, Option("--replace", help="Replace another calibration in the folder.")] = False,
    as_json: JSON = False,
) -> None:
    """Bring an LLM's answers nearer to people's.

    The result is tested on questions that it has not seen. Use it as --llm calibrated:DIR.
    """
    from llmabm.calibration import calibrate

    with display.meter("starting") as show, display.stops_in(out):
        found = calibrate(
            table,
            llm,
            out,
            by=by or (),
            codebook=codebook,
            methods=method or (),
            test=test or (),
            sample=sample,
            source=source,
            seed=seed,
            llm_options=pairs("--llm-option", llm_option or []),
            budget=Budget(max_calls, None, max_cost),
            replace=replace,
            progress=show,
        )
    if as_json:
        print(json.dumps(plain({"llm": found.spec, "method": found.method} | found.results)))
    else:
        display.show_text(f"{found.report}\nUse it as: --llm {shlex.quote(found.spec)}")
