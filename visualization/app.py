"""What Solara serves. Each visitor gets a ``Page`` of their own."""

import functools
import os
from typing import Any

import solara

from llmabm import InputError
from llmabm.visualization.options import OPTIONS_VARIABLE, AppOptions
from llmabm.visualization.page import Dashboard
from llmabm.visualization.site import Site

OPTIONS = AppOptions.model_validate_json(os.environ.get(OPTIONS_VARIABLE, "{}"))
_site = functools.cache(OPTIONS.site)
_site()


def _site_as_edited() -> Site | InputError:
    try:
        if _site().is_edited:
            _site.cache_clear()
        return _site()
    except InputError as error:
        return error


@solara.component
def Page() -> Any:
    site = solara.use_memo(_site_as_edited, [])
    return Dashboard(site) if isinstance(site, Site) else solara.Text(f"{site} Mend that, and reload this page.")


@solara.component
def Layout(children: list[solara.Element]) -> None:
    solara.Div(children=children)
