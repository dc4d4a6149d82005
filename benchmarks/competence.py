"""Each recommended model's skills in each dtype, and how far a dtype moves its options' probabilities.

``python benchmarks/competence.py [MODEL...]`` also rewrites those models' rows of the results that ship with llmabm.
Replies are cached, so a stopped run resumes.
"""

import itertools
import random
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import GRANITE, LARGE, MEDIUM, SMALL, SMOL3, debate_parts, table
from scipy.special import softmax

from llmabm.agent.questions import messages, turns_of
from llmabm.competence import SKILLS, measure_competence
from llmabm.competence.probes import digest, probes
from llmabm.llm import LocalLLM, ScoreRequest, Scores, Session
from llmabm.llm.local.backend import unload
from llmabm.llm.source import Call

RESULTS = Path(__file__).parents[1] / "llmabm" / "competence" / "results.csv"
DTYPES = {
    SMALL: ["float32"],
    MEDIUM: ["float32", "float16"],
    LARGE: ["float32", "int8"],
    GRANITE: ["float32", "bfloat16", "int8", "int4"],
    SMOL3: ["float32", "int8"],
}
PROBES = [
    ScoreRequest(messages(probe.persona, (), turns_of(probe.prompt)), probe.options, probe.prefill)
    for skill in SKILLS
    for probe in probes(skill)
    if probe.options
]
DEBATES = [
    ScoreRequest(messages(persona, (), turns_of(prompt)), ("O", "I"), prefill)
    for persona, prompt, prefill in map(
        debate_parts, random.Random(0).sample([*itertools.product("OI", repeat=10)], 64)
    )
]


def chances(llm: LocalLLM, requests: list[ScoreRequest]) -> list[np.ndarray]:
    """Among the options, at temperature 1."""
    session = Session()
    questions = [Call(session.source(llm), request, 0, 0, "shift") for request in requests]
    session.answer(questions)
    return [softmax(question.reply.logprobs) for question in questions if isinstance(question.reply, Scores)]


def shift(llm: LocalLLM, requests: list[ScoreRequest]) -> str:
    """Of the option that moves most in each question: the mean, and the largest."""
    pairs = zip(chances(llm, requests), chances(LocalLLM(llm.model, dtype="float32"), requests), strict=True)
    moves = [abs(own - exact).max() for own, exact in pairs]
    return f"{np.mean(moves):.3f}, {max(moves):.2f}"


if __name__ == "__main__":
    skills, shifts = [], []
    for name in sys.argv[1:] or DTYPES:
        rows = []
        for dtype in DTYPES[name]:
            llm = LocalLLM(name, dtype=dtype)
            scores, label = measure_competence(llm), [name.partition("/")[2], dtype]
            skills.append([*label, *(score.right for score in scores.values())])
            shifts.append([*label, shift(llm, PROBES), shift(llm, DEBATES)])
            print(*skills[-1], *shifts[-1][2:], file=sys.stderr, flush=True)
            pins = [f"hf:{name}", llm.identity()["revision"], dtype]
            rows += [[*pins, skill, digest(skill), score.right, score.n] for skill, score in scores.items()]
            unload()
        kept = pd.read_csv(RESULTS, dtype=str).query(f"llm != 'hf:{name}'")
        merged = pd.concat([kept, pd.DataFrame(rows, columns=kept.columns)])
        merged.sort_values("llm", kind="stable").to_csv(RESULTS, index=False)
    table("Probes answered rightly, of 48", ["", "", *SKILLS], skills)
    table("Shift from float32: mean, largest", ["", "", f"{len(PROBES)} probes", f"{len(DEBATES)} debates"], shifts)
