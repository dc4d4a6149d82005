"""What a visitor is told when a run stops, and the ways on that they are offered."""

from typing import Any

from llmabm import BudgetExceeded, MissingAnswer, MoveNeeded, NotRecorded
from llmabm.llm.keys import without_keys
from llmabm.user_code.importing import in_a_line
from llmabm.visualization.connections import DownloadNeeded
from llmabm.visualization.site import Site
from llmabm.visualization.visit import SOURCE, Side, Visit


def problem(visit: Visit, side: Side) -> dict[str, Any] | None:
    error, setup = side.run.failure, side.run.setup
    if error is None or (isinstance(error, MoveNeeded) and len(visit.sides) == 1):
        return None
    if isinstance(error, MoveNeeded):
        return {"text": "You can take part in only one run at a time.", "ways": [_way("Keep only A", "compare")]}
    address = visit.address
    back = [_way("Go back to the last settings that worked", "back")] * bool(address.values or address.other)
    has_own_source = side is not visit.sides[0] and SOURCE in (address.other or {})
    sources = [] if has_own_source else visit.setups
    if isinstance(error, DownloadNeeded):
        if visit.site.shared:
            return {"text": f"{error} Whoever started the app must download it first.", "ways": []}
        return {"text": f"{error} It comes from the Hugging Face hub.", "ways": [_way("Download it", "allow_download")]}
    if not isinstance(error, NotRecorded) or setup.folder:
        again = [_way("Try again", "retry")] if setup.kind == "Live" and not isinstance(error, BudgetExceeded) else []
        recorded = [_way("Use the recording", "source", each.name) for each in sources if each.kind == "Recorded"]
        away = [] if address.moves else [*back, *recorded[: side.is_live]]  # They would end the game.
        kept = " Your game is kept." if address.moves else ""
        return {"text": explained(error, visit.site) + kept, "ways": again + away}
    live = [_way(f"Use {each.label}", "source", each.name) for each in sources if each.kind == "Live"]
    rules = [_way("Use rule-based agents", "without_llm")] if setup.lesson.without_llm else []
    reach = f" past step {len(side.run.frames) - 1}" if len(side.run.frames) > 1 else ""
    advice = "It needs a live LLM" + ("." if live or visit.site.shared else ": start the app with --llm SPEC.")
    text = f"The recording does not cover this setting{reach}. {advice} {setup.note}"
    return {"text": text, "ways": [*back, *rules, *live]}


def explained(error: BaseException, site: Site) -> str:
    """A class gets none of an error's own words, which can name a path or a server."""
    if isinstance(error, BudgetExceeded):
        return f"{error} It holds for everyone who uses this app." if site.shared else str(error)
    if site.shared:
        cause = "an unusable reply" if isinstance(error, MissingAnswer) else "an error in the model or its LLM"
        return f"The run stopped on {cause}. Whoever started the app has the details."
    return without_keys(in_a_line(error))


def _way(label: str, action: str, value: str | None = None) -> dict[str, Any]:
    return {"label": label, "do": action, "value": value}
