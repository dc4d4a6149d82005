"""The command that makes a population."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from llmabm import InputError
from llmabm.cli import display
from llmabm.cli.options import LLMOptions, MaxCalls, MaxCost, Replace, pairs
from llmabm.llm import Budget, from_spec
from llmabm.tables.writing import check_writable, write_table

app = typer.Typer()


@app.command("population")
def _population(
    margins: Annotated[
        list[Path],
        Option(metavar="TABLE", help="A table with attribute, value and share, or a joint table. Repeat it for more."),
    ],
    n: Annotated[int, Option("--n", help="How many people.")],
    out: Annotated[Path, Option(metavar="FILE", help="The table to write: .csv, .dta, .sav or .parquet.")],
    sample: Annotated[Path | None, Option(metavar="TABLE", help="Real respondents, to weight to the margins.")] = None,
    keep: Annotated[list[str] | None, Option(metavar="COLUMN", help="Take this column from the sample too.")] = None,
    impossible: Annotated[Path | None, Option(metavar="TABLE", help="Combinations that nobody may have.")] = None,
    names: Annotated[str | None, Option(metavar="LOCALE", help="Give names from this locale, such as en_US.")] = None,
    big_five: Annotated[bool, Option("--big-five", help="Give the Big Five traits.")] = False,
    persona: Annotated[
        str | None, Option(metavar="TEXT", help='Your own wording, as in "You are a {sex} aged {age}."')
    ] = None,
    backstories: Annotated[str | None, Option(metavar="SPEC", help="Have this LLM write each a backstory.")] = None,
    llm_option: LLMOptions = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    seed: Annotated[int, Option(help="The same seed gives the same people.")] = 0,
    replace: Replace = False,
) -> None:
    """Make a table of people who match a population's shares."""
    from llmabm.population import add_backstories, synthesise

    check_writable(out, replace)
    if llm_option and not backstories:
        raise InputError("--llm-option is for the LLM that --backstories names.")
    found = synthesise(
        margins,
        n,
        sample=sample,
        keep=keep or [],
        impossible=impossible,
        names=names,
        big_five=big_five,
        persona=persona,
        seed=seed,
    )
    if backstories:
        llm = from_spec(backstories, pairs("--llm-option", llm_option or []))
        with display.asking_for(out, "writing", Budget(max_calls, None, max_cost)) as (session, show):
            found = add_backstories(found, llm, seed=seed, session=session, progress=show)
    write_table(found.people, out, replace=replace)
    rows = found.fit.assign(target=found.fit["target"].map("{:,.1f}".format)).to_dict("records")
    display.show_table([{str(name): cell for name, cell in row.items()} for row in rows])
    worst = (found.fit["count"] - found.fit["target"]).abs().max()
    display.show_lines("", f"The largest miss is {worst:.2f} of a person.", *found.notes)
    display.show_lines(f"Wrote {n:,} people to {out}. The first persona: {found.people['persona'].iloc[0]}")
