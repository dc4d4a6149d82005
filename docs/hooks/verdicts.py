"""Writes the manual's tables of verdicts from the result files in docs/results.

    python docs/hooks/verdicts.py                                  fill every table
    python docs/hooks/verdicts.py NAME FOLDER... [--config FILE]   first put these folders' claims in NAME.toml

A table lies between the lines <!-- verdicts: NAME --> and <!-- end of verdicts -->. A result file holds estimates and
no verdicts: code gives those. An entry with `kept = true` is from a run that is too long to repeat.
"""

import argparse
import math
import re
from pathlib import Path
from typing import Any

import tomli_w

from llmabm.analysis import Verdict, verdict_of
from llmabm.batch import claims, open_run
from llmabm.intervals import Estimate
from llmabm.prompts import read_toml
from llmabm.results import describe

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "docs" / "results"
TABLE = re.compile(r"(<!-- verdicts: (\S+) -->\n).*?(<!-- end of verdicts -->)", re.DOTALL)
Entry = dict[str, Any]


def pages() -> list[Path]:
    return sorted((ROOT / "docs").glob("*.md"))


def filled(page: str) -> str:
    return TABLE.sub(lambda found: f"{found[1]}\n{table(found[2])}\n\n{found[3]}", page)


def table(name: str) -> str:
    rows = [row(entry) for entry in entries(name)]
    if len({each["LLM"] for each in rows}) == 1:
        rows = [{column: cell for column, cell in each.items() if column != "LLM"} for each in rows]
    has_kept = any(entry.get("kept") for entry in entries(name))
    note = "\n\n† The claim and its threshold were written in this form after the run." * has_kept
    return as_markdown(rows) + note


def entries(name: str) -> list[Entry]:
    path = RESULTS / f"{name}.toml"
    return list(read_toml(path)["claims"]) if path.exists() else []


def estimate(entry: Entry) -> Estimate:
    low, high = entry.get("ci", (math.nan, math.nan))
    return Estimate(entry.get("effect", math.nan), entry.get("se", math.nan), low, high, entry.get("n"))


def verdict(entry: Entry) -> str:
    found = verdict_of(estimate(entry), entry["expect"], entry["matters"], entry.get("than", 0))
    return (Verdict.CANNOT_TELL if entry.get("lacks") else found).capitalize()


def row(entry: Entry) -> dict[str, str]:
    remarks = [
        f"the LLM lacks the skill `{', '.join(entry['lacks'])}`" if entry.get("lacks") else "",
        "claim added after the runs" if entry.get("added_after_runs") else "",
    ]
    remark = "; ".join(filter(None, remarks))
    return {
        "Claim": entry["says"],
        "Verdict": f"**{verdict(entry)}**" + (f" ({remark})" if remark else ""),
        "Measure": entry["measure"],
        "Result (95% interval)": result(entry),
        "Smallest effect that matters": f"{entry['matters']:g}",
        "Smallest that these runs could detect": f"{entry['detectable']:.3g}" if "detectable" in entry else "",
        "LLM": entry["llm"],
    }


def result(entry: Entry) -> str:
    """A kept figure has only the digits that were kept."""
    if "effect" not in entry or not entry.get("kept"):
        return str(estimate(entry)) if "effect" in entry else ""
    numbers = [entry["effect"], *entry.get("ci", [])]
    digits = max(len(f"{each:g}".partition(".")[2]) for each in numbers)
    value, *ends = (f"{each:z.{digits}f}" for each in numbers)
    return f"{value} ({' to '.join(ends)}) †" if ends else f"{value} †"


def as_markdown(rows: list[dict[str, str]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(each.values() for each in rows)]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def record(name: str, folder: Path, config: Path | None) -> None:
    """An entry replaces the one that says the same, and takes over its wording of the measure and the LLM."""
    by_says = {entry["says"]: entry for entry in entries(name)}
    llms = ", ".join(describe({"": used["name"]})[1:] for used in open_run(folder).manifest["models"])
    for tested in claims(folder, config):
        claim, before = tested.claim, by_says.get(tested.says, {})
        measure = claim.outcome + (f", {claim.factor} {claim.level} less {claim.control}" if claim.factor else "")
        numbers = {key: _rounded(value) for key, value in tested.as_dict().items() if key in _STORED}
        entry = {key: value for key, value in numbers.items() if value not in (None, [None, None])}
        lacks = {"lacks": claim.needs} if tested.reason.startswith("It needs skill") else {}
        by_says[claim.says] = (
            entry | lacks | {"measure": before.get("measure", measure), "llm": before.get("llm", llms)}
        )
    (RESULTS / f"{name}.toml").write_text(tomli_w.dumps({"claims": list(by_says.values())}), encoding="utf-8")


_STORED = {"says", "expect", "matters", "than", "effect", "se", "ci", "n", "detectable", "added_after_runs"}


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [_rounded(each) for each in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", nargs="?")
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--config", type=Path, help="Test this file's claims in place of the folders' own.")
    given = parser.parse_args()
    for each in given.folders:
        record(given.name, each, given.config)
    for page in pages():
        if (new := filled(text := page.read_text(encoding="utf-8"))) != text:
            page.write_text(new, encoding="utf-8")
