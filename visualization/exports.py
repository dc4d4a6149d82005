"""What a visitor can download: the tables and the figures of their page."""

import io
import zipfile

from llmabm.visualization.drawing import file_name, vector_files
from llmabm.visualization.screen import badge, side_name
from llmabm.visualization.visit import Visit


def export(visit: Visit, what: str) -> tuple[str, bytes]:
    """A zip file of "data", or else of figures, and its name. With two runs on the page, each has a folder."""
    name, files = what, dict[str, bytes]()
    if visit.setup and visit.setup.has_report and visit.setup.folder and not (what == "data" and visit.site.shared):
        paths = visit.setup.folder.path.glob("*.csv" if what == "data" else "figures/*.svg")
        files = {path.name: path.read_bytes() for path in sorted(paths) if not path.is_symlink()}
    for number, (side, frame, view) in enumerate(visit.on_screen()):
        if what == "data":
            own = {file: data for file, data in side.run.tables().items() if data or side.run.ended}
            name = name if side.run.ended else f"data-up-to-step-{len(side.run.frames) - 1}"
        else:
            variant = visit.variant(frame.view)
            about = variant and f"{frame.view.variant_label}: {variant}", side_name(visit, number), badge(side, frame)
            own, name = vector_files(view, *about), file_name(f"figures {variant}")
        files |= {f"{'ab'[number]}/" * (len(visit.sides) > 1) + file: data for file, data in own.items()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for file, data in files.items():
            archive.writestr(file, data)
    return f"{name}.zip", buffer.getvalue()
