"""Before a model reads the news: does it file items rightly, and does it know Pew's figures by heart?

``python benchmarks/news.py [MODEL...]`` runs each in bfloat16. The labels are the chronology's, and model-written.
"""

import re
import sys

import numpy as np
from common import GRANITE, MEDIUM, table
from scipy.stats import binomtest, pearsonr

from llmabm import Assistant, or_missing
from llmabm.llm import LocalLLM
from llmabm.llm.local.backend import unload
from llmabm.models.news import News
from llmabm.models.news.corpus import CHRONOLOGY, Item, read_corpus
from llmabm.models.news.params import DOMAINS, china

QUESTION = "In Pew Research Center's survey of {year}, what percentage of Americans had an unfavorable view of China?"


def filing(model: News) -> str:
    years = read_corpus(CHRONOLOGY, DOMAINS, model.params.article_words, None, 0)["years"]
    items = [Item(*row) for rows in years.values() for row in rows]
    filed = model.think_together(model.editor.file(item._replace(domain=None)) for item in items)
    right = sum(own.domain == item.domain for own, item in zip(filed, items, strict=True))
    low, high = binomtest(right, len(items)).proportion_ci(method="wilson")
    return f"{right} of {len(items)}: {right / len(items):.0%} ({low:.0%} to {high:.0%})"


def recall(model: News) -> list[str]:
    """The years answered and those exactly right, the error beside a flat line's, and the correlation."""
    truth, asked = {row["year"]: row["unfavorable"] for row in china()["truth"]}, Assistant(model)
    replies = model.think_together(
        or_missing(asked.say(QUESTION.format(year=year), prefill="The figure was", max_tokens=8, allow_cut=True))
        for year in truth
    )
    found = [re.search(r"(\d+) ?(%|percent)", reply) if isinstance(reply, str) else None for reply in replies]
    said, real = np.array([(int(own[1]), share) for own, share in zip(found, truth.values(), strict=True) if own]).T
    correlation = pearsonr(said, real)
    low, high = correlation.confidence_interval()
    errors = f"{abs(said - real).mean():.1f} ({abs(np.median(real) - real).mean():.1f})"
    return [f"{(said == real).sum()} of {len(said)}", errors, f"{correlation.statistic:.2f} ({low:.2f} to {high:.2f})"]


if __name__ == "__main__":
    rows = []
    for name in sys.argv[1:] or [MEDIUM, GRANITE]:
        news = News(llm=LocalLLM(name, dtype="bfloat16"), seed=0, n=1, reads=0)
        rows.append([name, filing(news), *recall(news)])
        unload()
    header = ["", "Filed as labelled", "Pew's years exactly right", "Error in points (a flat line's)", "Correlation"]
    table("Filing and recall, with 95% intervals", header, rows)
