"""The commands that code text, and check the codes against people's."""

import dataclasses
import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import pandas as pd
import typer
from typer import Argument, Option

from llmabm import InputError
from llmabm.batch.extracts import table_with
from llmabm.batch.folders.tables import plain
from llmabm.cli import display
from llmabm.cli.options import JSON, LLMOptions, MaxCalls, MaxCost, Replace, pairs
from llmabm.files import write_whole
from llmabm.intervals import as_numbers, as_text
from llmabm.llm import Budget, from_spec
from llmabm.tables import column_name, labels_for, read_table
from llmabm.tables.writing import as_written, check_writable, csv_text, write_table

if TYPE_CHECKING:
    from llmabm.coding import Agreement

Column = Annotated[str, Option("--column", metavar="COLUMN", help="The column of texts.")]
Categories = Annotated[Path, Option(metavar="FILE", help='TOML, with a line name = "definition" for each.')]
Coded = Annotated[Path, Argument(metavar="CODED", help="What `llmabm code` wrote.")]
CodeColumn = Annotated[str, Option(metavar="COLUMN", help="The name of the column of the LLM's codes.")]

app = typer.Typer()


@app.command("code")
def _code(
    source: Annotated[Path, Argument(metavar="TABLE_OR_DIR", help="A table, or a run's folder.")],
    column: Column,
    categories: Categories,
    llm: Annotated[str, Option(metavar="SPEC", help="The LLM that codes.")],
    out: Annotated[Path, Option(metavar="FILE", help="The table to write: .csv, .dta, .sav or .parquet.")],
    table: Annotated[str | None, Option(metavar="NAME", help="A folder's table, if several have the column.")] = None,
    several: Annotated[bool, Option("--several", help="Give every category that fits, not only the best.")] = False,
    code_column: CodeColumn = "code",
    llm_option: LLMOptions = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    replace: Replace = False,
) -> None:
    """Have an LLM put each text in a category. Its codes are marked as model-labelled."""
    from llmabm.coding import NONE, code_texts, read_categories

    check_writable(out, replace)
    known, (rows, column) = read_categories(categories), table_with(source, column, table)
    added = [code_column, f"{code_column}_probability", f"{code_column}_source"]
    if taken := [name for name in added if column_name(name) in map(column_name, rows.columns)]:
        raise InputError(f"{source} has a column {taken[0]!r} already. Name another with --code-column.")
    if not (has_text := _has_text(rows[column])).any():
        raise InputError(f"{source} has no text in its column {column!r}.")
    coder = from_spec(llm, pairs("--llm-option", llm_option or []))
    with display.asking_for(out, "coding", Budget(max_calls, None, max_cost)) as (session, show):
        found = code_texts(rows[column], known, coder, several=several, session=session, progress=show)
    sources = found["code"].where(found["code"].isna(), f"model-labelled by {coder}")
    rows[added[0]], rows[added[1]], rows[added[2]] = found["code"], found["probability"].astype(float).round(3), sources
    rows.attrs["labels"] = rows.attrs.get("labels", {}) | {code_column: labels_for([*known, NONE])}
    write_table(rows, out, replace=replace)

    counts = found["code"].dropna().str.split("; ").explode().value_counts()
    display.show_table([{"code": name, "texts": counts.get(name, 0)} for name in dict.fromkeys([*known, NONE])])
    print(f"\nWrote {len(rows):,} rows to {out}.")
    if blank := int((~has_text).sum()):
        print(f"{blank:,} rows are blank or hold only a mark such as NA. They have no code, and count in no share.")
    if lost := int((has_text & found["code"].isna()).sum()):
        print(f"{lost:,} texts have no code, since the LLM gave no usable answer or two answers tied.")
    if found["code"].count() >= 10 and (commonest := found["code"].value_counts(normalize=True)).iloc[0] >= 0.9:
        display.show_lines(f"Caution: {commonest.iloc[0]:.0%} of the texts got the one code {commonest.index[0]!r}.")
    print("The codes are model-labelled. Before you report them, have a person code a sample: `llmabm code-sheet`.")


@app.command("code-sheet")
def _code_sheet(
    coded: Coded,
    column: Column,
    out: Annotated[Path, Option(metavar="FILE.csv", help="The sheet to write.")],
    n: Annotated[int, Option("--n", help="How many texts.")] = 100,
    seed: Annotated[int, Option(help="The seed that picks the sample.")] = 0,
) -> None:
    """Write a random sample of texts for a person to code.

    The sheet does not show the LLM's codes.
    """
    from llmabm.coding import blind_sheet

    if out.exists() or not out.parent.is_dir() or out.suffix.lower() != ".csv":
        raise InputError(f"Cannot write the sheet: {out} exists already, its folder does not, or it is no .csv file.")
    sheet = blind_sheet(read_table(coded, [column_name(column)])[column_name(column)], n, seed)
    write_whole(out, csv_text(sheet).encode("utf-8-sig"))  # Excel needs the mark to read it as UTF-8.
    print(f"Wrote {len(sheet):,} texts to {out}. Fill in human_code from the top, and pass it to `llmabm code-check`.")


@app.command("code-check")
def _code_check(
    coded: Coded,
    column: Column,
    categories: Categories,
    sheet: Annotated[list[Path], Option(metavar="FILE", help="A filled sheet. The first corrects the shares.")],
    by: Annotated[str | None, Option(metavar="COLUMN", help="Give the shares for each of its values.")] = None,
    code_column: CodeColumn = "code",
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the table with people's codes added.")] = None,
    replace: Replace = False,
    as_json: JSON = False,
) -> None:
    """Compare the LLM's codes with a person's.

    The person's sample also corrects each category's share.
    """
    from llmabm.coding import agreement, corrected_shares, human_codes, read_categories

    known, column, code = read_categories(categories), column_name(column), column_name(code_column)
    rows = read_table(coded, [column, code, *([column_name(by)] if by else [])])
    humans = {
        f"human_{code}" + f"_{number}" * (number > 1): human_codes(read_table(each, ["key"]), rows[column], known)
        for number, each in enumerate(sheet, 1)
    }
    both, texts, first = rows[[code]].assign(**humans), rows[_has_text(rows[column])], next(iter(humans))
    found = {
        f"The LLM and {path.name}": agreement(both, [code, name]) for path, name in zip(sheet, humans, strict=True)
    }
    found |= {"The people": agreement(both, list(humans))} if len(humans) > 1 else {}
    groups = texts[column_name(by)].mask(lambda cells: cells == "") if by else None
    shares = corrected_shares(texts[code], humans[first][texts.index], known, groups)
    if out:
        write_table(as_written(rows).assign(**humans), out, replace=replace)
    if as_json:
        measures = {name: dataclasses.asdict(each) for name, each in found.items()}
        print(json.dumps(plain({"agreement": measures, "shares": as_numbers(shares)})))
        return
    display.show_table(plain(as_text(shares).to_dict("records")))
    display.show_lines("", *(f"{name}: {_in_words(each)}" for name, each in found.items()))
    print("Brackets hold a 95% interval. It takes the texts as independent, and the person's codes as right.")


@app.command("agreement")
def _agreement(
    table: Annotated[Path, Argument(help="A table with a row for each text and a column for each coder.")],
    coder: Annotated[list[str], Option(metavar="COLUMN", help="A coder's column. Give two or more.")],
    level: Annotated[str, Option(help="What kind of codes they are: nominal, ordinal or interval.")] = "nominal",
    as_json: JSON = False,
) -> None:
    """Measure how far coders agree.

    It gives Cohen's kappa and Krippendorff's alpha, which are 1 for full agreement and 0 for chance.
    """
    from llmabm.coding import agreement

    found = agreement(read_table(table, [column_name(name) for name in coder], only=()), coder, level)
    print(json.dumps(plain(dataclasses.asdict(found))) if as_json else _in_words(found))


def _has_text(cells: "pd.Series[str]") -> "pd.Series[bool]":
    from llmabm.coding.texts import text_in

    return pd.Series([bool(text_in(cell)) for cell in cells], cells.index, dtype=bool)


def _in_words(found: "Agreement") -> str:
    opening = f"The same code on {found.agree:.0%} of {found.n:,} texts."
    if math.isnan(found.alpha):
        return f"{opening} Kappa and alpha are undefined, since only one code was used."
    interval = "" if math.isnan(found.kappa_ci[0]) else " ({:.2f} to {:.2f})".format(*found.kappa_ci)
    return f"{opening} Cohen's kappa is {found.kappa:.3f}{interval}, and Krippendorff's alpha is {found.alpha:.3f}."
