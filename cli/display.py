"""What the command line shows: progress and errors on stderr, results on stdout."""

import contextlib
import logging
import os
import re
import shlex
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import rich.progress
from rich.console import Console

from llmabm import BudgetExceeded, InputError, LLMABMError, MissingAnswer
from llmabm.analysis import TestedClaim
from llmabm.batch.folders.folder import REPORT, RunFolder
from llmabm.batch.folders.tables import cell_text
from llmabm.batch.running.attempt import Progress
from llmabm.errors import counted
from llmabm.llm import Budget, Session
from llmabm.llm.budget import Spend
from llmabm.llm.dry_run import spend_with_repeats
from llmabm.llm.keys import without_keys

STOPPED, BAD_INPUT, OVER_BUDGET, INTERRUPTED = 1, 2, 3, 130
MOST_ROWS = 30
_SECONDS_BETWEEN_LINES = 10
_RESUME = "Replies so far are kept, and the same command resumes."
_ASK_AGAIN = "The same command asks a server again. A local LLM would repeat itself, so change the question."


def one_line(text: object) -> str:
    """Text that may come from a server or an LLM, with nothing in it that a terminal would act on."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", str(text)).strip()


def show_lines(*lines: object) -> None:
    for line in lines:
        print(one_line(line), flush=True)


def show_text(text: str) -> None:
    """Several lines, with their indents."""
    print(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text), flush=True)


def tell(message: object) -> None:
    print(one_line(without_keys(str(message))), file=sys.stderr, flush=True)


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


_TELLER = _Teller()


def show_log() -> None:
    """What the library logs, such as the size of a network that it has read."""
    log = logging.getLogger("llmabm")
    log.setLevel(logging.INFO)
    log.addHandler(_TELLER)


def stop(status: int, message: str) -> NoReturn:
    if os.environ.get("LLMABM_DEBUG"):
        print(without_keys(traceback.format_exc()), end="", file=sys.stderr)
    tell(message)
    sys.exit(status)


@contextlib.contextmanager
def stops_in(out: Path) -> Iterator[None]:
    """Say what stopped the work in a folder, and how to go on."""
    try:
        yield
    except BudgetExceeded as error:
        stop(OVER_BUDGET, f"Stopped in {out}: {error} Replies so far are kept, and a higher cap resumes.")
    except KeyboardInterrupt:
        stop(INTERRUPTED, f"Interrupted in {out}. {_RESUME}")
    except MissingAnswer as error:
        stop(STOPPED, f"Stopped: {error} `llmabm calls {shlex.quote(str(out))}` shows the replies. {_ASK_AGAIN}")
    except InputError:
        raise
    except (LLMABMError, OSError) as error:
        stop(STOPPED, f"Stopped in {out}: {str(error).rstrip('.')}. {_RESUME}")


@contextlib.contextmanager
def meter(opening: str) -> Iterator[Callable[[float, str], None]]:
    """Shows a share done and some words: as a bar on a terminal, and otherwise as a line now and then."""
    console = Console(stderr=True)
    if console.is_terminal:
        columns = rich.progress.BarColumn(), "{task.description}", rich.progress.TimeElapsedColumn()
        with rich.progress.Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task(opening, total=1)
            yield lambda share, words: bar.update(task, completed=share, description=f"{share:4.0%}  {words}")
        return
    last = time.monotonic()

    def report(share: float, words: str) -> None:
        nonlocal last
        if share == 1 or time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            tell(f"{share:4.0%}  {words}")

    yield report


@contextlib.contextmanager
def asking_for(out: Path, doing: str, budget: Budget) -> Iterator[tuple[Session, Callable[[float], None]]]:
    """For a command that writes one file: a session kept beside it, so that it resumes, and a meter to call."""
    store = out.with_suffix(".calls.sqlite")
    with meter("starting") as show, stops_in(store), Session(store, budget) as session:
        yield session, lambda share: show(share, doing)


@contextlib.contextmanager
def progress(total: int) -> Iterator[Progress]:
    with meter("starting") as show:
        yield lambda done, spent: show(done / total, _status(done, total, spent))


def show_table(rows: Sequence[dict[str, Any]], align: str = ">") -> None:
    if rows:
        lines = [list(rows[0]), *([one_line(cell_text(value)) for value in row.values()] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            print("  ".join(f"{text:{align}{width}}" for text, width in zip(line, widths, strict=True)).rstrip())


def show_results(folder: RunFolder) -> None:
    summary = folder.summary
    show_table(summary["table"][:MOST_ROWS])
    if len(summary["table"]) > MOST_ROWS:
        print(f"... and {len(summary['table']) - MOST_ROWS} more rows in the report.")
    print()
    show_claims(summary)
    show_statements(summary)
    print(f"Report: {folder.path / REPORT}")


def show_claims(summary: dict[str, Any]) -> bool:
    """Whether there were any."""
    marked = [("", each) for each in summary.get("claims", [])]
    marked += [("(Withdrawn) ", each) for each in summary.get("withdrawn_claims", [])]
    for mark, stored in marked:
        tested = TestedClaim.from_dict(stored)
        show_lines(mark + tested.headline)
        print(f"  {one_line(tested.evidence)}\n  {one_line(tested.claim.test)}\n")
    return bool(marked)


def show_statements(summary: dict[str, Any]) -> None:
    show_lines(*summary["statements"], *(f"Caution: {line}" for line in summary["cautions"]))


def show_estimate(runs: int, session: Session) -> None:
    print(f"Estimate for {counted(runs, 'run')} from an empty store. Nothing was sent or written.")
    show_table(
        [
            {
                "": label,
                "calls": f"{spend.calls:,}",
                "prompt tokens": f"{spend.prompt_tokens:,}",
                "completion tokens": f"{spend.completion_tokens:,}",
                "cost": _cost(spend),
            }
            for label, spend in [
                ("expected", session.ledger.spent),
                ("if no request repeats", spend_with_repeats(session)),
            ]
        ]
    )
    print(
        "Placeholders answered: options at random, and text at full length. Tokens are counted as 4 bytes each.\n"
        "For a server with no log-probabilities, estimate with --llm-option mode=sampled."
    )
    if session.ledger.spent.cost is None:
        print("For a cost, set --llm-option price_in=... and price_out=..., in dollars per million tokens.")


def _status(done: float, total: int, spent: Spend) -> str:
    money = f", {_cost(spent)}" if spent.cost else ""
    return f"{int(done)}/{total} runs, {spent.calls:,} LLM calls{money}"


def _cost(spend: Spend) -> str:
    if spend.cost is None:
        return "unknown"
    return f"${spend.cost:,.2f}" if spend.cost >= 1 else f"${spend.cost:.4f}"
