"""``python -m llmabm.batch.recordings [NAME...]`` makes recordings on the real models, resuming from the cache."""

import dataclasses
import lzma
import sys
import tempfile
from pathlib import Path

from llmabm.batch.interview import interview
from llmabm.batch.plans.config import Config
from llmabm.batch.plans.plan import make_plan
from llmabm.batch.plans.studies import load_study
from llmabm.batch.recordings.catalogue import Recording, recipes
from llmabm.cognition.memory import rounded
from llmabm.files import write_whole
from llmabm.llm import Embedding, Session
from llmabm.llm.local.backend import unload
from llmabm.llm.protocol import Reply


def _in_whole_numbers(reply: Reply) -> Reply:
    """A mind rounds each embedding like this before it uses it, so the digits that are dropped change nothing."""
    if isinstance(reply, Embedding):
        return dataclasses.replace(reply, vector=tuple(map(int, rounded(reply.vector))))
    return reply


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
            session.store.shrink(_in_whole_numbers)
        write_whole(recipe.path, lzma.compress(path.read_bytes(), preset=9))
    unload()


if __name__ == "__main__":
    for name in sys.argv[1:] or recipes():
        record(recipes()[name])
        print(f"{name}: {recipes()[name].path.stat().st_size:,} bytes", flush=True)
