"""The guides, the notebooks and the wheel, used as a reader would."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from dissensus.files import read_json

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


@pytest.fixture
def checkout(tmp_path):
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("train.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def shell(script, folder, library):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "PYTHONPATH": str(library)}
    subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, check=True)


def follow(page, checkout):
    """Runs each shell block, and puts each other block where the line above it says."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    for above, language, code in re.findall(r"([^\n]*)\n\n```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "sh":
            shell(code, checkout, checkout / "src")
        elif created := re.search(r"Create `(.+)`:", above):
            (checkout / created[1]).write_text(code)
        else:
            name, file = re.search(r"Add to `(\w+)` in `(.+)`:", above).groups()
            before = (checkout / file).read_text(encoding="utf-8")
            after = re.sub(rf"(?m)^{name}\b.*\n", rf"\g<0>{code}", before, count=1)
            (checkout / file).write_text(after, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.slow
def test_the_guide_to_own_annotations(checkout):
    follow("own-annotations.md", checkout)
    with (checkout / "ranked.csv").open(encoding="utf-8-sig") as file:
        scores = [float(row["score"]) for row in csv.DictReader(file)]
    assert len(scores) == len(read_json(checkout / "tasks.json")) == 10
    assert scores == sorted(scores, reverse=True)
    assert "cosine" in (checkout / "why.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_examples_of_extending(checkout):
    follow("extending.md", checkout)
    compared = read_json(checkout / "report" / "comparison.json")["configurations"]
    assert {one["name"] for one in compared} == {"keyword λ=0.25", "length", "tfidf"}
    assert (checkout / "lengths.csv").is_file()


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_without_outputs_and_runs(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert [cell for cell in notebook.cells if cell.cell_type == "code"][-1].outputs


@pytest.mark.slow
def test_the_wheel_trains_outside_the_checkout(checkout, tmp_path_factory, tiny):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    script = f"""
        python -m pip wheel --quiet --no-deps '{checkout}'
        python -m pip install --quiet --no-deps --target installed dissensus-*.whl
        python -c 'import dissensus.config.composition as c; assert "installed" in c.CONF.parts'
        installed/bin/dissensus train 'aux=[span]' 'encoder.name={tiny}' trainer.max_epochs=1
        installed/bin/dissensus compare runs
    """
    shell(script, elsewhere, elsewhere / "installed")
    assert (elsewhere / "report" / "report.html").is_file()
