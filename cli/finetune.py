"""``llmabm finetune``."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
from typer import Option

from llmabm.batch.plans.config import Config
from llmabm.batch.plans.studies import load_study
from llmabm.cli import display
from llmabm.cli.options import LLM, LLMOptions, pairs, settings_from

app = typer.Typer()


@app.command("finetune")
def _finetune(
    out: Annotated[Path, Option(metavar="DIR", help="The adapter's folder. The same command resumes there.")],
    llm: LLM = None,
    llm_option: LLMOptions = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Read settings from this TOML file.")] = None,
    set_: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting, as listed above.")] = None,
    seed: Annotated[int | None, Option(help="Seed of the examples and the training (default 0).")] = None,
    examples: Annotated[
        Path | None, Option(metavar="FILE", help="Your own examples, with question, answer and for DPO rejected.")
    ] = None,
    held_out: Annotated[Path | None, Option(metavar="FILE", help="Your own text to measure perplexity on.")] = None,
) -> None:
    """Train a local LLM on its own answers as a partisan.

    The result is a LoRA adapter, which you use as --llm hf:DIR.

    For the examples, set group (republican), questions (100), answers (20), and others from `llmabm list selftuning`.
    For the training, set rank (16), learning_rate (0.0002), epochs (1), batch (8) and quantize (on CUDA). For DPO, set
    method=dpo and against=GROUP, and perhaps beta (0.5).
    """
    from llmabm.batch import finetune

    wanted, params = Config(), load_study(finetune.STUDY).model.Params
    if config is not None:
        wanted.read(config)
    wanted.update(settings_from(params, set_, llm, seed), {})
    wanted.llm_options |= pairs("--llm-option", llm_option or [])
    try:
        with display.meter("starting") as show:
            record = finetune.finetune(wanted, out, examples, held_out, show, display.show_statements)
    except KeyboardInterrupt:
        display.stop(display.INTERRUPTED, f"Interrupted in {out}. The same command resumes.")
    display.show_lines(*_in_words(record), f"Use it as: --llm hf:{out}")


def _in_words(record: dict[str, Any]) -> Iterator[str]:
    losses, settings = record["losses"], record["settings"]
    tenth = max(1, len(losses) // 10)
    yield (
        f"{'QLoRA' if settings['quantized'] else 'LoRA'} of rank {settings['rank']} by {settings['method'].upper()}, "
        f"on {record['device']}: {record['trained_on']} examples in {len(losses)} steps. The loss went from "
        f"{fmean(losses[:tenth]):.3f} in the first tenth of them to {fmean(losses[-tenth:]):.3f} in the last."
    )
    for name, what in ("general", "general text"), ("answers", "answers to held-out questions"):
        if found := record["perplexity"][name]:
            interval = "" if found["low"] is None else f" (95% interval {found['low']:.3f} to {found['high']:.3f})"
            yield (
                f"Perplexity on {what}: {found['before']:.2f} before and {found['after']:.2f} after, "
                f"a ratio of {found['ratio']:.3f}{interval}."
            )
