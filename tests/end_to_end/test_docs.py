"""The guides, the notebooks and the wheel, used as a reader would."""

import csv
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import nbformat
import pytest
from nbclient import NotebookClient

import dissensus
from dissensus.files import read_json

from support.lewidi_files import write_set
from support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


@pytest.fixture
def checkout(tmp_path):
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("train.py", "pyproject.toml", "README.md", "LICENSE", "requirements-serving.txt"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def shell(script, folder, library):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "PYTHONPATH": str(library)}
    subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, check=True)


def blocks(page):
    """The line above each block of code, its language, and the code."""
    return re.findall(r"([^\n]*)\n\n```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def follow(page, checkout):
    """Runs each shell block, and creates each file that the page says to create."""
    for above, language, code in blocks(ROOT / "docs" / page):
        if language == "sh":
            shell(code, checkout, checkout / "src")
        elif created := re.search(r"Create `(.+)`:", above):
            (checkout / created[1]).write_text(code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_work_in_zsh_as_printed(page):
    """zsh takes a bare [ for a pattern of file names, and a # at the prompt for an argument."""
    scripts = [code for _, language, code in blocks(page) if language == "sh"]
    unquoted = [re.sub(r"""'[^']*'|"[^"]*\"""", "", script) for script in scripts]
    assert [script for script in unquoted if re.search(r"=\[| #", script)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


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
    assert sorted(row["model"] for row in compared) == ["length", *["multitask"] * 2, "trivial"]
    assert (checkout / "lengths.csv").is_file()
    [record] = checkout.glob("amounts/*/run.json")
    assert read_json(record)["metric"] == "miss"


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples(page, checkout):
    script = "".join(code for _, language, code in blocks(ROOT / page) if language == "python")
    (checkout / "example.py").write_text(script, encoding="utf-8")
    shell("python example.py", checkout, checkout / "src")
    assert list(checkout.glob("runs/soft_label-*/model"))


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
        python -c 'import dissensus.config.groups as c; assert "installed" in c.CONF.parts'
        installed/bin/dissensus train 'aux=[span]' 'encoder.name={tiny}' trainer.max_epochs=1
        installed/bin/dissensus compare runs
    """
    shell(script, elsewhere, elsewhere / "installed")
    assert (elsewhere / "report" / "report.html").is_file()


@pytest.mark.slow
def test_the_small_environment_serves_an_export(checkout, trained):
    run = trained("task=disagreement")
    scripts = [code for _, language, code in blocks(ROOT / "docs/serving.md") if language == "sh"]
    shell(scripts[0].replace("RUN", f"'{run.folder}'"), checkout, checkout / "src")
    shell(scripts[1], checkout, library="")
    with (checkout / "scored.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    expected = [each.score for each in run.model.predict([row["text"] for row in rows])]
    assert [float(row["score"]) for row in rows] == pytest.approx(expected, abs=0.01)
    arguments = ["small/bin/dissensus", "predict", run.folder, "scored.csv", "--out", "again.csv"]
    refused = subprocess.run(arguments, cwd=checkout, capture_output=True, text=True)
    assert refused.stderr.startswith("error: This needs torch")


@pytest.mark.slow
def test_the_guide_for_researchers(cli, tiny, tmp_path, monkeypatch):
    """On made-up files and a tiny encoder, in place of the downloads."""
    monkeypatch.chdir(tmp_path)
    offline = [f"data.path={write_set(tmp_path, 'paraphrase')}", f"encoder.name={tiny}"]
    scripts = {language: code for _, language, code in blocks(ROOT / "docs" / "lewidi2025.md")}
    for line in scripts["sh"].replace("python train.py", "dissensus train").splitlines():
        words = [next(Path().glob(word)) if "*" in word else word for word in line.split()[1:]]
        cli(*words, *(offline if words[0] == "train" else []))
    names = ZipFile("submission/submission.zip").namelist()
    assert names == ["Paraphrase_test_soft.tsv", "Paraphrase_test_pe.tsv"]
    assert "By group of annotators" in Path("report/report.html").read_text(encoding="utf-8")
    monkeypatch.setattr("dissensus.train", partial(dissensus.train, encoder={"name": tiny}))
    exec(scripts["python"], names := {})
    assert scripts["python"].endswith(f"# {names['known'].predicted} {names['new'].predicted}\n")
