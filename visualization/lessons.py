"""A page's words: from its viewer's ``lesson_file``, or else from the model's docstring and its parameters."""

import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from llmabm import InputError, LLMModel
from llmabm.parameters import Settings
from llmabm.prompts import read_toml

LONGEST_LABEL = 32
UNDESCRIBED = "Each dot is an agent, and each chart follows one of the model's measures from step to step."


class Wording(Settings):
    label: str
    help: str = ""
    values: dict[str, str] = Field(default_factory=dict)


class Experiment(Settings):
    """With a ``step``, a recording goes straight there. Otherwise the run plays from its start."""

    title: str
    watch: str
    set: dict[str, Any] = Field(default_factory=dict)
    compare: dict[str, Any] | None = None
    fork: int | None = Field(default=None, ge=0)
    step: int = Field(default=0, ge=0)
    show: str = ""
    source: str = ""


class Lesson(Settings):
    title: str = ""
    question: str = ""
    looking_at: str = ""
    paper: str = ""
    start: dict[str, Any] = Field(default_factory=dict)
    without_llm: dict[str, Any] = Field(default_factory=dict)
    seconds_per_step: float = Field(default=0.6, gt=0)
    experiments: list[Experiment] = Field(default_factory=list)
    controls: dict[str, Wording] = Field(default_factory=dict)


COMMON = {
    "temperature": Wording(
        label="Temperature", help="Noise. At 0 an agent takes its likeliest answer, and at 1 the LLM's own odds."
    ),
    "seed": Wording(label="Seed", help="The same seed gives the same run, and another gives other luck."),
}
ANY_MODEL = [
    Experiment(title="Run it", watch="See what changes from step to step. Choose an agent to read what it was asked."),
    Experiment(
        title="Steady against noisy",
        watch="A's agents keep to the LLM's likeliest answer, and B's often stray. See what survives the noise.",
        set={"temperature": 0.2},
        compare={"temperature": 1.8},
    ),
    Experiment(
        title="Was it luck?",
        watch="Only the seed differs. Whatever differs between the two is chance.",
        compare={"seed": 1},
    ),
]


def lesson_of(model: type[LLMModel], *, as_built: bool = True) -> Lesson:
    """A file tells of one model as it is built. A subclass, or a run not ``as_built``, gets only its labels."""
    first, _, rest = inspect.cleandoc(model.__doc__ or "").partition("\n")
    described = " ".join(re.split(r"^\w+::?$", rest, flags=re.MULTILINE)[0].replace("``", "").split())
    found: dict[str, Any] = {
        "title": model.__name__,
        "question": first or model.__name__,
        "looking_at": described or UNDESCRIBED,
    }
    found["experiments"] = ANY_MODEL if as_built else []
    written = _written(model)
    if as_built and {"viewer", "viewer_class"} & vars(model).keys():
        found |= {name: getattr(written, name) for name in written.model_fields_set}
    fields = model.Params.model_fields
    controls = {name: _from_description(name, field.description or "") for name, field in fields.items()}
    return Lesson.checked(found | {"controls": controls | COMMON | written.controls})


def _written(model: type[LLMModel]) -> Lesson:
    viewer = model.viewer()
    if viewer.lesson_file is None:
        return Lesson()
    owner = next(base for base in viewer.__mro__ if "lesson_file" in vars(base))
    try:
        path = Path(inspect.getfile(owner)).parent / viewer.lesson_file
    except (TypeError, OSError):  # A class from a notebook has no file.
        path = Path(viewer.lesson_file)
    data: Mapping[str, Any] = read_toml(path)
    try:
        return Lesson.checked(data)
    except InputError as error:
        raise InputError(f"{path}: {str(error)[:300]}") from None


def _from_description(name: str, description: str) -> Wording:
    """
    >>> _from_description("n", "number of voters").label, _from_description("tax_rate", "").label
    ('Number of voters', 'Tax rate')
    """
    description = description or {"n": "number of agents"}.get(name, "")
    sentence = description[:1].upper() + description[1:]
    if 0 < len(description) <= LONGEST_LABEL:
        return Wording(label=sentence.rstrip("."))
    return Wording(label=name.replace("_", " ").capitalize(), help=sentence)
