"""A visitor of the app, with no browser and no Solara."""

import functools
import io
import json
import zipfile

from helpers import until

from llmabm.visualization.exports import export
from llmabm.visualization.options import AppOptions
from llmabm.visualization.screen import screen
from llmabm.visualization.site import Site
from llmabm.visualization.visit import Visit

usual_site = functools.cache(AppOptions().site)


class Visitor(Visit):
    """``site`` may be one setup."""

    def __init__(self, site=None, address="debate"):
        site = site or usual_site()
        super().__init__(site if isinstance(site, Site) else Site({"model": [site]}, embedded=True))
        self.does("open", address)

    def does(self, action, value=None):
        self.act({"do": action, "value": value})
        until(lambda: not any(side.run.working for side in self.sides))
        self.act({"do": "poll"})
        return json.loads(json.dumps(screen(self), allow_nan=False))

    def sets(self, name, text, side=0):
        return self.does("set", {"name": name, "text": text, "side": side})

    def moves(self, answer):
        """And plays on to the next question."""
        self.does("move", {"answer": answer, "after": len(self.address.moves)})
        return self.does("seek", 999)

    @property
    def kind(self):
        return screen(self)["status"]["badges"][0].partition(":")[0]

    def files(self, what):
        return zipfile.ZipFile(io.BytesIO(export(self, what)[1]))

    def table(self, name):
        return self.files("data").read(name)
