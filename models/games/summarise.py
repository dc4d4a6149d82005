"""``python -m llmabm.models.games.summarise FOLDER`` makes people.json again from the experiments' rows.

The rows do not ship. docs/games.md says where each file is from.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from llmabm.intervals import Estimate
from llmabm.models.games import measures
from llmabm.models.games.people import SHIPPED, Figures, People, read_rows, summarise
from llmabm.models.games.rules import Crowd, Dictator, Naming, PublicGoods, Ultimatum

MEI = "Mei, Xie, Yuan and Jackson (2024)"
DECISIONS = {"dictator_gives": "gift", "ultimatum_offer": "offer", "ultimatum_least_accepted": "least_accepted"}
LATE_SUCCESS = {"mixed": (0.83, 0.98), "sparse": (0.19, 0.35)}


def public_goods(folder: Path) -> People:
    """Few cities have rows with no punishment, so the effect is that within the groups that played both ways."""
    rows, source = read_rows(folder / "public_goods.csv", PublicGoods, 20), "Herrmann, Thöni and Gächter (2008)"
    both = rows[rows.groupby("group")["treatment"].transform("nunique") == 2]
    effects = summarise(PublicGoods, both, 20, source).effects
    return summarise(PublicGoods, rows, 20, source).model_copy(update={"effects": effects})


def splits(folder: Path) -> pd.DataFrame:
    """The counts of each amount, as a row for each decision."""
    counts = pd.read_csv(folder / "dictator_ultimatum_counts.csv")
    each = counts.loc[counts.index.repeat(counts["people"])].reset_index(drop=True)
    amounts = {name: each["amount"].where(each["decision"] == decision) for decision, name in DECISIONS.items()}
    return pd.DataFrame(amounts).assign(treatment="standard", step=1, group=each.index, agent=each.index)


def crowd(folder: Path) -> pd.DataFrame:
    wide = pd.read_csv(folder / "network_crowds.csv")
    who = {"group": wide["group_number"], "agent": wide["subject_id"], "task": wide["task"]}
    who["treatment"] = wide["network"].map({"Decentralized": "even", "Centralized": "star", "Solo": "alone"})
    rounds = (
        pd.DataFrame(who).assign(
            step=k, estimate=wide[f"response_{k}"], heard=wide.get(f"mean.neighbor.time{k - 1}", float("nan"))
        )
        for k in (1, 2, 3)
    )
    return pd.concat(rounds, ignore_index=True)


def naming() -> People:
    """Only the range over groups is known. Its middle stands for the mean."""
    figures = {}
    for treatment, (low, high) in LATE_SUCCESS.items():
        middle = (low + high) / 2
        shares = [1 - middle, *[0.0] * (measures.STEPS - 1), middle]
        figures[treatment] = {
            "late_success": Figures(mean=Estimate(middle, math.nan, low, high), shares=shares, span=[low, high])
        }
    (mixed, sparse), (network, minority) = LATE_SUCCESS.values(), map(str, Naming.contrasts)
    gap = (sum(mixed) - sum(sparse)) / 2
    return People(
        source="Centola and Baronchelli (2015), and Centola, Becker, Brackbill and Baronchelli (2018)",
        rounds=Naming.rounds,
        group_size=Naming.n,
        figures=figures,
        effects={network: Estimate(gap, math.nan, mixed[0] - sparse[1], mixed[1] - sparse[0])},
        rises={minority: "a minority wins from 25% up"},
    )


def all_figures(folder: Path) -> dict[str, Any]:
    decisions = splits(folder)
    found = {
        "public_goods": public_goods(folder),
        "dictator": summarise(Dictator, decisions, 100, MEI),
        "ultimatum": summarise(Ultimatum, decisions, 100, MEI),
        "crowd": summarise(Crowd, crowd(folder), 100, "Becker, Brackbill and Centola (2017)"),
        "naming": naming(),
    }
    text = json.dumps({name: each.model_dump(mode="json", exclude_defaults=True) for name, each in found.items()})
    return dict(json.loads(text, parse_float=lambda number: round(float(number), 5)))


if __name__ == "__main__":
    games = (
        f"{json.dumps(name)}: {json.dumps(each, ensure_ascii=False)}"
        for name, each in all_figures(Path(sys.argv[1])).items()
    )
    SHIPPED.write_text("{\n" + ",\n".join(games) + "\n}\n", encoding="utf-8")
