"""Running models into folders: single runs, sweeps, replays, and reading them back."""

from llmabm.batch.api import replay, restore, run, sweep
from llmabm.batch.folder import RunFolder, open_run

__all__ = ["RunFolder", "open_run", "replay", "restore", "run", "sweep"]
