"""Time and memory at ten times the agents, steps and sweep cells. Each case is a process of its own.

The model is the debate with its folder and report, on recorded replies, so that llmabm's own cost is all there is.
"""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from common import peak_megabytes, table, timed

from llmabm.batch import recording
from llmabm.batch.plans.config import Config
from llmabm.batch.plans.plan import make_plan
from llmabm.batch.plans.studies import load_study
from llmabm.batch.recordings.catalogue import unpacked
from llmabm.batch.running.runner import execute
from llmabm.llm.replay import replay_session

CASES = {"agents": 1000, "steps": 500, "cells": 50}


def cost(agents: int = 11, steps: int = 8, cells: int = 1) -> tuple[float, float]:
    """Seconds, and the megabytes by which the process grew."""
    tape, settings = recording("debate-135M"), {"n": agents, "rounds": steps, "network": "small_world"}

    def sweep(given: dict[str, Any], temperatures: list[float]) -> None:
        config = Config({"llm": tape.llm, **given}, {"temperature": temperatures})
        with tempfile.TemporaryDirectory() as folder:
            plan = make_plan(load_study("debate"), config, is_sweep=True)
            execute(plan, Path(folder), lambda path: replay_session(unpacked(tape.path), path))

    sweep({}, [1, 2])  # Everything is imported before the clock starts.
    before = peak_megabytes()
    seconds, _ = timed(sweep, settings, [0.5 + cell / cells for cell in range(cells)])
    return seconds, peak_megabytes() - before


if __name__ == "__main__":
    rows = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, size in CASES.items():
            (time, memory), (more_time, more) = (pool.submit(cost, **{name: size * by}).result() for by in (1, 10))
            growth = f"{time:.1f} to {more_time:.1f}", f"{more_time / time:.1f}", f"{memory:.0f} to {more:.0f}"
            rows.append([f"{size:,} to {10 * size:,} {name}", *growth])
    table("Ten times the work", ["", "Seconds", "Ratio", "MB added"], rows)
