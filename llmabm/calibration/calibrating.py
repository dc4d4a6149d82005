"""``calibrate``: try each method, keep the best on held-out questions, test it once, and save it."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from scipy.special import softmax

from llmabm.calibration import report
from llmabm.calibration.answers import Answers, Predictions, by_question
from llmabm.calibration.base_llm import BaseLLM
from llmabm.calibration.comparison import compare, distances, lead_of
from llmabm.calibration.layer_method import STATES, LayerMethod, in_words
from llmabm.calibration.lora_method import LoraMethod
from llmabm.calibration.methods import CorrectionMethod, Method
from llmabm.calibration.pollster import Pollster, Progress
from llmabm.calibration.reading import Table, as_list, read_answers
from llmabm.calibration.splits import FEWEST_QUESTIONS, Split, split
from llmabm.errors import InputError, unknown
from llmabm.files import held, write_whole
from llmabm.llm import Budget, Session
from llmabm.llm.calibrated import record as files
from llmabm.llm.calibrated.record import Record, read_record

METHODS: tuple[str, ...] = get_args(files.Method)
REPORT = "report.txt"
_TRAINING = "training"


@dataclass(frozen=True)
class Calibration:
    """A calibration that has been saved.

    Attributes:
        spec: The name under which it is an LLM, such as "calibrated:runs/mine".
        method: The method that was kept: "correction", "layer" or "lora".
        results: As JSON values: the ``test`` beside its baselines, the ``choice`` among methods, and the ``notes``.
        report: All of that in words, with the verdict first.
    """

    spec: str
    method: str
    results: dict[str, Any]
    report: str


def calibrate(
    table: Table,
    llm: str,
    out: str | os.PathLike[str],
    *,
    by: Sequence[str] = (),
    codebook: str | None = None,
    methods: Sequence[str] = (),
    test: Sequence[str] = (),
    sample: int | None = None,
    source: str | None = None,
    seed: int = 0,
    llm_options: Mapping[str, Any] | None = None,
    prompts: Mapping[str, str] | None = None,
    budget: Budget | None = None,
    replace: bool = False,
    progress: Progress = lambda share, task: None,
) -> Calibration:
    """Fit an LLM's scores to people's answers, and test the result on questions that took no part in any choice.

    Args:
        table: People's answers, as for ``poll``. It needs counts or respondents' rows, for ten questions or more.
        llm: The LLM's spec. It must give scores.
        out: A folder, which is then the LLM "calibrated:FOLDER". The same call resumes there.
        by: For respondents' rows, the columns that hold their groups, or the codebook's attributes.
        codebook: For a survey's file of codes, a name in ``respondents.CODEBOOKS`` or a TOML file.
        methods: Those to choose from, of "correction", "layer" and "lora". By default, all that suit the LLM.
        test: The waves or topics to test on. By default, about a fifth of the questions, in whole waves.
        sample: About how many pairs of a question and a group are asked for the correction. By default 1,000, or 150
            for a local LLM with over 2 GB of weights.
        source: The credit that reports give for the answers. By default, the file's name.
        seed: Of the held-out waves, the sample and the training.
        llm_options: The LLM's options. Those that change its replies are saved with the calibration.
        prompts: Replacements for the templates in ``llmabm/calibration/prompts.toml``.
        budget: Caps on the folder's calls.
        replace: Whether another calibration in ``out`` may be replaced. Its stored calls are used again.
        progress: Called with the share of a task that is done, and that task in a few words.

    Returns:
        What was kept, and how it did.

    Raises:
        InputError: The table or an argument is wrong, the LLM gives no scores, or ``out`` holds something else.

    Example::

        found = calibrate("opinions.csv", "hf:HuggingFaceTB/SmolLM2-360M-Instruct", "runs/mine")
        run("survey", "runs/survey", llm=found.spec)
    """
    answers, rows = read_answers(table, by, codebook)
    methods, test = as_list(methods), as_list(test)
    if not answers.tallies:
        raise InputError(f"{rows.attrs['path']} has no column 'count', and no column 'respondent', so no answers.")
    for name in set(methods) - set(METHODS):
        raise unknown("method", name, METHODS)
    if sample is not None and sample < FEWEST_QUESTIONS:
        raise InputError(f"sample must be at least {FEWEST_QUESTIONS}, not {sample}.")
    parts, out = split(answers, test, seed), Path(out)
    _check_folder(out)
    base = BaseLLM(llm, llm_options or {})
    not_tried = _not_tried(base, parts, methods)
    sample, source = sample or base.usual_sample, source or Path(rows.attrs["path"]).name
    settings = base.identity, sorted(not_tried), parts.held_out, sample, source, seed, prompts
    inputs = _digest(
        [(cell, each.shares.tolist(), each.people) for cell, each in sorted(answers.tallies.items())], settings
    )

    with held(out, "calibrating"):
        if (out / files.RECORD).exists() and not replace:
            if (record := read_record(out)).identity != base.identity:
                raise InputError(f"{out} calibrates another LLM, or this one before an edit. Choose another --out.")
            if record.inputs != inputs:
                raise InputError(
                    f"{out} holds a calibration with other answers or settings. Choose another --out, or add --replace."
                )
            return _as_saved(out, record)
        with Session(out / files.CALLS, budget) as session:
            pollster = Pollster(base.backend, prompts, session)
            correction = CorrectionMethod(
                pollster, parts, sample / (len(parts.fitting) + len(parts.test)), seed, progress
            )
            _check_scores(correction, base, "correction" not in not_tried)
            work = out / _TRAINING / _digest(inputs, [cell.question.mark for cell in parts.test])[:12]
            makers: dict[str, Callable[[], Method]] = {
                "correction": lambda: correction,
                "layer": lambda: LayerMethod(pollster, base.local, parts, seed, out, progress),
                "lora": lambda: LoraMethod(pollster, base.local, parts, seed, out, work, progress),
            }
            tried = {name: make() for name, make in makers.items() if name not in not_tried}
            fields = _chosen_and_tested(tried, correction, answers, parts, not_tried)
        fields["results"]["notes"] = answers.notes + pollster.notes_on_personas(answers.cells)
        fields |= {
            "llm": files.seen_from(out, base.spec),
            "options": base.options,
            "identity": base.identity,
            "wording": pollster.wording,
        }
        about = report.about(fields, source, answers, parts)
        record = Record(**fields, about=about, inputs=inputs)
        write_whole(out / REPORT, report.calibration_text(record).encode(errors="replace"))
        write_whole(out / files.RECORD, f"{record.model_dump_json(indent=1)}\n".encode())
        shutil.rmtree(out / _TRAINING, ignore_errors=True)
    return _as_saved(out, read_record(out))


def _chosen_and_tested(
    tried: dict[str, Method], correction: CorrectionMethod, answers: Answers, parts: Split, not_tried: dict[str, str]
) -> dict[str, Any]:
    """A dearer method is kept only if it is nearer to people than the best so far, on the cells that both predict."""
    held_out = {name: method.cross_validated() for name, method in tried.items()}
    best, *dearer = held_out
    for name in dearer:
        own, other = (distances(held_out[each], parts.fitting) for each in (name, best))
        best = name if own.keys() & other.keys() and lead_of(own, other).value > 0 else best

    learned = tried[best] if best != "correction" else None
    by_correction = correction.tested()
    if not (predicted := by_correction | (learned.tested() if learned else {})):
        raise InputError(f"The LLM gave no usable scores for the test's {parts.held_out}.")
    uncalibrated: Predictions = {cell: softmax(each) for cell, each in correction.test_scores.items()}
    sound = {cell: tally for cell, tally in parts.test.items() if cell.question not in answers.doubtful}
    results = {
        "test": compare(predicted, parts.test, parts.known).as_json(),
        "held_out": parts.held_out,
        "sample": report.side_by_side(
            {"uncalibrated": uncalibrated, "correction": by_correction, best: predicted}, parts.test
        ),
        "choice": [report.against_an_even_guess(name, own, parts.fitting) for name, own in held_out.items()],
        "not_tried": not_tried,
    }
    if (on_sound := {cell: each for cell, each in predicted.items() if cell in sound}) and len(sound) < len(parts.test):
        results["test_without_doubtful"] = compare(on_sound, parts.test, parts.known).as_json()
    marks = sorted({cell.question.mark for cell in (*parts.fitting, *sound)})
    saved = correction.saved(sound) | (learned.saved(sound) if learned else {})
    return saved | {"method": best, "marks": marks, "results": results}


def _not_tried(base: BaseLLM, parts: Split, asked_for: Sequence[str]) -> dict[str, str]:
    """Each method that will be left out, with the reason. One that was asked for by name and cannot run is an error."""
    found = {}
    folds = {parts.fold_of[question] for question in by_question(in_words(parts.fitting))}
    for name in METHODS:
        problem = next(_problems(name, base, len(folds), is_asked_for=name in asked_for), None)
        if problem and name in asked_for:
            raise InputError(f"The method {name} cannot be used: {problem}.")
        if problem or (asked_for and name not in asked_for):
            found[name] = problem or "it was not asked for"
    return found


def _problems(name: str, base: BaseLLM, folds_in_words: int, is_asked_for: bool) -> Iterator[str]:
    if name != "correction":
        yield from base.why_not_opened()
        if folds_in_words < 2:
            yield "too few questions have 2 to 12 options in words"
    if name == "lora":
        yield from base.why_not_trained(at_any_size=is_asked_for)


def _check_scores(correction: CorrectionMethod, base: BaseLLM, is_needed: bool) -> None:
    if is_needed and len(by_question(correction.scores)) < FEWEST_QUESTIONS // 2:
        raise InputError(
            f"{base.backend} cannot be corrected: it gave no scores, or put under 10% of its probability on the "
            "options, in nearly every question. `llmabm doctor` shows what it gives."
        )


def _check_folder(out: Path) -> None:
    names = {each.name for each in out.glob("[!.]*")}
    own = {name for name in names if name.startswith(files.CALLS)}
    own |= {files.PROBES, files.ADAPTER, REPORT, STATES, _TRAINING} if own else set()
    if names - own and files.RECORD not in names:
        raise InputError(f"{out} holds other files. Choose another --out.")


def _as_saved(out: Path, record: Record) -> Calibration:
    name = f"./{out}" if str(out) in files.SHIPPED else str(out)
    return Calibration(files.PREFIX + name, record.method, record.results, report.calibration_text(record))


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
