"""Running models into folders: single runs, sweeps, replays, and reading them back."""

from llmabm.batch.api import replay, restore, run, sweep
from llmabm.batch.folder import RunFolder, open_run
from llmabm.batch.recordings import Recording, recording

__all__ = ["Recording", "RunFolder", "open_run", "recording", "replay", "restore", "run", "sweep"]
