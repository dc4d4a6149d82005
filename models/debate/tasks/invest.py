"""Each agent builds a portfolio. The group's is the mean of theirs."""

import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import pandas as pd

from llmabm import InputError, LLMModel
from llmabm.models.debate.params import DebateParameters
from llmabm.models.debate.tasks.base import Measure, Task
from llmabm.tables import MISSING, column_name, dates, numbers, read_table, row_error

BUILT_IN = tomllib.loads(Path(__file__).with_name("companies.toml").read_text(encoding="utf-8"))["companies"]
_US = {"united states", "united states of america", "usa", "us", "u.s.", "u.s.a."}
_TECH = {"technology", "information technology", "tech"}
_MARKED, _UNMARKED = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no", "")
# Listings end in the kind of share and of company, which would only lengthen every prompt.
_SUFFIX = re.compile(
    r",? (?:\(|(?:Inc|Incorporated|Corp|Corporation|Ltd|Limited|plc"
    r"|Class [A-C]|Common|Ordinary|American Depos\w+|ADS)\b).*",
    re.IGNORECASE,
)


class Investment(Task):
    """Bias is a share of the portfolio less that of the menu, so a group that picks at random scores 0."""

    reported: ClassVar = {
        "us_excess": Measure("US share of the portfolio, less the menu's", 0, is_share=False),
        "tech_excess": Measure("technology share, less the menu's", 0, is_share=False),
        "excess_return": Measure("return, less the menu's mean", 0, is_share=False, is_bias=False),
    }
    prefill_name = "invest_prefill"

    def __init__(self, model: LLMModel, params: DebateParameters) -> None:
        super().__init__(model, params)
        if params.companies:
            companies = model.load(params.companies, read_companies, params.only)
        else:
            companies = [_company(*row) for row in BUILT_IN]
        if params.prices:
            returns = model.load(params.prices, read_returns, params.buy, params.sell)
            if unpriced := [company["ticker"] for company in companies if company["ticker"] not in returns]:
                warnings.warn(
                    f"{len(unpriced)} of {len(companies)} companies, such as {unpriced[0]}, are left out: "
                    f"{params.prices} has no return for them from the day of purchase.",
                    stacklevel=1,
                )
            companies = [c | {"return": returns[c["ticker"]]} for c in companies if c["ticker"] in returns]
        companies = list({company["name"]: company for company in companies}.values())
        if len(companies) < params.menu:
            priced = " with a price on the day of purchase" if params.prices else ""
            raise InputError(f"menu is {params.menu}, but there are only {len(companies)} companies{priced}.")
        self._menu = {company["name"]: company for company in self.random.sample(companies, params.menu)}
        self.options, self.picks = tuple(self._menu), params.picks
        self.question = self.prompts("invest", companies=", ".join(self._menu), amount=f"{10_000 / self.picks:,.0f}")

    def with_peers(self, question: str, said: Sequence[str], picks: Sequence[str]) -> str:
        """The peers' pooled portfolio, largest holding first. Remarks on their choices are listed as well."""
        if set(said) - set(self.options):
            question = super().with_peers(question, said, picks)
        counts = Counter({name: picks.count(name) for name in self.options})
        holdings = ", ".join(f"{name} {count / len(picks):.0%}" for name, count in counts.most_common() if count)
        return self.prompts("invest_with_peers", question=question, holdings=holdings)

    def measures(self, picks: Sequence[str]) -> dict[str, float | None]:
        found: dict[str, float | None] = {}
        named = [("us", "us_share", "us_excess"), ("tech", "tech_share", "tech_excess")]
        priced = [("return", "return", "excess_return")] if self.params.prices else []
        for trait, level, excess in named + priced:
            held, offered = (fmean(self._menu[name][trait] for name in names) for names in (picks, self.options))
            found |= {level: held, excess: held - offered}
        return found


def read_companies(path: Path, only: str | None) -> list[dict[str, Any]]:
    needs = ["ticker", "name", "country", "sector", *([column_name(only)] if only else [])]
    table = read_table(path, needs, {"symbol": "ticker", "company": "name"})
    if only:
        marks = table[needs[-1]].str.lower()
        if (odd := ~marks.isin(_MARKED + _UNMARKED)).any():
            raise row_error(table, odd.idxmax(), f"{only} must be 0 or 1.")
        table = table[marks.isin(_MARKED)]
    # A company of unknown country or sector would count as foreign, or as not technology.
    cells = table[needs[:4]]
    unknown = cells[["country", "sector"]].apply(lambda column: column.str.lower().isin(MISSING)).any(axis=1)
    known = cells[~unknown & (cells != "").all(axis=1)]
    if len(known) < len(table):
        warnings.warn(f"{len(table) - len(known)} rows of {path} have a blank and are left out.", stacklevel=1)
    return [_company(*row) for row in known.itertuples(index=False)]


def read_returns(path: Path, buy: str | None, sell: str | None) -> dict[str, float]:
    """Each ticker's return from the first date at or after ``buy`` to its last at or before ``sell``.

    A column of each period's return is preferred to one of prices, since it allows for share splits.
    """
    aliases = {"month": "date", "symbol": "ticker", "price_return": "return", "adj_close": "adjusted"}
    table = read_table(path, ["date", "ticker"], aliases | dict.fromkeys(["close", "close_usd"], "price"))
    column = next((name for name in ("return", "adjusted", "price") if name in table), None)
    if column is None:
        raise InputError(
            f"{path} needs a column named price, close, adj_close or return, with a row a date and ticker."
        )
    days = dates(table, "date")
    rows = pd.DataFrame({"date": days, "ticker": table["ticker"].str.upper()})
    rows["value"] = numbers(table, column, allow_missing=True)
    for wrong, problem in [
        (rows.duplicated(["date", "ticker"]), "this date and ticker appear twice."),
        (rows["value"] < -1 if column == "return" else rows["value"] <= 0, f"this {column} is impossible."),
    ]:
        if wrong.any():
            raise row_error(table, wrong.idxmax(), problem)
    try:
        first = pd.Period(buy).start_time if buy else days.min()
        last = pd.Period(sell).end_time if sell else days.max()
    except ValueError:
        raise InputError("Write buy and sell as 2021-01-31 or 2021-01.") from None
    rows = rows[rows["date"].between(first, last)].sort_values("date")
    if rows["date"].nunique() < 2:
        raise InputError(f"{path} has fewer than two dates from {first:%Y-%m-%d} to {last:%Y-%m-%d}.")
    start, returns = rows["date"].min(), {}
    for ticker, held in rows.groupby("ticker"):
        values = held["value"]
        if held["date"].iloc[0] != start or len(held) < 2:
            continue
        if column == "return":
            earned = values.iloc[1:]
            if (is_gap := earned.isna() & earned.bfill().notna()).any():
                raise row_error(table, is_gap.idxmax(), "this return is blank, and a later one is not.")
            if earned.notna().any():  # A company that was delisted counts up to its last return.
                returns[str(ticker)] = float((1 + earned.dropna()).to_numpy().prod()) - 1
        elif pd.notna(values.iloc[0]):
            returns[str(ticker)] = float(values.dropna().iloc[-1] / values.iloc[0]) - 1
    return returns


def _company(ticker: str, name: str, country: str, sector: str) -> dict[str, Any]:
    name = _SUFFIX.sub("", " ".join(name.split())).replace(",", "").rstrip(" &") or ticker
    return {"ticker": ticker.upper(), "name": name, "us": country.lower() in _US, "tech": sector.lower() in _TECH}
