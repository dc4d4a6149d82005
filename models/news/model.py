"""Attitudes under the news: in each step, a year's items are offered, edited and read, and then comes the survey."""

import math
import warnings
from typing import Any

import mesa

from llmabm import LLMModel, LLMWarning, Results, interventions, networks, or_missing, respondents
from llmabm.models.news import records
from llmabm.models.news.agents import NewsEditor, Reader
from llmabm.models.news.corpus import Corpus
from llmabm.models.news.outcome import Outcome
from llmabm.models.news.params import NewsParams
from llmabm.models.news.population import population


class News(LLMModel):
    """Readers follow the news year by year: do their views move as real people's did, and can bias be lessened?

    Building it asks the LLM: the readers' interests are inferred, and the first year runs as step 0.

    Args:
        **kwargs: What ``LLMModel`` takes, and the fields of ``News.Params``, such as ``n`` and ``intervention``.

    Raises:
        InputError: A parameter or file is wrong.
    """

    Params = NewsParams
    prompts_file = respondents.PROMPTS, interventions.PROMPTS, "prompts.toml"
    default_llm = "hf:ibm-granite/granite-3.3-2b-instruct"
    needed_skills = ("persona", "good_and_bad")
    analysis_module, viewer_class = "llmabm.models.news.analysis", "llmabm.models.news.viewer:NewsViewer"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        params = self.params
        self.corpus, people = Corpus(self), population(self)
        self.readers = [Reader(self, who) for who in people.people]
        if params.network is not None:
            self.connect(networks.from_parameter(params.network, self.load, len(self.readers), seed=self.random))
        swap = params.swap() if params.intervention == "counterfactual" else None
        self.editor = NewsEditor(
            self, params.intervention, swap, check=params.check_edits, subject=params.subject_names
        )
        self.datacollector = mesa.DataCollector(records.MODEL_REPORTERS, records.AGENT_REPORTERS, tables=records.TABLES)
        records.note_setting(self, people)
        if empty := [str(year) for year in self.corpus.years if not self.corpus.size(year)]:
            warnings.warn(f"The corpus has no item in {', '.join(empty)}.", LLMWarning, stacklevel=2)

        self.think(self.readers, "infer_interests", people.anyone)
        records.note_people(self)
        self.step_a_year()

    def step(self) -> None:
        """Run the next year: its items are offered, edited and read, and then comes the survey."""
        self.step_a_year()

    def step_a_year(self) -> None:
        """The first year is step 0."""
        offers = [self.corpus.offer(self.year, self.params.offered, each.stream("offer")) for each in self.readers]
        offered = sorted({item for own in offers for item in own} if self.params.reads else ())
        filed = dict(zip(offered, self.think_together(map(self.editor.file, offered)), strict=True))
        picks = [
            each.pick([filed[i] for i in own if i in filed]) for each, own in zip(self.readers, offers, strict=True)
        ]

        picked = sorted({item for own in picks for item in own})
        texts = self.think_together(or_missing(self.editor.edit(item.text)) for item in picked)
        edited = dict(zip(picked, texts, strict=True))
        readings = self.think_together(
            each.read([(item, edited[item]) for item in own]) for each, own in zip(self.readers, picks, strict=True)
        )

        for reader, (answer, control) in zip(self.readers, self.think(self.readers, "take_survey"), strict=True):
            reader.answer, reader.control = answer, control
        records.note_year(self, edited, picks, readings)
        self.datacollector.collect(self)

    def summary(self) -> dict[str, Any]:
        """The run's results, which include the mean absolute error from the polls, in points, with news and without."""
        outcome = Outcome(Results.of(self))
        errors = {
            f"{prefix}error": float(outcome.gaps(prefix=prefix).iloc[0].abs().mean()) for prefix in ("", "control_")
        }
        return super().summary() | {name: None if math.isnan(value) else value for name, value in errors.items()}

    @property
    def year(self) -> int:
        """The calendar year of the current step."""
        return self.corpus.years[self.current_step]

    @property
    def total_steps(self) -> int:
        return len(self.corpus.years) - 1
