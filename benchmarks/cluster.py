"""What workers cost and gain: a sweep that only computes, and calls to a server that answers at once."""

from typing import Any

from common import empty_cache, mock_server, table, timed

from llmabm.batch import sweep


def measured(workers: int | None, **settings: Any) -> tuple[float, int]:
    """Seconds, with the workers' start and the report, and the calls made."""
    with empty_cache() as out:
        seconds, folder = timed(sweep, "debate", out, workers=workers, **settings)
        return seconds, folder.manifest["usage"]["calls"]


if __name__ == "__main__":
    rows = []
    with mock_server(latency=0) as llm:
        measured(None, llm=llm)  # Everything is imported before the clock starts.
        for workers in None, 2:
            computing, _ = measured(workers, agents="spin", n=200, rounds=20, runs=24)
            asking, calls = measured(workers, llm=llm, n=50, rounds=10, runs=8, temperature=100)
            rows.append(
                [f"{workers} workers" if workers else "One process", f"{computing:.1f}", f"{calls / asking:.0f}"]
            )
    table("Workers", ["", "Seconds for 24 debates of 200 spins", "Calls a second to a mock on the same cores"], rows)
