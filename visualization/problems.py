"""What a visitor is told when a run stops, and the ways on that they are offered."""

from typing import Any

from llmabm import BudgetExceeded, InputError, LLMABMError, MissingAnswer, MoveNeeded, NotRecorded
from llmabm.user_code.importing import user_fault
from llmabm.visualization.connections import DownloadNeeded
from llmabm.visualization.site import Site
from llmabm.visualization.visit import Side, Visit


def problem(visit: Visit, side: Side) -> dict[str, Any] | None:
    error, setup = side.run.failure, side.run.setup
    if error is None or (isinstance(error, MoveNeeded) and len(visit.sides) == 1):
        return None
    if isinstance(error, MoveNeeded):
        return {"text": "You can take part in only one run at a time.", "ways": [_way("Keep only A", "compare")]}
    back = (
        [_way("Go back to the last settings that worked", "back")]
        if visit.address.values or visit.address.other
        else []
    )
    if isinstance(error, DownloadNeeded):
        if visit.site.shared:
            return {"text": f"{error} Whoever started the app must download it first.", "ways": []}
        return {"text": f"{error} It comes from the Hugging Face hub.", "ways": [_way("Download it", "allow_download")]}
    if not isinstance(error, NotRecorded) or setup.folder:
        again = [_way("Try again", "retry")] if setup.kind == "Live" and not isinstance(error, BudgetExceeded) else []
        recorded = [_way("Use the recording", "source", each.name) for each in visit.setups if each.kind == "Recorded"]
        return {"text": explained(error, visit.site), "ways": [*again, *back, *recorded[: setup.kind == "Live"]]}
    live = [_way(f"Use {each.label}", "source", each.name) for each in visit.setups if each.kind == "Live"]
    rules = [_way("Use rule-based agents", "without_llm")] if setup.lesson.without_llm else []
    reach = f" past step {len(side.run.frames) - 1}" if len(side.run.frames) > 1 else ""
    advice = (
        "It needs a live model."
        if live or visit.site.shared
        else "It needs a live model: start the app with --llm SPEC."
    )
    return {
        "text": f"The recording does not cover this setting{reach}. {advice} {setup.note}",
        "ways": [*back, *rules, *live],
    }


def explained(error: BaseException, site: Site) -> str:
    """A class gets only messages that are known to be ours, since a server's own words can name its host."""
    if isinstance(error, BudgetExceeded):
        return f"{error} It holds for everyone who uses this app." if site.shared else str(error)
    is_about_the_run = isinstance(error, MissingAnswer) or (isinstance(error, InputError) and not error._unusable)
    if site.shared and not is_about_the_run:
        return "The run stopped on an error in the model or its server. Whoever started the app has the details."
    if isinstance(error, LLMABMError):
        return site.shown(str(error))
    return user_fault(error) or f"{type(error).__name__}: {error}"


def _way(label: str, action: str, value: str | None = None) -> dict[str, Any]:
    return {"label": label, "do": action, "value": value}
