"""int8 and int4 against our own float32, and against Ollama at the same width.

Contestants have the same weights and cores, and take turns. It needs 20 GB of memory.
``python benchmarks/quantised.py [rates] [ollama]`` runs a part.
"""

import dataclasses
import itertools
import random
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from common import GRANITE, LARGE, debate_parts, table, timed
from peers.processes import ollama_writer
from prefill import read
from workloads import town_batches

from llmabm.agent.questions import messages, turns_of
from llmabm.llm import LocalLLM, Message, ScoreRequest, TextRequest
from llmabm.llm.local.backend import unload

ROUNDS, TOKENS, DECISIONS = 3, 12, 8
OLLAMA_TYPES = {"int8": "Q8_0", "int4": "Q4_0"}
TOWN = town_batches()


def writing_rate(llm: LocalLLM, speakers: int, turn: int) -> float:
    """The prompts are read beforehand, so that writing is all that is timed."""
    prompts = [(Message("user", f"Tell a long story about the year {1900 + speaker}."),) for speaker in range(speakers)]
    requests = [TextRequest(prompt, turn, 0.7, max_tokens=TOKENS) for prompt in prompts]
    read(llm, requests)
    seconds, replies = timed(llm.generate, requests)
    return sum(reply.completion_tokens for reply in replies) / seconds


def reading_rate(llm: LocalLLM, turn: int) -> float:
    seconds, tokens = timed(lambda: sum(read(llm, batch) for batch in TOWN[12 + turn :][:1]))
    return tokens / seconds


def rates() -> None:
    llms = {dtype: LocalLLM(GRANITE, dtype=dtype) for dtype in ("float32", "int8", "int4")}
    tasks: dict[str, Callable[[LocalLLM, int], float]] = {
        "Writing, one speaker": lambda llm, turn: writing_rate(llm, 1, turn),
        "Writing, eight": lambda llm, turn: writing_rate(llm, 8, turn),
        "Reading the town's prompts": reading_rate,
    }
    for llm in llms.values():
        read(llm, TOWN[0][:1])
    found = defaultdict(list)
    for turn, task, dtype in itertools.product(range(ROUNDS), tasks, llms):
        found[task, dtype].append(tasks[task](llms[dtype], turn))

    def cell(task: str, dtype: str) -> str:
        ratios = [own / exact for own, exact in zip(found[task, dtype], found[task, "float32"], strict=True)]
        times = f": {statistics.median(ratios):.1f} times ({min(ratios):.1f} to {max(ratios):.1f})"
        return f"{statistics.median(found[task, dtype]):.1f}{'' if dtype == 'float32' else times}"

    rows = [[task, *(cell(task, dtype) for dtype in llms)] for task in tasks]
    table(f"Tokens a second, {GRANITE}", ["", *llms], rows)


def against_ollama(dtype: str) -> list[list[object]]:
    """Ollama is sent our own rendering of each prompt, and scores a decision from its first token alone."""
    llm = LocalLLM(LARGE, dtype=dtype)
    chat = llm._engine().chat

    def ours(batch: list[Any]) -> int:
        replies = llm.score(batch) if isinstance(batch[0], ScoreRequest) else llm.generate(batch)
        return sum(reply.completion_tokens for reply in replies)

    lists = random.Random(0).sample(list(itertools.product("OI", repeat=10)), 3 * DECISIONS)
    decisions = [
        ScoreRequest(messages(who, (), turns_of(what)), ("O", "I"), start)
        for who, what, start in map(debate_parts, lists)
    ]
    work = {
        f"The town's last {sum(map(len, TOWN[-5:]))} requests": TOWN[-5:],
        f"{len(decisions)} distinct decisions": [decisions[at::3] for at in range(3)],
    }
    rows: list[list[object]] = []
    with ollama_writer(LARGE, OLLAMA_TYPES[dtype]) as writer:

        def theirs(batch: list[Any]) -> int:
            return writer([(chat.decode(chat.encode(each.messages, each.prefill)), each) for each in batch])

        warm_up = [dataclasses.replace(decisions[0], messages=(Message("user", "Hello."),))]
        ours(warm_up)
        theirs(warm_up)
        for name, task in work.items():
            turns = [(*timed(ours, batch), *timed(theirs, batch)) for batch in task]
            seconds, written, their_seconds, their_written = map(sum, zip(*turns, strict=True))
            figures = f"{seconds:.0f}", f"{their_seconds:.0f}", f"{their_seconds / seconds:.1f}"
            rows.append([name, f"{dtype}, {OLLAMA_TYPES[dtype]}", *figures, f"{written}, {their_written}"])
    return rows


if __name__ == "__main__":
    parts = sys.argv[1:] or ["rates", "ollama"]
    if "rates" in parts:
        rates()
        unload()
    if "ollama" in parts:
        header = ["", "Types", "llmabm: seconds", "Ollama", "Ratio", "Tokens written by each"]
        for dtype in OLLAMA_TYPES:
            table(f"Against Ollama, {LARGE}", header, against_ollama(dtype))
