import pytest
from helpers import ROOT

pytestmark = pytest.mark.processes


@pytest.mark.parametrize("path", sorted((ROOT / "lessons").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_lesson_runs_and_draws(path):
    nbclient, nbformat = map(pytest.importorskip, ["nbclient", "nbformat"])
    lesson = nbformat.read(path, as_version=4)
    nbclient.NotebookClient(lesson, timeout=600, startup_timeout=300).execute()
    outputs = [output for cell in lesson.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [output.text for output in outputs if "Traceback" in output.get("text", "")]
