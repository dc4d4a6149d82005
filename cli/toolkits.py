"""The commands that analyse answers already given. Each imports its own module, as SciPy is slow to load."""

import functools
import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from llmabm import InputError
from llmabm.batch.extracts import answers_of, drift, select, traces_of
from llmabm.batch.folders.folder import REPORT
from llmabm.batch.folders.tables import TableWriter, plain
from llmabm.cli import display
from llmabm.cli.options import JSON, LLMOptions, pairs
from llmabm.intervals import as_numbers, as_text
from llmabm.llm.spec import from_spec
from llmabm.networks import NetworkData, read_network
from llmabm.tables import read_table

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
    """Rate conditions from rankings of their answers.

    A sheet's column rank has 1 for the best, and may have ties. For several rankers, stack their sheets and add a
    column ranker. The ratings are Plackett-Luce's, which start at 25 as TrueSkill's do.
    """
    from llmabm import ranking

    if sum(given is not None for given in (sheet, rankings, judge)) != source.is_dir():
        raise InputError("Give a file of rankings alone, or a run folder with one of --sheet, --rankings and --judge.")
    if sheet:
        if sheet.exists() or not sheet.parent.is_dir():
            raise InputError(f"Cannot write the sheet: {sheet} exists already, or its folder does not.")
        blank = ranking.blind_sheet(answers_of(source))
        TableWriter(sheet).write(list(blank.columns), blank.to_numpy())
        print(f"Wrote {sheet}. Fill in its rank column (1 is best in each item), and pass it as --rankings.")
        return
    if judge is not None:
        llm = from_spec(judge, pairs("--llm-option", llm_option or []))
        ranks = ranking.judge_answers(answers_of(source), llm)
    elif rankings:
        ranks = ranking.unblind(read_table(rankings, ["item", "letter", "rank"]), answers_of(source))
    else:
        ranks = read_table(source, ["item", "condition", "rank"])
    rated = ranking.rate_conditions(ranks)
    ratings, count = plain(rated.to_dict("records")), rated.attrs["rankings"]
    if judge is not None:
        origin = (
            f"From {count} model-labelled rankings, by {llm}. Answers with no verdict: {ranks['rank'].isna().sum()}."
        )
    else:
        left = f"Rows left out as unranked or alone in their item: {len(ranks) - rated['rankings'].sum()}."
        origin = f"From {count} rankings in {rankings or source}. {left}"
    if as_json:
        print(json.dumps({"origin": origin, "ratings": ratings}))
    else:
        display.show_table(ratings)
        print(display.one_line(origin))


@app.command("fit")
def _fit(
    source: Annotated[Path, Argument(metavar="TRACES_OR_DIR", help="A table of choices or counts, or a run's folder.")],
    temperature: Annotated[float | None, Option(help="The agents' temperature. A folder knows its own.")] = None,
    positive: Annotated[str | None, Option(metavar="LABEL", help="The choice that counts as +1.")] = None,
    edges: Annotated[Path | None, Option(metavar="FILE", help="Who hears whom; by default, everyone.")] = None,
    directed: Annotated[bool, Option("--directed", help="In the edge list, only the target hears.")] = False,
    where: Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Use only these rows.")] = None,
    peers: Annotated[float | None, Option(help="For counts: how many peers each agent saw.")] = None,
    first: Annotated[int | None, Option(metavar="ROUNDS", help="Use only each run's first rounds.")] = None,
    horizon: Annotated[int, Option(metavar="ROUNDS", help="How far ahead to forecast lock-in.")] = 8,
    as_json: JSON = False,
) -> None:
    """Estimate agents' conformity and bias from their choices.

    The source is a run's folder, or a table with step, agent, choice and perhaps run. It can also be counts, with the
    columns m0 (the peers' mean choice, from -1 to 1), count_A and count_B. The command fits the Ising model, and
    forecasts each run's chance of locking in.
    """
    from llmabm.theory import fit_counts, fit_traces
    from llmabm.theory.traces import ALIASES, COUNTS, TRACES

    table = traces_of(source) if source.is_dir() else read_table(source, TRACES, ALIASES, or_else=COUNTS)
    table = select(table, pairs("--where", where or []))
    kind = "traces" if set(TRACES) <= set(table.columns) else "counts"
    idle: dict[str, Any] = {"peers": peers} if kind == "traces" else {"edges": edges, "first": first}
    for name, value in (idle | {"directed": (directed and not edges) or None}).items():
        if value is not None:
            raise InputError(f"--{name} would do nothing with these {kind} and options.")
    if kind == "traces":
        network = NetworkData(**read_network(edges, directed)).to_graph() if edges else None
        fits = [fit_traces(table, positive, temperature=temperature, network=network, first=first, horizon=horizon)]
    else:
        fits = fit_counts(table, positive or "A", temperature=1 if temperature is None else temperature, peers=peers)
    if as_json:
        print(json.dumps(plain(fits[0] if len(fits) == 1 else {"fits": fits})))
    else:
        print(*("\n".join(map(display.one_line, _fit_in_words(each))) for each in fits), sep="\n\n")


@app.command("compare")
def _compare(
    table: Annotated[Path, Argument(help="A row for each respondent.")],
    human: Annotated[str, Option(metavar="COLUMN", help="People's answers.")],
    synthetic: Annotated[list[str], Option(metavar="COLUMN", help="The LLM's answers. Repeat it for several draws.")],
    range_: Annotated[
        tuple[float, float],
        Option("--range", metavar="LOW HIGH", help="The lowest and highest answer. Other values are left out."),
    ],
    missing: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]CODE", help="A code that means no answer, among people's or in that column."),
    ] = None,
    valid: Annotated[
        list[str] | None, Option(metavar="[COLUMN=]CODE", help="An answer, though it could be taken for none.")
    ] = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Survey weights.")] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN[=LOW:HIGH]", help="The groups whose gap is measured, such as parties.")
    ] = None,
    covariate: Annotated[
        list[str] | None,
        Option(metavar="COLUMN[=LOW:HIGH]", help="An attribute to regress on. With a range, it counts as a number."),
    ] = None,
    unasked: Annotated[
        bool, Option("--unasked", help="People with no answer were not asked, so the LLM can fill in for them.")
    ] = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the whole report there.")] = None,
    as_json: JSON = False,
) -> None:
    """Compare synthetic survey answers with people's own."""
    from llmabm.fidelity import compare

    find = functools.partial(compare, table, human, synthetic, range_, weight=weight, group=group, unasked=unasked)
    find = functools.partial(find, covariates=covariate or [], missing=missing or [], valid=valid or [])
    if out:
        from llmabm.batch.reports.report import write_findings

    findings = write_findings(out, "compare", f"Synthetic answers in {table.name}.", find) if out else find()
    if as_json:
        print(json.dumps(plain(findings.values["questions"][0] | findings.values)))
    elif findings.table is not None:
        display.show_table(plain(findings.table.to_dict("records")))
        display.show_lines("", *findings.statements, *([f"Report: {out / REPORT}"] if out else []))


@app.command("drift")
def _drift(
    first: Annotated[Path, Argument(metavar="DIR")],
    second: Annotated[Path, Argument(metavar="DIR2")],
    as_json: JSON = False,
) -> None:
    """Show how a survey's answers changed between two runs."""
    rows = drift(first, second)
    if as_json:
        print(json.dumps(plain(as_numbers(rows))))
    else:
        display.show_table(plain(as_text(rows).to_dict("records")))


def _fit_in_words(result: dict[str, Any]) -> list[str]:
    lines = []
    for name, value in result.items():
        if name == "notes":
            lines += value
        elif f"{name}_ci" in result and value is not None:
            lines.append("{}: {:.4g} (95% interval {:.4g} to {:.4g})".format(name, value, *result[f"{name}_ci"]))
        elif name == "goodness_of_fit" and value:
            lines.append(
                "goodness of fit: chi-squared {chi2:.1f} on {df} degrees of freedom, p = {p:.3g}".format(**value)
            )
        elif name == "lock_in" and value:
            chance = "{probability:.2f} (90% interval {interval[0]:.2f} to {interval[1]:.2f})".format(**value)
            lines.append(f"chance of lock-in {value['horizon']} rounds on, averaged over runs: {chance}")
        elif isinstance(value, str) or name == "n":
            lines.append(f"{'decisions' if name == 'n' else name}: {value}")
    return lines
