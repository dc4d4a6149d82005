"""What the teacher offered on the command line. Visitors choose within it, and name nothing themselves."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from llmabm import InputError
from llmabm.batch.recordings import recordings
from llmabm.batch.studies import Study, load_study
from llmabm.llm import Budget
from llmabm.models import MAIN_STUDIES
from llmabm.visualization import sources
from llmabm.visualization.sources import Source

OFFER_VARIABLE = "LLMABM_APP"


class Offer(BaseModel, frozen=True):
    targets: list[str] = []
    llms: list[str] = []
    llm_options: dict[str, Any] = {}
    max_calls: int | None = None
    shared: bool = False

    def pages(self) -> dict[str, list[Source]]:
        """Each page's sources, by its title. The user's own come first."""
        pages = {study.model.__name__: self._live(study, {}, study.model.default_llm) for study in self.own_models()}
        if folders := [target for target in self.targets if _is_folder(target)]:
            pages["Folders"] = [source for folder in folders for source in self.open(folder)]
        for name in MAIN_STUDIES:
            shelf = [each for each in recordings().values() if each.study == name]
            start = next((each.settings if each.live is None else each.live for each in shelf), {})
            if own := [*map(sources.recorded, shelf), *self._live(load_study(name), start)]:
                title = name.capitalize()
                pages[f"{title} (built in)" if title in pages else title] = own
        return pages

    def own_models(self) -> list[Study]:
        return [load_study(target) for target in self.targets if not _is_folder(target)]

    def open(self, folder: str) -> list[Source]:
        try:
            return sources.in_folder(Path(folder).expanduser(), self.own_models())
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(str(error)) from None

    def _live(self, study: Study, settings: Mapping[str, Any], *otherwise: str) -> list[Source]:
        budget = Budget(max_calls=self.max_calls)
        found = [sources.live(study, llm, self.llm_options, settings, budget) for llm in self.llms or otherwise]
        return [_discreet(each, number) for number, each in enumerate(found, 1)] if self.shared else found


def _discreet(source: Source, number: int) -> Source:
    """Without the server's address and options."""
    name = source.llm_name.partition("@")[0]
    return dataclasses.replace(source, label=f"Live {number}: {name}", llm_name=name, flags=["--llm", name])


def _is_folder(target: str) -> bool:
    return Path(target).expanduser().is_dir() or ".py" not in target
