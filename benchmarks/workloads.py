"""Real studies' requests, batch by batch, for the benchmarks that read and write long prompts."""

import lzma
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from llmabm.batch import recording
from llmabm.batch.plans.studies import load_study
from llmabm.llm import ScoreRequest, TextRequest
from llmabm.llm.source import Call

TOWN_FILE = Path(__file__).with_name("town_requests.json.xz")
BATCHES: TypeAdapter[list[list[Any]]] = TypeAdapter(list[list[TextRequest | ScoreRequest]])


def town_batches() -> list[list[Any]]:
    """Four residents' first two hours, on SmolLM2-1.7B. The file keeps the work the same as the town changes."""
    return BATCHES.validate_json(lzma.decompress(TOWN_FILE.read_bytes()))


def recorded_batches(name: str) -> list[list[Any]]:
    """What a recorded run sent to its language model."""
    tape = recording(name)
    session: Any = tape.session()
    asked: list[list[Any]] = []
    seen: set[Any] = set()

    def answer(questions: list[Call], answer: Any = session.answer) -> None:
        for kind in ScoreRequest, TextRequest:
            new = [
                each for each in dict.fromkeys(q.request for q in questions) if type(each) is kind and each not in seen
            ]
            seen.update(new)
            asked.extend(new[start : start + 64] for start in range(0, len(new), 64))
        answer(questions)

    session.answer = answer
    load_study(tape.study).model(llm=tape.llm_name, session=session, seed=0, **tape.settings).run_model()
    return asked
