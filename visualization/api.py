"""A model's page from Python: live in Jupyter or Solara, or as plain figures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from llmabm import InputError, LLMModel
from llmabm.llm import Backend
from llmabm.llm.local.backend import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

APP_PACKAGES = ("solara", "altair")


def components(model: type[LLMModel], /) -> list[Any]:
    """Make components for Mesa's own page, as in ``SolaraViz(Town(), components=components(Town))``.

    Args:
        model: The class of the model that the page shows. Its viewer says what they hold.

    Returns:
        The picture, the charts, the transcript and the inspector, in that order. Use any of them.

    Raises:
        InputError: The extra ``app`` is missing, or ``model`` is not a subclass of ``LLMModel``.
    """
    require("The app needs", APP_PACKAGES, "app")
    if not (isinstance(model, type) and issubclass(model, LLMModel)):
        raise InputError(f"components() takes a subclass of llmabm.LLMModel, and not {model!r}.")
    from llmabm.visualization.mesa_components import make_components

    return make_components()


def dashboard(
    model: str | type[LLMModel], /, llm: str | Backend | None = None, components: Sequence[Any] = (), **settings: Any
) -> Any:
    """Make a page with controls, the agents and the inspector.

    Args:
        model: A class, a study's name, "file.py:Class", or a recording's name.
        llm: A spec or a back end. With None, a recording's name means that recording, and anything else runs live
            on the model's ``default_llm``.
        components: Your own Solara or Mesa components, as ``SolaraViz`` takes them.
        **settings: Where the model's parameters start. With none, where its lesson does. The seed is 0 unless given.

    Returns:
        A Solara element. End a Jupyter cell with it, or name it ``page`` in a file for ``solara run``.

    Raises:
        InputError: The extra ``app`` is missing, or the model, the LLM or a setting for a live LLM is wrong.

    Example::

        page = dashboard(Referendum, llm="hf:HuggingFaceTB/SmolLM2-360M-Instruct", n=20)
    """
    require("The app needs", APP_PACKAGES, "app")
    from llmabm.visualization.page import Dashboard
    from llmabm.visualization.setups import checked_components, named
    from llmabm.visualization.site import Site

    setup = replace(named(model, llm, settings), components=checked_components(components))
    return Dashboard(Site({"model": [setup]}, embedded=True))


def figures(model: LLMModel) -> dict[str, "Figure"]:
    """Draw a model's page as matplotlib figures. It needs no Solara.

    Args:
        model: It is drawn as it stands, at any step.

    Returns:
        Each scene and chart, by title. Baselines that need more calls are left out.
    """
    from llmabm.visualization.drawing import figures_of

    return figures_of(model.viewer()(model, lambda *_, **__: None, True).view())
