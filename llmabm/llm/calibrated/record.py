"""A calibration as it is saved: ``calibration.json``, and beside it any layer or adapter."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from llmabm.errors import InputError
from llmabm.files import relative_path
from llmabm.llm.calibrated.correction import Correction
from llmabm.llm.calibrated.listing import Wording

PREFIX = "calibrated:"
FORMAT = 1
RECORD, PROBES, ADAPTER, CALLS = "calibration.json", "probes.npy", "adapter", "calls.sqlite"
SHIPPED = {"us-opinion": Path(__file__).with_name("us-opinion")}

Method = Literal["correction", "layer", "lora"]


class Record(BaseModel, frozen=True, allow_inf_nan=False):
    """It holds no question's text and no count."""

    format: int = FORMAT
    llm: str
    options: dict[str, Any]
    identity: dict[str, Any]
    """Of that LLM when it was calibrated, with the ``code`` of a user's own back end."""
    method: Method
    correction: Correction
    """Under another method, it serves the questions that cannot be lettered."""
    wording: Wording
    groups: dict[str, list[str]] = Field(default={})
    weights: list[float] = Field(default=[])
    weights_digest: str = ""
    """Of the probes or the adapter."""
    about: str
    """What reports say of it."""
    marks: list[str]
    """A hash of each question that it was fitted on."""
    inputs: str
    """A hash of the answers and settings, by which the same command knows its own work."""
    results: dict[str, Any]

    @property
    def digest(self) -> str:
        """Of all that changes a score, or what a run's report says."""
        names = {"method", "correction", "wording", "groups", "weights", "weights_digest", "about"}
        parts = self.model_dump(include=names)
        return f"sha256:{hashlib.sha256(json.dumps(parts).encode()).hexdigest()}"


def folder_of(spec: str) -> Path:
    name = spec.removeprefix(PREFIX)
    if name in SHIPPED and (Path(name) / RECORD).exists() and not SHIPPED[name].samefile(name):
        raise InputError(
            f"{name} is both a folder here and a calibration that ships. For yours, write {PREFIX}./{name}."
        )
    return SHIPPED.get(name) or Path(name).expanduser().absolute()


def found_from(folder: Path, spec: str) -> str:
    """A spec in which any path that exists is absolute."""
    before, path, after = _around_its_path(spec)
    found = folder / Path(path).expanduser()
    return f"{before}{found.resolve()}{after}" if path and found.exists() else spec


def seen_from(folder: Path, spec: str) -> str:
    """A spec as it is saved. Its path is relative, so that a project can move and shows nobody's home folder."""
    before, path, after = _around_its_path(spec)
    if not Path(path).is_absolute() or Path(shorter := relative_path(Path(path), folder)).is_absolute():
        return spec
    return f"{before}./{shorter}{after}"


def llm_of(record: Record, folder: Path) -> str:
    """The spec of the LLM that was calibrated."""
    if not (path := _around_its_path(record.llm)[1]).startswith("./"):
        return record.llm
    if not (folder / path).exists():
        raise InputError(
            f"The calibration in {folder} needs {(folder / path).resolve()}, which is not there. If either has moved, "
            f'put them back as they stood, or mend the line "llm" in {RECORD}.'
        )
    return found_from(folder, record.llm)


def _around_its_path(spec: str) -> tuple[str, str, str]:
    found = re.fullmatch(r"(hf:)(.+)()", spec) or re.fullmatch(r"()(.+\.py)(:\w+)", spec)
    return (found[1], found[2], found[3]) if found else (spec, "", "")


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    if not path.is_file():
        if (folder / CALLS).exists():
            raise InputError(f"{folder} holds no finished calibration. The same `llmabm calibrate` resumes one.")
        raise InputError(
            f"There is no calibration in {folder}. Name the folder that `llmabm calibrate` wrote, or "
            f"{' or '.join(PREFIX + name for name in SHIPPED)}."
        )
    try:
        values = json.loads(path.read_bytes())
        if values["format"] > FORMAT:
            raise InputError(f"{path} has format {values['format']}, which needs a later llmabm.")
        record = Record.model_validate(values)
    except InputError:
        raise
    except (ValidationError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Calibrate again, with --replace.") from None
    if record.llm.strip().startswith(PREFIX):
        raise InputError(f"{path} names another calibration as its LLM.")
    return record


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
