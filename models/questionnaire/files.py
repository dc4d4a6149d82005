"""The files that a run reads, as the model and its report both need them."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from llmabm import InputError
from llmabm.errors import unknown
from llmabm.models.questionnaire.design import Design
from llmabm.models.questionnaire.preparing import prepared
from llmabm.models.questionnaire.qualtrics import read_qsf
from llmabm.models.questionnaire.toml_file import read_toml_design
from llmabm.population import Person, load_people

EXAMPLE = Path(__file__).with_name("example.toml")
EXAMPLE_PEOPLE = Path(__file__).with_name("example_people.csv")
"""Made-up people: one for each mix of three ages, three ways to travel, two leanings, and children or none."""
WITHOUT_A_POPULATION = 100


class Inputs(NamedTuple):
    """``controls`` has each factor's control."""

    design: Design
    people: list[Person]
    controls: dict[str, str]

    @property
    def attributes(self) -> pd.DataFrame:
        """A row a person, by id."""
        return pd.DataFrame([each.attributes for each in self.people], [each.id for each in self.people])


def read_inputs(params: Mapping[str, Any], load: Callable[..., Any], anyone: str) -> Inputs:
    """``load`` is ``LLMModel.load``, or ``Results.loaded``. ``anyone`` is the persona without a population."""
    if params["population"] == "example":
        everyone = load_people(_read_here, EXAMPLE_PEOPLE)
        people = load_people(_read_here, EXAMPLE_PEOPLE, params["n"])
    elif params["population"]:
        everyone = load_people(load, params["population"])
        people = load_people(load, params["population"], params["n"]) if params["n"] else everyone
    else:
        everyone = people = [
            Person(str(each + 1), "", anyone, {}) for each in range(params["n"] or WITHOUT_A_POPULATION)
        ]
    given = load(params["questions"], read_design) if params["questions"] else read_design(EXAMPLE)
    values = {name: {each.attributes[name] for each in everyone} for name in people[0].attributes}
    try:
        design = prepared(Design.model_validate(given), values, params)
    except InputError as error:
        raise InputError(f"{params['questions'] or 'The example'}: {error}") from None
    if unsaid := [name for name in values if all(name in each.unmentioned for each in people)]:
        note = f"No persona mentions {', '.join(unsaid)}. The LLM sees the persona alone."
        design = design.changed(notes=[*design.notes, note])
    return Inputs(design, people, _controls(design, params["control"]))


def _read_here(path: str, reader: Callable[[Path], Any]) -> Any:
    """A file that ships is not kept with a run, where it would be known by this installation's path."""
    return reader(Path(path))


def read_design(path: Path) -> dict[str, Any]:
    if path.suffix.lower() not in (".toml", ".qsf"):
        raise InputError(
            f"{path} is not a questionnaire: its name must end in .toml, or in .qsf if it is from Qualtrics."
        )
    return (read_qsf if path.suffix.lower() == ".qsf" else read_toml_design)(path).model_dump(mode="json")


def _controls(design: Design, named: list[str]) -> dict[str, str]:
    """The level that was named, or else one called "control", or else the first."""
    every = [level for levels in design.factors.values() for level in levels]
    for name in set(named) - set(every):
        raise unknown("arm", name, every)
    return {
        factor: max(levels, key=lambda level: (level in named, level.casefold() == "control"))
        for factor, levels in design.factors.items()
    }
