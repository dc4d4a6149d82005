"""Panels as plain data, which the page draws. It puts every text on the page as text."""

import logging
import math
from collections import defaultdict
from typing import Any

import jinja2

from llmabm import InputError
from llmabm.batch.folders.folder import RunFolder
from llmabm.batch.folders.tables import plain
from llmabm.user_code.importing import in_a_line
from llmabm.views import Line, Panel, Scene, Transcript, View
from llmabm.views.charts import LineChart, Lines
from llmabm.views.scene_figure import ink_on
from llmabm.visualization.drawing import data_url, picture

MOST_FIGURES = 12
Content = dict[str, Any]


def template(name: str) -> str:
    """One of the files in ``web``. Vue has the double braces, so Jinja only joins the files."""
    files = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "web"), variable_start_string="<<")
    return files.get_template(name).render()


def panel(part: Panel, pictures: dict[str, str]) -> Content:
    """An image is added to ``pictures``, and the panel has its key."""
    common = {"title": part.title, "large": part.large, "note": part.note}
    if isinstance(part, Transcript):
        return common | {"kind": "transcript", "lines": plain(part.lines)}
    if isinstance(part, Scene):
        return common | _scene(part)
    if isinstance(part, LineChart) and part.lines:
        return common | _lines(part.lines)
    try:
        return common | {"kind": "picture", "picture": _kept(picture(part), pictures)}
    except Exception as error:  # A user's chart must not take the controls down with it.
        logging.getLogger(__name__).warning("%s could not be drawn. %s", part.title, in_a_line(error))
        failed = Line(None, "This could not be drawn.", "The error is printed where the app was started.")
        return panel(Transcript(part.title, [failed], part.large), pictures)


def variants(view: View, chosen: str) -> Content:
    return {"variants": list(view.variants), "variant": chosen, "variant_label": view.variant_label}


def report(folder: RunFolder, pictures: dict[str, str], *, shared: bool = False) -> list[Content]:
    """A folder's findings and saved figures. Its cautions and methods may name files and servers."""
    try:
        said, cautions = folder.summary.get("statements", []), folder.summary.get("cautions", [])
        withheld = [f"The report on the host's computer adds its methods, and {len(cautions)} cautions."]
        said = [*said, *(withheld if shared else [*cautions, folder.summary.get("methods", "")])]
    except InputError as error:
        said = ["This folder has no report." if shared else str(error)]
    findings = Transcript("Findings", [Line(None, "", str(text)) for text in said], large=True)
    figures = [path for path in sorted(folder.path.glob("figures/*.svg")) if not path.is_symlink()][:MOST_FIGURES]
    urls = {path.stem.replace("_", " "): data_url("image/svg+xml", path.read_bytes()) for path in figures}
    images = [{"kind": "picture", "title": title, "picture": _kept(url, pictures)} for title, url in urls.items()]
    return [panel(findings, pictures), *images]  # In an image, an SVG can run nothing.


def _kept(url: str, pictures: dict[str, str]) -> str:
    pictures[key := str(len(pictures))] = url
    return key


def _scene(scene: Scene) -> Content:
    """The ground and the ties travel as a few SVG paths."""
    ground = defaultdict(list)
    for x, y, width, height, shade in scene.ground:
        ground[shade].append(f"M{x:g} {y:g}h{width:g}v{height:g}h{-width:g}z")
    return {
        "kind": "scene",
        "ground": [[shade, "".join(parts)] for shade, parts in ground.items()],
        "ties": "".join("M{:.2f} {:.2f}L{:.2f} {:.2f}".format(*tie) for tie in scene.ties),
        "dots": [[*plain(dot), ink_on(dot.color)] for dot in scene.dots],
        **{name: plain(getattr(scene, name)) for name in ("size", "radius", "signs", "legend")},
    }


def _lines(lines: Lines) -> Content:
    """Places run from 0 to 1 along each axis. A value that is not finite is None."""

    def along(values: Any, axis: Any) -> list[float | None]:
        return [
            round((each - axis.low) / (axis.high - axis.low), 4) if math.isfinite(each) else None for each in values
        ]

    curves = [
        curve._asdict()
        | {"x": along(curve.x, lines.x)}
        | {name: along(getattr(curve, name), lines.y) for name in ("y", "low", "high")}
        for curve in lines.curves
    ]
    axes = {
        name: {"label": axis.label, "ticks": list(zip(along(axis.ticks, axis), axis.ticks.values(), strict=True))}
        for name, axis in (("x", lines.x), ("y", lines.y))
    }
    return {"kind": "chart", "curves": curves, **axes}
