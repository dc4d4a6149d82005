"""The commands that analyse answers already given. Each imports its own module, as SciPy is slow to load."""

import functools
import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from llmabm import InputError
from llmabm.batch import display
from llmabm.batch.cli_options import JSON, LLMOptions
from llmabm.batch.config import pairs
from llmabm.batch.folder import REPORT
from llmabm.batch.tables import plain
from llmabm.intervals import as_numbers, as_text
from llmabm.llm.spec import from_spec

app = typer.Typer()


@app.command("rank")
def _rank(
    source: Annotated[Path, Argument(metavar="FILE_OR_DIR", help="Rankings, or a run with a table of answers.")],
    sheet: Annotated[Path | None, Option(metavar="FILE", help="Write the run's answers as a blind sheet.")] = None,
    rankings: Annotated[Path | None, Option(metavar="FILE", help="Read that sheet, once it is ranked.")] = None,
    judge: Annotated[str | None, Option(metavar="SPEC", help="Have this LLM rank the run's answers.")] = None,
    llm_option: LLMOptions = None,
    as_json: JSON = False,
) -> None:
    """Rate conditions, such as ablations, from rankings of their answers."""
    from llmabm.batch import rank

    if sum(given is not None for given in (sheet, rankings, judge)) != source.is_dir():
        raise InputError("Give a file of rankings alone, or a run folder with one of --sheet, --rankings and --judge.")
    if sheet:
        rank.write_sheet(source, sheet)
        print(f"Wrote {sheet}. Fill in its rank column (1 is best in each item), and pass it as --rankings.")
        return
    if judge is not None:
        found, origin = rank.judged(source, from_spec(judge, pairs("--llm-option", llm_option or [])))
    else:
        found, origin = rank.read(rankings or source, source if rankings else None)
    ratings = plain(rank.ratings(found).to_dict("records"))
    if as_json:
        print(json.dumps({"origin": origin, "ratings": ratings}))
    else:
        display.show_table(ratings)
        print(display.one_line(origin))


@app.command("fit")
def _fit(
    source: Annotated[Path, Argument(metavar="TRACES_OR_DIR", help="Traces, counts or a run folder.")],
    temperature: Annotated[float | None, Option(help="What the agents ran at. A folder knows its own.")] = None,
    positive: Annotated[str | None, Option(metavar="LABEL", help="The choice that counts as +1.")] = None,
    edges: Annotated[Path | None, Option(metavar="FILE", help="Who hears whom; by default, everyone.")] = None,
    directed: Annotated[bool, Option("--directed", help="In the edge list, only the target hears.")] = False,
    where: Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Use only these rows.")] = None,
    peers: Annotated[float | None, Option(help="For counts: how many peers each agent saw.")] = None,
    first: Annotated[int | None, Option(metavar="ROUNDS", help="Use only each run's first rounds.")] = None,
    horizon: Annotated[int, Option(metavar="ROUNDS", help="How far ahead to forecast lock-in.")] = 8,
    as_json: JSON = False,
) -> None:
    """Fit a spin agent's conformity and bias to anyone's debates, and forecast lock-in."""
    from llmabm.batch import fit

    result = fit.fit_source(
        source,
        temperature=temperature,
        positive=positive,
        where=pairs("--where", where or []),
        edges=edges,
        directed=directed,
        peers=peers,
        first=first,
        horizon=horizon,
    )
    print(json.dumps(plain(result)) if as_json else "\n".join(map(display.one_line, fit.in_words(result))))


@app.command("compare")
def _compare(
    table: Annotated[Path, Argument(help="A row for each respondent.")],
    human: Annotated[str, Option(metavar="COLUMN", help="People's answers.")],
    synthetic: Annotated[list[str], Option(metavar="COLUMN", help="The model's. Repeat it for several draws.")],
    range_: Annotated[tuple[float, float], Option("--range", metavar="LOW HIGH", help="All else is no answer.")],
    missing: Annotated[
        list[str] | None, Option(metavar="[COLUMN=]CODE", help="Also no answer, among people or there.")
    ] = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Survey weights.")] = None,
    group: Annotated[str | None, Option(metavar="COLUMN[=LOW:HIGH]", help="For polarisation, such as party.")] = None,
    covariate: Annotated[
        list[str] | None,
        Option(metavar="COLUMN[=LOW:HIGH]", help="For regressions: groups, or with a range, a number."),
    ] = None,
    unasked: Annotated[bool, Option("--unasked", help="Those with no answer were not asked: use them.")] = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the whole report there.")] = None,
    as_json: JSON = False,
) -> None:
    """Check synthetic survey answers, made anywhere, against the same people's own."""
    from llmabm.batch.compare import compare

    find = functools.partial(compare, table, human, synthetic, range_, weight=weight, group=group, unasked=unasked)
    find = functools.partial(find, covariates=covariate or [], missing=missing or [])
    if out:
        from llmabm.batch.report import write_findings

    findings = write_findings(out, "compare", f"Synthetic answers in {table.name}.", find) if out else find()
    if as_json:
        print(json.dumps(plain(findings.values["questions"][0] | findings.values)))
    elif findings.table is not None:
        display.show_table(plain(findings.table.to_dict("records")))
        print("", *map(display.one_line, findings.statements), *([f"Report: {out / REPORT}"] if out else []), sep="\n")


@app.command("drift")
def _drift(
    first: Annotated[Path, Argument(metavar="DIR")],
    second: Annotated[Path, Argument(metavar="DIR2")],
    as_json: JSON = False,
) -> None:
    """How the same respondents' synthetic answers differ between two runs of a survey."""
    from llmabm.batch.compare import drift

    rows = drift(first, second)
    if as_json:
        print(json.dumps(plain(as_numbers(rows))))
    else:
        display.show_table(plain(as_text(rows).to_dict("records")))
