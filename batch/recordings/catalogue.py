"""Finding a recording, and running a model against it. Each is a compressed call store, without the requests."""

import atexit
import functools
import lzma
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from llmabm import LLMModel
from llmabm.batch.plans.studies import load_study
from llmabm.errors import unknown
from llmabm.llm import Session
from llmabm.llm.replay import replay_session
from llmabm.llm.spec import from_spec
from llmabm.prompts import read_toml

FOLDER = Path(__file__).parent
_UNPACKING = threading.Lock()


class Recording(BaseModel, frozen=True, extra="forbid"):
    """A real LLM's replies, with how they were made.

    Attributes:
        name: What ``recording`` calls it.
        study: The study that it is of.
        llm: The spec of the LLM that replied.
        covers: In words, the settings that it has replies for. Any others raise ``NotRecorded``.
        llm_options: That LLM's options.
        settings: The parameters that it was made with.
        live: Where the app starts a live run of the study, if not at ``settings``.
        record: A study that asks all that ``study`` could, and was run in its place.
        vary: Further values that were recorded, by parameter.
        instead: For a switch that no recording could cover, the settings that the app changes with it.
        questions: Interview questions that each agent answered at the end.
        in_app: Whether the app offers it.
    """

    name: str
    study: str
    llm: str
    covers: str
    llm_options: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    live: dict[str, Any] | None = None
    record: str | None = None
    vary: dict[str, list[Any]] = {}
    instead: dict[str, dict[str, Any]] = {}
    questions: list[str] = []
    in_app: bool = True

    @property
    def path(self) -> Path:
        """Its compressed call store, inside the package."""
        return FOLDER / f"{self.name}.sqlite.xz"

    @property
    def llm_name(self) -> str:
        return str(from_spec(self.llm, self.llm_options))

    def session(self) -> Session:
        """A new session that answers from this recording alone."""
        with _UNPACKING:
            return replay_session(unpacked(self.path), name=f"The recording {self.name}")

    def model(self, model: type[LLMModel] | None = None, /, **params: Any) -> Any:
        """A model that runs on this recording.

        Args:
            model: Your own class, if it asks the same questions. By default, the recorded study.
            **params: Parameters to change.

        Returns:
            The model, before its first step.

        >>> debate = recording("debate-135M").model(temperature=0.2, seed=1)
        >>> debate.run_model()
        >>> abs(debate.m)
        1.0
        """
        params = {"seed": 0} | ({} if model else self.settings) | params
        return (model or load_study(self.study).model)(llm=self.llm_name, session=self.session(), **params)


def recipes() -> dict[str, Recording]:
    return {name: Recording(name=name, **fields) for name, fields in read_toml(FOLDER / "recipes.toml").items()}


def recordings() -> dict[str, Recording]:
    return {name: each for name, each in recipes().items() if each.path.exists()}


def recording(name: str) -> Recording:
    """One of the real runs that ship with llmabm.

    Args:
        name: Such as "town" or "debate-135M". A wrong one gets a list of them all.

    Returns:
        The recording, whose ``model()`` runs with no LLM.
    """
    if name not in (found := recordings()):
        raise unknown("recording", name, found)
    return found[name]


@functools.cache
def unpacked(path: Path) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="llmabm-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / path.stem).write_bytes(lzma.decompress(path.read_bytes()))
    return folder / path.stem
