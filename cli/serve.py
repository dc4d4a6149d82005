"""``llmabm app``."""

from typing import Annotated

import typer
from typer import Argument, Option

from llmabm.cli.options import LLMOptions, pairs
from llmabm.llm.local.backend import require
from llmabm.visualization.api import APP_PACKAGES

app = typer.Typer()


@app.command("app")
def _app(
    targets: Annotated[
        list[str] | None,
        Argument(
            metavar="[file.py:Class | DIR]...", help="Your own models and run folders, each of which gets a page."
        ),
    ] = None,
    llm: Annotated[list[str] | None, Option(metavar="SPEC", help="A live LLM to offer. Repeat it for more.")] = None,
    llm_option: LLMOptions = None,
    component: Annotated[
        list[str] | None, Option(metavar="file.py:NAME", help="A Solara or Mesa component for your model's page.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on. 0 takes any free one.")] = 8765,
    host: Annotated[str, Option(help="The address to listen on. 0.0.0.0 lets a class in.")] = "127.0.0.1",
    shared: Annotated[
        bool, Option("--shared", help="Hide folders and paths from visitors. Any other --host does so too.")
    ] = False,
    max_calls: Annotated[
        int | None, Option(min=0, help="The most live calls for each run, or in shared mode for all visitors.")
    ] = None,
    no_open: Annotated[bool, Option("--no-open", help="Do not open a browser.")] = False,
) -> None:
    """Show the studies, or your own model, in a browser.

    The studies run on recordings of real LLMs, so they need no LLM or key.
    """
    require("The app needs", APP_PACKAGES, "app")
    from llmabm.visualization.options import AppOptions
    from llmabm.visualization.server import serve

    options = AppOptions(
        targets=targets or [],
        components=component or [],
        llms=llm or [],
        llm_options=pairs("--llm-option", llm_option or []),
        max_calls=max_calls,
        shared=shared or host not in ("127.0.0.1", "localhost", "::1"),
    )
    serve(options, host, port, open_browser=not no_open)
