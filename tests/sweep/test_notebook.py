"""The sweep notebook runs, and shows what its text says."""

import nbformat
from nbclient import NotebookClient

from support.shared import REPOSITORY


def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(REPOSITORY / "examples/sweep.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    printed = "".join(output.get("text", "") for output in outputs)
    assert "is met" in printed and "calibration samples dropped: 57" in printed
