"""How often the coder is right, on 100 prompts that their authors sorted into kinds.

Usage: python benchmarks/coding.py FOLDER [--llm SPEC] [--llm-option KEY=VALUE]...
FOLDER has vicuna80_answers.jsonl and mtbench_questions.jsonl, with LMSYS's Vicuna-80 and MT-Bench questions.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from llmabm.coding import NONE, agreement, code_texts
from llmabm.intervals import share
from llmabm.llm import from_spec

CATEGORIES = {
    "coding": "Asks for a computer program, or for help with one.",
    "math": "Asks for the solution of a mathematical problem.",
    "writing": "Asks for a text to be written or edited, such as a letter, a story or a review.",
    "roleplay": "Asks the reader to pretend to be someone else, and to answer in that role.",
}
OTHER_KINDS = "generic", "knowledge", "counterfactual"
"""Of Vicuna-80. Their right code is "none of these"."""


def labelled(folder: Path) -> pd.DataFrame:
    vicuna = pd.read_json(folder / "vicuna80_answers.jsonl", lines=True).rename(columns={"question": "text"})
    bench = pd.read_json(folder / "mtbench_questions.jsonl", lines=True)
    both = pd.concat([vicuna, bench.assign(text=bench["turns"].str[0])], ignore_index=True)
    both = both[both["category"].isin([*CATEGORIES, *OTHER_KINDS])]
    return both[["text"]].assign(label=both["category"].replace(dict.fromkeys(OTHER_KINDS, NONE)))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--llm", default="hf:ibm-granite/granite-3.3-2b-instruct")
    parser.add_argument("--llm-option", action="append", default=[])
    given = parser.parse_args(arguments)
    table, llm = labelled(given.folder), from_spec(given.llm, dict(each.split("=") for each in given.llm_option))
    table["code"] = code_texts(table["text"], CATEGORIES, llm)["code"].fillna("no code")
    print(pd.crosstab(table["label"], table["code"]))
    print(f"Right, of {len(table)}: {share(table['code'] == table['label'])}")
    print(f"Always the commonest: {share(table['label'] == table['label'].mode()[0])}")
    print(f"Cohen's kappa: {agreement(table, ['label', 'code']).kappa:.2f}")


if __name__ == "__main__":
    main()
