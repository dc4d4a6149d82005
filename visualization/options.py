"""What the teacher set on the command line. Visitors choose within it, and name nothing themselves."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from llmabm import InputError
from llmabm.batch.plans.studies import Study, load_study
from llmabm.batch.recordings import recordings
from llmabm.llm import Budget
from llmabm.llm.roster import url_for_the_key
from llmabm.models import MAIN_STUDIES
from llmabm.user_code.importing import USER_MODULE, from_file
from llmabm.visualization import setups
from llmabm.visualization.connections import SharedLedger
from llmabm.visualization.folders import in_folder
from llmabm.visualization.lessons import lesson_of
from llmabm.visualization.privacy import is_private, public
from llmabm.visualization.setups import RunSetup
from llmabm.visualization.site import Site

OPTIONS_VARIABLE = "LLMABM_APP"


class AppOptions(BaseModel, frozen=True):
    targets: list[str] = []
    components: list[str] = []
    llms: list[str] = []
    llm_options: dict[str, Any] = {}
    max_calls: int | None = None
    shared: bool = False

    def site(self) -> Site:
        """A class keeps the code that the app was started with."""
        site = Site(self.pages(), self.shared, None if self.shared else self.open)
        files = [Path(each.rpartition(":")[0]).expanduser() for each in self.components]
        for setup in (own[0] for own in site.pages.values()):
            _ = setup.controls  # Trying them takes seconds, which no action should wait for.
        for study in self.own_models():
            files += [*(each.path for each in study.source.files().values()), *study.model.prompt_files()]
        return site if self.shared else replace(site, code={path: path.read_bytes() for path in files})

    def pages(self) -> dict[str, list[RunSetup]]:
        """Each page's setups, by its title. The user's own come first."""
        url_for_the_key(self.llms, self.llm_options)
        if self.components and not self.own_models():
            raise InputError("--component is for a model of your own. Name that too, as file.py:Class.")
        pages = {lesson_of(study.model).title: self._live(study, {}, [None]) for study in self.own_models()}
        if folders := [target for target in self.targets if _is_folder(target)]:
            pages["Folders"] = [
                replace(setup, name=f"{number}-{setup.name}")
                for number, folder in enumerate(folders, 1)
                for setup in self.open(folder)
            ]
        offered = [each for each in recordings().values() if each.in_app]
        for name in MAIN_STUDIES:
            study, recorded = load_study(name), [each for each in offered if each.study == name]
            lesson = lesson_of(study.model)
            start = next((each.settings if each.live is None else each.live for each in recorded), {})
            if own := [*(setups.recorded(each, lesson.start) for each in recorded), *self._live(study, start, [])]:
                is_taken = lesson.title.casefold() in map(str.casefold, pages)
                pages[f"{lesson.title} (built in)" if is_taken else lesson.title] = own
        return pages

    def own_models(self) -> list[Study]:
        return [load_study(target) for target in self.targets if not _is_folder(target)]

    def open(self, folder: str) -> list[RunSetup]:
        try:
            return self._with_components(in_folder(Path(folder).expanduser(), self.own_models(), shared=self.shared))
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(str(error)) from None

    @functools.cached_property
    def _spending(self) -> Budget | SharedLedger:
        budget = Budget(max_calls=self.max_calls)
        return SharedLedger(budget) if self.shared else budget

    def _live(self, study: Study, settings: Mapping[str, Any], otherwise: Sequence[str | None]) -> list[RunSetup]:
        start = {**settings, **lesson_of(study.model).start}
        found = [
            setups.live(study, llm, self.llm_options, start, self._spending, f"live-{number}")
            for number, llm in enumerate(self.llms or otherwise, 1)
        ]
        return self._with_components(list(map(_for_a_class, found)) if self.shared else found)

    def _with_components(self, found: list[RunSetup]) -> list[RunSetup]:
        """Naming a component runs its file, which the built-in studies' pages have no need of."""
        if not any(each.study and not each.study.built_in for each in found):
            return found
        named = [from_file(each, object, "my_component", f"{USER_MODULE}component_") for each in self.components]
        own = setups.checked_components(named)
        return [replace(each, components=own) if each.study and not each.study.built_in else each for each in found]


def _for_a_class(setup: RunSetup) -> RunSetup:
    """There is no command where it would need a file's path or a server's address."""
    name, number = public(setup.llm_name), setup.name.partition("-")[2]
    flags = ["--llm", name] if setup.study and setup.study.built_in and not is_private(setup.llm_name) else []
    return replace(setup, label=f"Live {number}: {name}", llm_name=name, flags=flags)


def _is_folder(target: str) -> bool:
    return Path(target).expanduser().is_dir() or ".py" not in target
