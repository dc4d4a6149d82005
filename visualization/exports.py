"""What a visitor can download: the tables and the figures of their page."""

import io
import zipfile

from llmabm.visualization.drawing import vector_files
from llmabm.visualization.screen import frame_of, view_of
from llmabm.visualization.visit import Visit


def export(visit: Visit, what: str) -> bytes:
    """A zip file of "data", or else of figures. With two runs on the page, each has a folder."""
    files: dict[str, bytes] = {}
    if visit.setup and visit.setup.folder and not visit.sides:
        paths = visit.setup.folder.path.glob("*.csv" if what == "data" else "figures/*.svg")
        files = {path.name: path.read_bytes() for path in sorted(paths) if not path.is_symlink()}
    for folder, side in zip(["a/", "b/"] if len(visit.sides) > 1 else [""], visit.sides, strict=False):
        frame = frame_of(side, visit.step)
        own = side.run.tables() if what == "data" else vector_files(view_of(visit, frame)) if frame else {}
        files |= {folder + name: data for name, data in own.items()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, visit.site.shown(data.decode()) if what == "data" and visit.site.shared else data)
    return buffer.getvalue()
