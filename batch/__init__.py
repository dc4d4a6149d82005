"""Running models into folders: single runs, sweeps, replays, and reading them back."""

from llmabm.batch.api import replay, restore, run, sweep
from llmabm.batch.experiments.bundles import bundle
from llmabm.batch.experiments.forking import fork
from llmabm.batch.experiments.probes import probe
from llmabm.batch.experiments.robustness import robustness
from llmabm.batch.experiments.tables import effects, long_table
from llmabm.batch.experiments.validating import validate
from llmabm.batch.extracts import answers_of, drift, traces_of
from llmabm.batch.folder_claims import claims
from llmabm.batch.folders.folder import RunFolder, open_run
from llmabm.batch.recordings import Recording, recording

__all__ = [
    "Recording",
    "RunFolder",
    "answers_of",
    "bundle",
    "claims",
    "drift",
    "effects",
    "fork",
    "long_table",
    "open_run",
    "probe",
    "recording",
    "replay",
    "restore",
    "robustness",
    "run",
    "sweep",
    "traces_of",
    "validate",
]
