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
from llmabm.batch.studies import load_study
from llmabm.errors import unknown
from llmabm.llm import Session
from llmabm.llm.replay import Replay
from llmabm.llm.spec import from_spec
from llmabm.prompts import read_toml

SHELF = Path(__file__).parent
_UNPACKING = threading.Lock()


class Recording(BaseModel, frozen=True, extra="forbid"):
    """A real LLM's replies. ``covers`` says for which settings; any other raises ``NotRecorded``."""

    name: str
    study: str
    llm: str
    covers: str
    llm_options: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    live: dict[str, Any] | None = None
    record: str | None = None
    vary: dict[str, list[Any]] = {}
    questions: list[str] = []

    @property
    def path(self) -> Path:
        return SHELF / f"{self.name}.sqlite.xz"

    @property
    def llm_name(self) -> str:
        return str(from_spec(self.llm, self.llm_options))

    def session(self) -> Session:
        with _UNPACKING:
            return Replay(None, unpacked(self.path), f"The recording {self.name}")

    def model(self, model: type[LLMModel] | None = None, /, **params: Any) -> Any:
        """The recorded study with these parameters changed, or your own ``model`` that asks the same questions.

        >>> debate = recording("debate-135M").model(temperature=0.2, seed=1)
        >>> debate.run_model()
        >>> abs(debate.m)
        1.0
        """
        params = {"seed": 0} | ({} if model else self.settings) | params
        return (model or load_study(self.study).model)(llm=self.llm_name, session=self.session(), **params)


def recipes() -> dict[str, Recording]:
    return {name: Recording(name=name, **fields) for name, fields in read_toml(SHELF / "recipes.toml").items()}


def recordings() -> dict[str, Recording]:
    return {name: each for name, each in recipes().items() if each.path.exists()}


def recording(name: str) -> Recording:
    if name not in (found := recordings()):
        raise unknown("recording", name, found)
    return found[name]


@functools.cache
def unpacked(path: Path) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="llmabm-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / path.stem).write_bytes(lzma.decompress(path.read_bytes()))
    return folder / path.stem
