"""Options that several commands share."""

from typing import Annotated

from typer import Option

LLM = Annotated[str | None, Option(metavar="SPEC", help="hf:NAME_OR_FOLDER, openai:MODEL or openai:MODEL@BASE_URL.")]
LLMOptions = Annotated[
    list[str] | None, Option("--llm-option", metavar="KEY=VALUE", help="Such as dtype, concurrency or price_in.")
]
JSON = Annotated[bool, Option("--json", help="Print JSON.")]
