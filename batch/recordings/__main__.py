"""``python -m llmabm.batch.recordings [NAME...]`` makes recordings on the real models, resuming from the cache."""

import contextlib
import dataclasses
import lzma
import sqlite3
import sys
import tempfile
from pathlib import Path

from llmabm.batch.config import Config
from llmabm.batch.interview import interview
from llmabm.batch.plan import make_plan
from llmabm.batch.recordings.shelf import Recording, recipes
from llmabm.batch.studies import load_study
from llmabm.cognition.memory import rounded
from llmabm.files import write_whole
from llmabm.llm import Embedding, Session
from llmabm.llm.local.backend import unload
from llmabm.llm.store import decode, encode

# A replay makes each request again, and keeps its own log.
_SLIM = """
UPDATE replies SET reply = in_whole_numbers(reply) WHERE kind = 'embed';
UPDATE replies SET request = ''; DELETE FROM calls; DELETE FROM spending; VACUUM;
"""


def _in_whole_numbers(reply: str) -> str:
    """A mind rounds each embedding like this before it uses it, so the digits that are dropped change nothing."""
    embedding = decode("embed", reply)
    assert isinstance(embedding, Embedding)
    return encode(dataclasses.replace(embedding, vector=tuple(map(int, rounded(embedding.vector)))))


def record(recipe: Recording) -> None:
    config = Config(llm_options=dict(recipe.llm_options))
    config.update({"llm": recipe.llm} | ({} if recipe.record else recipe.settings), {})
    config.update({}, recipe.vary)
    plan = make_plan(load_study(recipe.record or recipe.study), config, is_sweep=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "calls.sqlite")
        with Session(path) as session:
            for cell, seed in plan:
                model = plan.build(cell, seed, session)
                model.run_model()
                for agent in model.agents if recipe.questions else ():
                    for question in recipe.questions:  # One at a time, as the app asks.
                        interview(model, str(agent.unique_id), [question], [])
        with contextlib.closing(sqlite3.connect(path)) as store:
            store.create_function("in_whole_numbers", 1, _in_whole_numbers)
            store.executescript(_SLIM)
        write_whole(recipe.path, lzma.compress(path.read_bytes(), preset=9))
    unload()


if __name__ == "__main__":
    for name in sys.argv[1:] or recipes():
        record(recipes()[name])
        print(f"{name}: {recipes()[name].path.stat().st_size:,} bytes", flush=True)
