"""Which questions test a calibration, which choose among methods, and which the LLM is asked."""

import random
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from llmabm.calibration.answers import Answers, Cell, Question, Tallies, Tally, by_question
from llmabm.errors import InputError, counted, unknown
from llmabm.tables.cells import plain_label

FEWEST_QUESTIONS = 10
MOST_QUESTIONS = 500
MOST_FOLDS = 10
TEST_SHARE = 0.2


class Split(NamedTuple):
    """No question's text is on both sides, or in two folds."""

    fitting: Tallies
    """With the options of one question in three reversed, so that nothing is learnt that holds in one order alone."""
    fold_of: dict[Question, int]
    test: Tallies
    known: Tallies
    """The answers of ``fitting`` in the table's own order, for the baseline that is blind to the question."""
    held_out: str
    """The test's questions, in words."""

    def outside(self, fold: int, cells: Sequence[Cell]) -> list[Cell]:
        return [cell for cell in cells if self.fold_of[cell.question] != fold]

    def inside(self, fold: int, cells: Sequence[Cell]) -> list[Cell]:
        return [cell for cell in cells if self.fold_of[cell.question] == fold]


def split(answers: Answers, test_waves: Sequence[str], seed: int) -> Split:
    """By wave where there are several, since one wave's questions are alike. It depends on no count."""
    questions = sorted(by_question(answers.tallies))
    if (distinct := len({each.mark for each in questions})) < FEWEST_QUESTIONS:
        raise InputError(f"A calibration needs {FEWEST_QUESTIONS} questions with counts, and the table has {distinct}.")
    stream = random.Random(seed)
    questions = stream.sample(questions, min(len(questions), MOST_QUESTIONS))
    waves = list(dict.fromkeys(each.wave for each in questions))
    held = _named(test_waves, waves) or _enough_waves(questions, stream.sample(waves, len(waves)))
    if held:
        tested = [each for each in questions if each.wave in held]
    else:
        marks = list(dict.fromkeys(each.mark for each in questions))
        tested = [each for each in questions if each.mark in marks[: max(3, round(TEST_SHARE * len(marks)))]]
    barred = {each.mark for each in tested}
    fitted = [each for each in questions if each.mark not in barred and each not in answers.doubtful]
    if len({each.mark for each in fitted}) < FEWEST_QUESTIONS // 2:
        raise InputError(
            f"Only {counted(len(fitted), 'question')} would be left to fit on, since none may repeat one of the test "
            "or be in doubt. Hold out fewer, or add more."
        )
    cells = by_question(answers.tallies)
    known = {cell: answers.tallies[cell] for each in fitted for cell in cells[each]}
    how = f"of {', '.join(sorted(held))}" if held else "drawn at random"
    return Split(
        fitting=dict(map(_in_fitting_order, known.items())),
        fold_of={_reordered(each): fold for each, fold in _folds(fitted).items()},
        test={cell: answers.tallies[cell] for each in tested for cell in cells[each]},
        known=known,
        held_out=f"{counted(len(tested), 'question')} {how}",
    )


def sampled(tallies: Tallies, share: float, seed: int) -> list[Cell]:
    """About that share of the cells. Each question gives the groups of one attribute, before any gives more."""
    rounds: dict[int, list[list[Cell]]] = {}
    for question, cells in by_question(tallies).items():
        attributes = sorted({cell.attribute for cell in cells})
        random.Random(f"{seed}/{question.mark}").shuffle(attributes)
        for turn, attribute in enumerate(attributes):
            rounds.setdefault(turn, []).append([cell for cell in cells if cell.attribute == attribute])
    found: list[Cell] = []
    for groups in (groups for turn in rounds.values() for groups in turn):
        if len(found) >= share * len(tallies) and len(by_question(found)) >= FEWEST_QUESTIONS // 2:
            break
        found += groups
    return found


def one_attribute_each(tallies: Tallies, seed: int) -> list[Cell]:
    """The first round of ``sampled``, and so the cells of any smaller sample."""
    cells = by_question(sampled(tallies, 1, seed)).values()
    return [cell for own in cells for cell in own if cell.attribute == own[0].attribute]


def _named(names: Sequence[str], waves: list[str]) -> list[str]:
    spelled = {plain_label(wave): wave for wave in waves}
    for name in names:
        if plain_label(name) not in spelled:
            raise unknown("wave or topic", name, filter(None, waves))
    return list(dict.fromkeys(spelled[plain_label(name)] for name in names))


def _enough_waves(questions: list[Question], waves: list[str]) -> list[str]:
    """They hold a fifth to a half of the questions, with their repeats. There are none if that cannot be done."""
    held: list[str] = []
    for wave in waves:
        marks = {each.mark for each in questions if each.wave in (*held, wave)}
        size = sum(each.mark in marks for each in questions)
        if size <= len(questions) / 2:
            held.append(wave)
            if size >= TEST_SHARE * len(questions):
                return held
    return []


def _folds(questions: list[Question]) -> dict[Question, int]:
    """By wave if there are three, and else by question. A question that recurs stays with its first wave."""
    by_wave = len({each.wave for each in questions}) >= 3
    unit_of: dict[str, str] = {}
    for each in questions:
        unit_of.setdefault(each.mark, each.wave if by_wave else each.mark)
    if len(units := sorted(set(unit_of.values()))) == 1:
        unit_of, units = {mark: mark for mark in unit_of}, sorted(unit_of)
    return {each: units.index(unit_of[each.mark]) % MOST_FOLDS for each in questions}


def _reordered(question: Question) -> Question:
    is_reversed = zlib.crc32(question.text.encode(errors="replace")) % 3 == 0
    return question._replace(options=question.options[::-1]) if is_reversed else question


def _in_fitting_order(item: tuple[Cell, Tally]) -> tuple[Cell, Tally]:
    cell, tally = item
    if (question := _reordered(cell.question)) == cell.question:
        return item
    return cell._replace(question=question), tally._replace(shares=tally.shares[::-1])
