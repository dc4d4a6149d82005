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
    targets: Annotated[list[str] | None, Argument(metavar="[file.py:Class | DIR]...", help="More pages.")] = None,
    llm: Annotated[list[str] | None, Option(metavar="SPEC", help="A live model to offer. Repeat it for more.")] = None,
    llm_option: LLMOptions = None,
    component: Annotated[
        list[str] | None, Option(metavar="file.py:NAME", help="A Solara or Mesa component for your model's page.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8765,
    host: Annotated[str, Option(help="The address to listen on. 0.0.0.0 lets a class in.")] = "127.0.0.1",
    shared: Annotated[bool, Option("--shared", help="Visitors open no folders. Any other --host implies it.")] = False,
    max_calls: Annotated[int | None, Option(min=0, help="Cap live calls: in all if shared, else for each run.")] = None,
    no_open: Annotated[bool, Option("--no-open", help="Do not open a browser.")] = False,
) -> None:
    """Show the studies in a browser, on recordings of real LLMs. It needs no model or key."""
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
