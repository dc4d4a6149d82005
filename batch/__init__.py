"""Running models into folders: single runs, sweeps, replays, and reading them back."""

from llmabm.batch.analysis import answers_of, drift, traces_of
from llmabm.batch.api import replay, restore, run, sweep
from llmabm.batch.folders.folder import RunFolder, open_run
from llmabm.batch.recordings import Recording, recording

__all__ = [
    "Recording",
    "RunFolder",
    "answers_of",
    "drift",
    "open_run",
    "recording",
    "replay",
    "restore",
    "run",
    "sweep",
    "traces_of",
]
