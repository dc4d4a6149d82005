"""The page as one widget. The browser sends an action, and gets back the parts of the screen that it changed."""

import base64
import json
import logging
from pathlib import Path
from typing import Any

import ipyvue
import jinja2
import solara
import traitlets

from llmabm.batch.folders.tables import plain
from llmabm.visualization.exports import export
from llmabm.visualization.problems import explained
from llmabm.visualization.screen import screen
from llmabm.visualization.site import Site
from llmabm.visualization.visit import Visit

# Vue has the double braces, so Jinja only joins the files.
_FILES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("web")),
    variable_start_string="<<",
    variable_end_string=">>",
)
TEMPLATE = _FILES.get_template("page.html").render()


def _part() -> Any:
    """JSON text, which Vue need not watch value by value."""
    return traitlets.Unicode("null").tag(sync=True)


class PageWidget(ipyvue.VueTemplate):  # type: ignore[misc]
    site = traitlets.Instance(Site)
    template = traitlets.Unicode(TEMPLATE).tag(sync=True)
    embedded = traitlets.Bool().tag(sync=True)
    site_json, lesson_json, settings_json, boards_json = _part(), _part(), _part(), _part()
    pictures_json, inspector_json, status_json, file_json = _part(), _part(), _part(), _part()

    def __init__(self, site: Site, **traits: Any) -> None:
        self._visit = Visit(site)
        super().__init__(site=site, embedded=site.embedded, **traits)

    def vue_act(self, action: Any) -> None:
        if not isinstance(action, dict):
            return
        self._visit.act(action)
        file, number = None, action.get("number")
        if action.get("do") == "download" and (what := action.get("value")) in ("data", "figures"):
            file = self._file(what, number)
        parts = screen(self._visit)
        parts["file"], parts["status"]["answers"] = file, number
        with self.hold_sync():
            for name, part in parts.items():
                setattr(self, f"{name}_json", json.dumps(part, default=plain))

    def _file(self, what: str, number: Any) -> dict[str, Any] | None:
        try:
            data = export(self._visit, what)
        except Exception as error:  # With no answer to its action, the page would stop asking.
            logging.getLogger(__name__).exception("An export failed.")
            reason = "" if self.site.shared else explained(error, self.site)
            self._visit.notice = f"The {what} could not be saved. {reason}".strip()
            return None
        return {"name": f"{what}.zip", "data": base64.b64encode(data).decode(), "number": number}

    def close(self) -> None:
        self._visit.close()
        super().close()


@solara.component
def Dashboard(site: Site) -> Any:
    return PageWidget.element(site=site)
