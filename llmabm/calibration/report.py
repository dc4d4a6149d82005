"""A comparison and a calibration in words and plain tables, for the terminal and for ``report.txt``."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from llmabm.calibration.answers import Answers, Predictions, Tallies, by_question
from llmabm.calibration.baselines import even_guess
from llmabm.calibration.comparison import CLEAR_GAP, CLEAR_IN_ERRORS, distances, mean_of
from llmabm.calibration.methods import HOTTEST
from llmabm.calibration.splits import Split
from llmabm.errors import counted
from llmabm.intervals import as_numbers
from llmabm.llm.calibrated.record import Record
from llmabm.llm.replay import spec_and_options

WIDTH = 110
MOST_GAPS = 12
_IN_WORDS = {"correction": "a correction of its scores", "layer": "a learned layer", "lora": "a LoRA adapter"}


def against_an_even_guess(name: str, predicted: Predictions, tallies: Tallies) -> dict[str, Any]:
    own, even = (mean_of(distances(each, tallies)) for each in (predicted, even_guess(predicted)))
    row = {"name": name, "questions": len(by_question(predicted)), "distance": own, "even": even.value}
    return as_numbers([row])[0]


def side_by_side(predictions: Mapping[str, Predictions], tallies: Tallies) -> list[dict[str, Any]]:
    """On the cells that all of them predict."""
    first, *others = predictions.values()
    cells = [cell for cell in first if all(cell in each for each in others)]
    common = {name: {cell: own[cell] for cell in cells} for name, own in predictions.items()}
    return [against_an_even_guess(name, own, tallies) for name, own in common.items()] if cells else []


def about(fields: Mapping[str, Any], source: str, answers: Answers, split: Split) -> str:
    """It follows "NAME is", in the report of every run that uses the calibration."""
    llm = spec_and_options(fields["llm"], {})[0].rpartition("/")[2].rpartition("\\")[2]
    attributes = ", ".join(dict.fromkeys(cell.attribute for cell in answers.tallies if cell.attribute))
    scales = " Scales of numbers, bare labels and lists of over 12 options get only a correction of the scores."
    return (
        f"{llm}, calibrated by {_IN_WORDS[fields['method']]} on people's answers to "
        f"{counted(len(fields['marks']), 'question')}{f' by {attributes}' if attributes else ''} ({source}). "
        f"It was tested on {split.held_out}, which took no part in choosing it. {fields['results']['test']['verdict']} "
        "The calibration changes the scores of every closed question, even one that has a right answer. It is untested "
        "on other kinds of question and people, and holds only at a temperature and a top_p of 1."
        f"{scales * (fields['method'] != 'correction')} "
        "Free text and sampled decisions are unchanged."
    )


def comparison_text(found: Mapping[str, Any], name: str) -> str:
    """``found`` is a ``Comparison`` as JSON, and ``name`` what the table calls its LLM."""
    rows = [[name, _distance(found["distance"]), ""]]
    rows += [[each["baseline"], _distance(each["distance"]), _estimate(each["lead"])] for each in found["baselines"]]
    rows += [["the noise of the human sample", f"{found['noise']:.3f}", ""]]
    parts = [
        _paragraph(found["verdict"]),
        _table(["Predictor", "Distance from people", "The LLM is nearer by"], rows),
        _paragraph(
            "The distance is the share of answers that would have to change to match people's: 0 is a perfect match. "
            "Brackets hold a 95% interval over the questions. Even a perfect predictor is left with the noise."
        ),
    ]
    if gaps := found["gaps"][:MOST_GAPS]:
        rows = [
            [each["groups"], str(each["questions"]), *(_percent(each[key]) for key in ("right", "size"))]
            for each in gaps
        ]
        parts += [
            _table(["Groups", "Clear gaps", "Right direction", "Size of the LLM's gaps"], rows),
            _paragraph(
                f"A gap is clear if two groups' shares of an option differ by {100 * CLEAR_GAP:g} points and by "
                f"{CLEAR_IN_ERRORS} standard errors. A coin gets half of the directions right, and so does an LLM that "
                "makes no difference between the groups. A size of 100% is as large as people's gaps."
            ),
        ]
    elif len(found["baselines"]) > 2:
        parts.append("No two groups of people differ clearly on enough questions to judge the gaps between them.")
    return "\n\n".join(parts)


def calibration_text(record: Record) -> str:
    return "\n\n".join(_parts(record)) + "\n"


def _parts(record: Record) -> Iterator[str]:
    results, correction = record.results, record.correction
    yield comparison_text(results["test"], "the calibrated LLM")
    yield _paragraph(f"Those figures are for {results['held_out']}, which took no part in fitting or choosing.")
    if sound := results.get("test_without_doubtful"):
        distance, even = sound["distance"]["value"], sound["baselines"][0]["distance"]["value"]
        yield _paragraph(
            f"On the {sound['questions']} of them whose counts are not in doubt, the distance is {distance:.3f}, where "
            f"an even guess has {even:.3f}."
        )
    if results["sample"]:
        yield _distances("Before and after", results["sample"])
        yield _paragraph("That is the part of the test that the uncalibrated LLM was asked, which --sample sets.")
    yield _distances("Choosing a method", results["choice"])
    yield _paragraph("Those are questions outside the test, each predicted by a fit that left it out.")
    refitted = " After the test, it was fitted again with the test's questions added." * (record.method != "lora")
    yield _paragraph(f"The method that was kept is {_IN_WORDS[record.method]}.{refitted}")
    ignored = " So it all but ignores the LLM's scores." * (correction.temperature > HOTTEST / 10)
    habit = f"takes {correction.habit:.0%} of the probability from the first option, " if correction.habit else ""
    yield _paragraph(
        f"The correction {habit}divides scores by {correction.temperature:.1f}, and adds {correction.first:z.2f} to "
        f"the first option's, {correction.second:z.2f} to the second's and {correction.last:z.2f} to the last's."
        f"{ignored}"
    )
    yield from (_paragraph(f"The method {name} was not tried: {why}.") for name, why in results["not_tried"].items())
    yield from map(_paragraph, results["notes"])


def _distances(title: str, rows: Sequence[Mapping[str, Any]]) -> str:
    cells = [
        [each["name"], str(each["questions"]), _distance(each["distance"]), f"{each['even']:.3f}"] for each in rows
    ]
    return _table([title, "Questions", "Distance from people", "An even guess"], cells)


def _table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows])


def _paragraph(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False)


def _estimate(found: Mapping[str, Any], form: str = "z.3f") -> str:
    has_interval = found["low"] is not None and not math.isnan(found["low"])
    return f"{found['value']:{form}}" + (f" ({found['low']:{form}} to {found['high']:{form}})" if has_interval else "")


def _distance(found: Mapping[str, Any]) -> str:
    """An interval from few questions can pass what is possible."""
    return _estimate({key: found[key] and min(max(found[key], 0), 1) for key in ("value", "low", "high")})


def _percent(found: Mapping[str, Any]) -> str:
    return _estimate(found, "z.0%")
