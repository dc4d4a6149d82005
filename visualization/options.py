"""What the teacher set on the command line. Visitors choose within it, and name nothing themselves."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from llmabm import InputError
from llmabm.batch.plans.studies import Study, load_study
from llmabm.batch.recordings import recordings
from llmabm.llm import Budget
from llmabm.models import MAIN_STUDIES
from llmabm.visualization import setups
from llmabm.visualization.setups import RunSetup

OPTIONS_VARIABLE = "LLMABM_APP"


class AppOptions(BaseModel, frozen=True):
    targets: list[str] = []
    llms: list[str] = []
    llm_options: dict[str, Any] = {}
    max_calls: int | None = None
    shared: bool = False

    def pages(self) -> dict[str, list[RunSetup]]:
        """Each page's setups, by its title. The user's own come first."""
        pages = {study.model.__name__: self._live(study, {}, study.model.default_llm) for study in self.own_models()}
        if folders := [target for target in self.targets if _is_folder(target)]:
            pages["Folders"] = [setup for folder in folders for setup in self.open(folder)]
        for name in MAIN_STUDIES:
            recorded = [each for each in recordings().values() if each.study == name]
            start = next((each.settings if each.live is None else each.live for each in recorded), {})
            if own := [*map(setups.recorded, recorded), *self._live(load_study(name), start)]:
                title = name.capitalize()
                pages[f"{title} (built in)" if title in pages else title] = own
        return pages

    def own_models(self) -> list[Study]:
        return [load_study(target) for target in self.targets if not _is_folder(target)]

    def open(self, folder: str) -> list[RunSetup]:
        try:
            return setups.in_folder(Path(folder).expanduser(), self.own_models())
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(str(error)) from None

    def _live(self, study: Study, settings: Mapping[str, Any], *otherwise: str) -> list[RunSetup]:
        budget = Budget(max_calls=self.max_calls)
        found = [setups.live(study, llm, self.llm_options, settings, budget) for llm in self.llms or otherwise]
        return [_discreet(each, number) for number, each in enumerate(found, 1)] if self.shared else found


def _discreet(setup: RunSetup, number: int) -> RunSetup:
    """Without the server's address and options."""
    name = setup.llm_name.partition("@")[0]
    return dataclasses.replace(setup, label=f"Live {number}: {name}", llm_name=name, flags=["--llm", name])


def _is_folder(target: str) -> bool:
    return Path(target).expanduser().is_dir() or ".py" not in target
