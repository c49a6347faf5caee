"""Executes the notebooks on the light preset, with real models."""

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support.paths import REPOSITORY_ROOT

NOTEBOOKS = sorted((REPOSITORY_ROOT / "notebooks").glob("*.ipynb"))
EXPECTED_OUTPUTS = {
    "1-quick-start": ["<Result met", "noun='apple'", "finish: "],
    "2-tir-and-sld": ["rewrite_prompt", "apply_latent_ops", "sld: met"],
    "3-your-own-photo": ["<Result unmet", "<Result met", "The rest is identical: True"],
    "4-inside-an-agent": ["error: ", "<Result met"],
    "5-a-conversation": ["overrides your earlier", "I found one green apple", "identical: True"],
}


def execute_notebooks(working_directory):
    """Execute all in one kernel, so that models load once, with a namespace reset between."""
    notebooks = [nbformat.read(path, as_version=4) for path in NOTEBOOKS]
    cells = []
    for notebook in notebooks:
        cells += [nbformat.v4.new_code_cell("%reset -f"), *notebook.cells]
    combined = nbformat.v4.new_notebook(metadata=notebooks[0].metadata)
    combined.cells = cells
    resources = {"metadata": {"path": working_directory}}
    NotebookClient(combined, timeout=900, resources=resources, record_timing=False).execute()
    return notebooks


@pytest.mark.models
def test_notebooks_show_images_and_the_results_that_they_describe(tmp_path):
    notebooks = execute_notebooks(tmp_path)
    for path, notebook in zip(NOTEBOOKS, notebooks, strict=True):
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        assert any("<img" in output.get("data", {}).get("text/html", "") for output in outputs)
        texts = [entry.get("text") or entry.get("data", {}).get("text/plain") for entry in outputs]
        for expected in EXPECTED_OUTPUTS[path.stem]:
            assert expected in "".join(filter(None, texts)), path.stem
