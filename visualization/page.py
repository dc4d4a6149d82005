"""The page as one widget. The browser sends actions, and gets back the parts of the screen that they changed."""

import base64
import json
import logging
from collections import deque
from typing import Any

import ipyvue
import ipywidgets
import solara
import traitlets

from llmabm.batch.folders.tables import plain
from llmabm.user_code.importing import in_a_line
from llmabm.visualization.content import template
from llmabm.visualization.exports import export
from llmabm.visualization.own_components import OwnComponent, Reruns
from llmabm.visualization.screen import screen
from llmabm.visualization.site import Site
from llmabm.visualization.visit import Visit


def _part() -> Any:
    """JSON text, which Vue need not watch value by value."""
    return traitlets.Unicode("null").tag(sync=True)


class PageWidget(ipyvue.VueTemplate):  # type: ignore[misc]
    site, to_show = traitlets.Instance(Site), traitlets.Any()
    template = traitlets.Unicode(template("page.html")).tag(sync=True)
    embedded = traitlets.Bool().tag(sync=True)
    own = traitlets.List[Any]().tag(sync=True, **ipywidgets.widget_serialization)
    site_json, lesson_json, settings_json, boards_json = _part(), _part(), _part(), _part()
    pictures_json, inspector_json, status_json, file_json = _part(), _part(), _part(), _part()

    def __init__(self, site: Site, **traits: Any) -> None:
        self._visit, self._reruns, self._done = Visit(site), Reruns(), deque[Any](maxlen=1000)
        super().__init__(site=site, embedded=site.embedded, **traits)

    def vue_act(self, actions: Any) -> None:
        """The browser sends all that it has had no answer to. If that is nothing new, an answer was lost."""
        if not (isinstance(actions, list) and all(isinstance(each, dict) for each in actions)):
            return
        if not (new := [each for each in actions if each.get("id") not in self._done]):
            self.send_state()
            return
        for action in new:
            self._done.append(action.get("id"))
            self._visit.act(action)
        self.to_show, file = self._reruns.on_screen(self._visit), self._file()
        parts = screen(self._visit)
        parts["file"], parts["status"]["answers"] = file, self._done[-1]
        with self.hold_sync():
            for name, part in parts.items():
                setattr(self, f"{name}_json", json.dumps(part, default=plain))

    def _file(self) -> dict[str, Any] | None:
        """Data wait for a recording to run to its end, and for a live run to finish its step."""
        visit = self._visit
        if not (what := visit.download) or (what == "data" and any(side.run.working for side in visit.sides)):
            return None
        visit.download = ""
        try:
            name, data = export(visit, what)
        except Exception as error:  # With no answer to its action, the page would stop asking.
            logging.getLogger(__name__).warning("The %s could not be saved. %s", what, in_a_line(error))
            visit.notice = f"The {what} could not be saved. The reason is printed where the app was started."
            return None
        return {"name": name, "data": base64.b64encode(data).decode(), "id": self._done[-1]}

    def close(self) -> None:
        self._visit.close()
        self._reruns.on_screen(self._visit)
        super().close()


@solara.component
def Dashboard(site: Site) -> Any:
    to_show, set_to_show = solara.use_state([])
    return PageWidget.element(site=site, on_to_show=set_to_show, own=[OwnComponent(*each) for each in to_show])
