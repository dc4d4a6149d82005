"""Dated items, by year, so that a step never looks through the rest."""

import itertools
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from llmabm import InputError, LLMModel
from llmabm.models.news.params import DOMAINS, domain_key
from llmabm.tables import MISSING, dates, read_table, row_error

CHRONOLOGY = Path(__file__).with_name("chronology.csv")
HEADLINE_WORDS = 30
LETTERS_PER_WORD = 12
LONG_GAP, ABSURD_GAP, FEW_ITEMS, SMALL_SHARE = 10, 100, 2, 0.05
_ONLY_THE_YEAR_IS_CLEAR = r"^(?:\d\d?[-/.]\d\d?[-/.])?(\d{4})$"
_ALIASES = dict.fromkeys(["published", "published_at", "pub_date", "publication_date", "year"], "date")
_ALIASES |= dict.fromkeys(["publishedat", "pubdate", "webpublicationdate"], "date")
_ALIASES |= dict.fromkeys(["body", "content", "article", "full_text"], "text") | {"abstract": "description"}
_ALIASES |= dict.fromkeys(["title", "webtitle", "headline_main"], "headline")
_NEWSAPI_MARKS = r"^\[Removed\]$|\s*\[\+\d+ chars\]$"


class Item(NamedTuple):
    """``line`` is its place in the file. Where ``domain`` is None, the LLM will judge it."""

    line: int
    headline: str
    text: str
    domain: str | None


class Corpus:
    """``notes`` say what was left out of the file, or cut."""

    def __init__(self, model: LLMModel) -> None:
        params = model.params
        how = params.domains, params.article_words, params.items_per_year, params.sample
        if params.corpus is None:
            data = read_corpus(CHRONOLOGY, *how, params.labels and set(DOMAINS) <= set(params.domains))
        else:
            data = model.load(params.corpus, read_corpus, *how, params.labels)
        self._years: dict[str, list[list[Any]]] = data["years"]
        self.notes: list[str] = data["notes"]
        known = sorted(map(int, self._years))
        self.years = range(params.first_year or known[0], (params.last_year or known[-1]) + 1)
        if not any(year in self.years for year in known):
            raise InputError(f"The corpus runs from {known[0]} to {known[-1]}, and has no item in the years asked for.")
        for end, year, message in data.get("strays", []):  # What was read for an earlier release has none.
            if getattr(params, end) is None and year in self.years:
                raise InputError(message)

    def size(self, year: int) -> int:
        return len(self._years.get(str(year), ()))

    def offer(self, year: int, count: int, stream: random.Random) -> list[Item]:
        return [Item(*row) for row in stream.sample(self._years.get(str(year), []), min(count, self.size(year)))]


def read_corpus(
    path: Path, domains: list[str], words: int, per_year: int | None, seed: int, labels: bool = True
) -> dict[str, Any]:
    """A table with ``date``, and ``text`` or ``headline`` or both. A ``description`` stands in for a missing text.

    ``domain`` is optional, also row by row.
    """
    optional = ["description", "domain"] if labels else ["description"]
    table = read_table(path, ["date", "text"], _ALIASES, or_else=["date", "headline"], only=optional)
    attrs = table.attrs
    table = table.reindex(columns=["date", "headline", "text", "description", "domain"], fill_value="")
    table = table.apply(lambda cells: cells.str.replace(_NEWSAPI_MARKS, "", regex=True))
    table = table.apply(lambda cells: cells.mask(cells.str.lower().isin(MISSING), ""))
    table["text"] = table["text"].mask(table["text"] == "", table["description"])
    blank = (table["headline"] == "") & (table["text"] == "")
    table = table[~blank]
    table.attrs = attrs
    if table.empty:
        raise InputError(f"{path} has no item with any text.")
    table["date"] = table["date"].str.replace(_ONLY_THE_YEAR_IS_CLEAR, r"\1-01", regex=True)
    years, labelled = dates(table, "date").dt.year, _domains(table, domains)

    by_year: dict[str, list[list[Any]]] = {}
    cut = 0
    for year, lines in table.groupby(years).groups.items():
        kept = list(lines) if per_year is None else _sampled(table.loc[lines], per_year, f"{seed}/{year}")
        by_year[str(year)] = []
        for line, headline, text in table.loc[kept, ["headline", "text"]].itertuples():
            whole = " ".join((text if text.startswith(headline) else f"{headline.rstrip('.')}. {text}").split())
            read = _first(words, whole)
            cut += read != whole
            by_year[str(year)].append([int(line), _first(HEADLINE_WORDS, headline or text), read, labelled[line]])
    notes = {
        f"{blank.sum():,} rows of the corpus have no text, and are left out.": blank.any(),
        f"{cut:,} items are read only up to their first {words} words (article_words).": cut,
    }
    applying = [note for note, applies in notes.items() if applies]
    return {"years": by_year, "notes": applying, "strays": list(_strays(table, years))}


def _strays(table: pd.DataFrame, years: "pd.Series[int]") -> Iterator[tuple[str, int, str]]:
    """Each year that lies far from the rest, with the parameter that would settle it and the error if none does."""
    for early, late in itertools.pairwise(sorted(map(int, years.unique()))):
        before, after = int((years <= early).sum()), int((years >= late).sum())
        are_few = before != after and min(before, after) <= max(FEW_ITEMS, SMALL_SHARE * len(years))
        if late - early > (LONG_GAP if are_few else ABSURD_GAP):
            is_early = (before, abs(late - 2000)) < (after, abs(early - 2000))  # Of equals, the less modern one.
            end, year, nearest = ("first_year", early, late) if is_early else ("last_year", late, early)
            problem = (
                f"the year {year} lies {late - early:,} years from {nearest}, with no item between, and each of those "
                f"years would be run. Correct the date, or set {end}."
            )
            yield end, year, str(row_error(table, (years == year).idxmax(), problem))


def _first(words: int, text: str) -> str:
    """There is a limit on letters too, for scripts without spaces."""
    return " ".join(text.split(maxsplit=words)[:words])[: words * LETTERS_PER_WORD]


def _sampled(items: pd.DataFrame, count: int, seed: str) -> list[Any]:
    """A larger sample begins with the smaller one."""
    return random.Random(seed).sample(list(items.index), len(items))[:count]


def _domains(table: pd.DataFrame, domains: list[str]) -> dict[Any, str | None]:
    known: dict[str, str | None] = {domain_key(domain): domain for domain in domains}
    known[""] = None
    for label in table["domain"].unique():
        if domain_key(label) not in known:
            problem = f"the domain {label!r} is none of {', '.join(domains)}. Set domains, or labels=false."
            raise row_error(table, (table["domain"] == label).idxmax(), problem)
    return {line: known[domain_key(label)] for line, label in table["domain"].items()}
