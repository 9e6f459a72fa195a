"""The tutorial runs, and shows what its text says."""

import nbformat
from nbclient import NotebookClient

from support.shared import REPOSITORY


def test_the_tutorial_runs(tmp_path):
    notebook = nbformat.read(REPOSITORY / "examples/tutorial.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.get("data", {}) for output in outputs]
    plots = sum(".plot(" in cell.source for cell in notebook.cells)
    assert sum("image/png" in data for data in shown) == plots == 2
    assert any("range-too-wide" in data.get("text/html", "") for data in shown)
    assert "outliers: [57]" in "".join(output.get("text", "") for output in outputs)
