"""The commands gathered into one, and errors turned into a line and an exit status."""

import os
import re
import signal
import sys
import warnings
from typing import Annotated, Any, NoReturn

import typer
from typer import Option

import llmabm
from llmabm import InputError, LLMABMError
from llmabm.cli import (
    calibration,
    coding,
    display,
    experiments,
    finetune,
    listing,
    llms,
    new,
    population,
    results,
    runs,
    serve,
    toolkits,
)
from llmabm.cli.display import BAD_INPUT, STOPPED
from llmabm.llm.keys import without_keys
from llmabm.llm.local.backend import share_cores
from llmabm.user_code.fingerprints import is_users_file
from llmabm.user_code.importing import user_fault

_QUIET_LIBRARIES = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "HF_HUB_VERBOSITY": "error", "TRANSFORMERS_VERBOSITY": "error"}
_FOR_PROGRAMMERS = (DeprecationWarning, FutureWarning, PendingDeprecationWarning)

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for _module in (
    new,
    listing,
    runs,
    results,
    experiments,
    population,
    coding,
    calibration,
    toolkits,
    llms,
    finetune,
    serve,
):
    app.add_typer(_module.app)


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context, version: Annotated[bool, Option("--version", help="Show the version.")] = False
) -> None:
    """Agent-based models whose agents are LLMs.

    To begin, `llmabm new NAME` writes a small model to edit, and `llmabm list` shows the studies.
    """
    if version or not context.invoked_subcommand:
        print(llmabm.__version__ if version else context.get_help())
        raise typer.Exit


def main() -> None:
    """Run the command in ``sys.argv``, and exit with its status."""
    share_cores()
    warnings.showwarning = _show_warning
    if not os.environ.get("LLMABM_DEBUG"):
        for name, value in _QUIET_LIBRARIES.items():
            os.environ.setdefault(name, value)
    display.show_log()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's time limit stops a run as Ctrl-C does.
    try:
        sys.exit(app(prog_name="llmabm", standalone_mode=False))
    except InputError as error:
        _stop(BAD_INPUT, f"Error: {error}")
    except (LLMABMError, OSError) as error:
        _stop(STOPPED, f"Stopped: {error}")
    except MemoryError:
        _stop(STOPPED, "Stopped: there is not enough memory for a run or a file of this size.")
    except Exception as error:
        if hasattr(error, "format_message"):  # A mistake in the arguments, found by typer.
            _stop(BAD_INPUT, f"Error: {error.format_message()}")
        if fault := user_fault(error):
            failed = " ".join(getattr(error, "__notes__", [])[-1:]) or f"{fault}."  # A sweep notes its failed runs.
            _stop(STOPPED, f"Stopped by an error in your model: {failed} LLMABM_DEBUG=1 shows the traceback.")
        raise


def _show_warning(message: Warning | str, category: type[Warning], filename: str, *_: Any, **__: Any) -> None:
    """A user can do nothing about what one library says of how another calls it."""
    is_between_libraries = issubclass(category, _FOR_PROGRAMMERS) and not is_users_file(filename)
    if not is_between_libraries or os.environ.get("LLMABM_DEBUG"):
        display.tell(_fit_to_show(f"Warning: {message}"))


def _stop(status: int, message: str) -> NoReturn:
    display.stop(status, _fit_to_show(message))


def _fit_to_show(message: str) -> str:
    """A message may quote a wrong value, which may be a key, or thousands of characters long."""
    return re.sub(r"(?<!\S)(\S{200})\S{200,}(\S{40})", r"\1...\2", without_keys(message))
