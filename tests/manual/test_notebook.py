"""The example notebook, in a real kernel."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient
from traitlets.config import Config

NOTEBOOK = Path(__file__).parents[2] / "examples" / "notebook.ipynb"


def test_it_trains_shows_progress_and_the_report_and_recommends(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    without_ports = Config({"KernelManager": {"transport": "ipc", "ip": str(tmp_path / "kernel")}})
    folder = {"metadata": {"path": tmp_path}}
    NotebookClient(notebook, timeout=240, resources=folder, config=without_ports).execute()
    shown = {
        cell.id: "".join(str(own.get("data") or own.text) for own in cell.outputs)
        for cell in notebook.cells
        if cell.cell_type == "code"
    }
    assert shown["train"] == str({"text/plain": "20 stages done"})
    assert "Served lists" in shown["report"]
    assert "nextwatch-" in shown["recommend"]
