"""Panels as plain data, which the page draws. It puts every text on the page as text."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from llmabm import InputError
from llmabm.batch.folders.folder import RunFolder
from llmabm.batch.folders.tables import plain
from llmabm.views import Line, Panel, Scene, Transcript
from llmabm.views.charts import LineChart, Lines
from llmabm.views.scene_figure import ink_on
from llmabm.visualization.drawing import data_url, picture

MOST_FIGURES = 12
Content = dict[str, Any]


def panel(part: Panel, pictures: dict[str, str], shown: Callable[[str], str] = str) -> Content:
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
        failed = Line(
            None, "This could not be drawn.", type(error).__name__ if isinstance(error, OSError) else shown(str(error))
        )
        return panel(Transcript(part.title, [failed], part.large), pictures)


def report(folder: RunFolder, pictures: dict[str, str], shown: Callable[[str], str] = str) -> list[Content]:
    """A folder's findings and saved figures. In an image, an SVG can run nothing."""
    try:
        said = [*folder.summary.get("statements", []), *folder.summary.get("cautions", [])]
        said.append(folder.summary.get("methods", ""))
    except InputError as error:
        said = [str(error)]
    figures = [path for path in sorted(folder.path.glob("figures/*.svg")) if not path.is_symlink()][:MOST_FIGURES]
    return [
        panel(Transcript("Findings", [Line(None, "", shown(str(text))) for text in said], large=True), pictures),
        *(
            {
                "kind": "picture",
                "title": path.stem.replace("_", " "),
                "picture": _kept(data_url("image/svg+xml", path.read_bytes()), pictures),
            }
            for path in figures
        ),
    ]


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
