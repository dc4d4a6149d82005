"""A model's page from Python: live in Jupyter or Solara, or as plain figures."""

from typing import TYPE_CHECKING, Any

from llmabm import LLMModel
from llmabm.llm import Backend
from llmabm.llm.local.backend import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

APP_PACKAGES = ("solara", "altair")


def dashboard(model: str | type[LLMModel], /, llm: str | Backend | None = None, **settings: Any) -> Any:
    """A page with controls, the agents and the inspector. End a Jupyter cell with it, or name it ``page`` for Solara.

    ``model`` is a class, a study or a recording's name, and ``settings`` are where its parameters start. Example::

        page = dashboard(Referendum, llm="hf:HuggingFaceTB/SmolLM2-360M-Instruct", n=20)
    """
    require("The app needs", APP_PACKAGES, "app")
    from llmabm.visualization.page import Dashboard
    from llmabm.visualization.sources import named

    return Dashboard([named(model, llm, settings)])


def figures(model: LLMModel) -> dict[str, "Figure"]:
    """Each scene and chart of the model's page as it stands, by title. Baselines that need more calls are left out."""
    from llmabm.visualization.drawing import figures_of

    return figures_of(model.viewer()(model, lambda *_, **__: None, True).view())
