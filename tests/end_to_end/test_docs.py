"""The guides, the notebooks and the wheel, used as a reader would."""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest import mock
from zipfile import ZipFile

import nbformat
import pytest
from nbclient import NotebookClient

import dissensus
from dissensus.config.schema import Settings
from dissensus.config.trees import validated
from dissensus.data.corpora import toxic_spans
from dissensus.estimators.registry import HEADS, LOSSES, MODELS, WEIGHTINGS
from dissensus.files import read_json
from dissensus.tasks.registry import KINDS
from docs import generate

from support.lewidi_files import write_set
from support.paths import ROOT

GUIDES = [ROOT / "README.md", ROOT / "docs/quickstart.md", *sorted(ROOT.glob("docs/guides/*.md"))]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


@pytest.fixture
def checkout(tmp_path):
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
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


@pytest.fixture
def follow(checkout, cli, tiny, monkeypatch):
    """Runs a page's commands and examples in this process, with a tiny encoder for any other."""

    def small(schema, tree, **more):
        if schema is Settings:
            if not str(tree["encoder"]["name"]).startswith("runs/"):
                tree["encoder"]["name"] = str(tiny)
            tree["trainer"]["max_epochs"] = 1
            if tree["data"]["name"] == "paraphrase":  # made-up files, in place of the download
                tree["data"]["path"] = str(made_up)
            if tree["data"]["name"] == "toxic_spans":
                tree["data"]["path"] = str(toxic_spans.SAMPLE)
        return validated(schema, tree, **more)

    def run(line):
        words = shlex.split(line.replace("python train.py", "dissensus train"))
        with monkeypatch.context() as patch:
            if words[0] == "export" or "=" in words[0]:
                setting = words.pop(words[0] == "export").split("=")
                (monkeypatch if words == ["export"] else patch).setenv(*setting)
            if words[0] == "dissensus":
                cli(*(next(Path().glob(word)) if "*" in word else word for word in words[1:]))
            elif words == ["make", "demo"]:
                recipe = re.search(r"(?ms)^demo:.*?\n(.*?)\n\n", (ROOT / "Makefile").read_text())
                for step in recipe[1].splitlines():
                    run(step.replace("$(BIN)/", ""))
            elif words[0] not in ("make", "source", "export"):  # .ci/run itself installs and tests
                shell(line, checkout, library="")

    def follow(page):
        names = {"__name__": "example"}
        for above, language, code in blocks(page):
            if created := re.search(r"Create `(.+)`:", above):
                Path(created[1]).parent.mkdir(parents=True, exist_ok=True)
                Path(created[1]).write_text(code)
            elif language == "python":
                exec(code, names)
            elif language == "sh":
                for line in code.replace("\\\n", "").splitlines():
                    run(line)
        return names

    made_up = write_set(checkout, "paraphrase")
    monkeypatch.chdir(checkout)
    monkeypatch.setattr("dissensus.config.composition.validated", small)
    monkeypatch.setattr(sys, "path", [*sys.path])
    with ExitStack() as restoring:
        for registry in (KINDS, HEADS, LOSSES, MODELS, WEIGHTINGS):
            restoring.enter_context(mock.patch.dict(registry))
        yield follow


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def compared():
    return [row["name"] for row in rows_of("report/results.csv")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_work_in_zsh_as_printed(page):
    """zsh takes a bare [ for a pattern of file names, and a # at the prompt for an argument."""
    scripts = [code for _, language, code in blocks(page) if language == "sh"]
    unquoted = [re.sub(r"""'[^']*'|"[^"]*\"""", "", script) for script in scripts]
    assert [script for script in unquoted if re.search(r"=\[| #", script)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    links = re.findall(
        r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', page.read_text(encoding="utf-8")
    )
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/reference/*.md")), ids=lambda p: p.name)
def test_the_reference_follows_the_code(page):
    assert page.read_text("utf-8") == generate.filled(page), "Run: make docs"
    assert not re.search(r"(?m)^\| `[\w.]+` \|.*\|  \|$", page.read_text("utf-8")), (
        "Comment that key"
    )


def test_the_architecture_names_files_that_exist():
    paths = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert len(paths) > 20
    assert [
        p for p in paths if not ((ROOT / p).exists() or (ROOT / "src/dissensus" / p).exists())
    ] == []


def test_every_guide_is_followed():
    followed = re.findall(r'follow\(ROOT / "(.+?)"\)', Path(__file__).read_text("utf-8"))
    assert {ROOT / name for name in followed} == set(GUIDES)


@pytest.mark.slow
def test_the_readme(follow):
    assert follow(ROOT / "README.md")["run"].metrics["cross_entropy"] > 0
    assert {"tfidf", "constituents"} <= {name.split()[0] for name in compared()}
    assert Path("review/review.html").is_file()


@pytest.mark.slow
def test_the_quick_start(follow):
    follow(ROOT / "docs/quickstart.md")
    assert {"uncertainty_predicted", "span_predicted"} <= rows_of("scored.csv")[0].keys()


@pytest.mark.slow
def test_the_guide_to_gpus(follow):
    follow(ROOT / "docs/guides/gpu.md")
    [config] = Path("runs").glob("*/config.yaml")
    assert "pass_tokens: 512" in config.read_text("utf-8")


@pytest.mark.slow
def test_the_guide_to_sweeps(follow):
    follow(ROOT / "docs/guides/sweep.md")
    assert len(compared()) == 1 + 3 + 2 + 1 and len(rows_of("report/lambda.csv")) == 6
    assert len(list(Path("runs/search").iterdir())) == 5


@pytest.mark.slow
def test_the_guide_to_ones_own_corpus(follow):
    assert "soft_label" in follow(ROOT / "docs/guides/own-corpus.md")["prediction"].also
    scores = [float(row["score"]) for row in rows_of("ranked.csv")]
    assert len(scores) == len(read_json(Path("tasks.json"))) == 10
    assert scores == sorted(scores, reverse=True)
    assert "cosine" in Path("why.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_guide_to_spans(follow):
    follow(ROOT / "docs/guides/spans.md")
    assert len(compared()) == 1 + 2 + 1 and Path("report/lambda.csv").is_file()
    assert Path("marked.jsonl").read_text("utf-8").count('"spans"') == len(rows_of("new.csv"))


@pytest.mark.slow
def test_the_guide_to_other_corpora(follow):
    follow(ROOT / "docs/guides/other-corpora.md")
    assert len(compared()) == 2 + 1 and len(dissensus.Run("tested/both").predictions) == 4


@pytest.mark.slow
def test_the_guide_to_review(follow):
    first_week = follow(ROOT / "docs/guides/review.md")["review"].labels
    votes = [int(row["votes"]) for row in rows_of("review/labels.csv")]
    assert (len(votes), sum(votes)) == (len(first_week), first_week["votes"].sum() + 2)


@pytest.mark.slow
def test_the_guide_to_extending(follow):
    follow(ROOT / "docs/guides/extend.md")
    models = sorted(row["model"] for row in rows_of("report/results.csv"))
    assert models == ["length", *["multitask"] * 3, "trivial"]
    assert Path("lengths.csv").is_file()
    [record] = Path().glob("amounts/*/run.json")
    assert read_json(record)["metric"] == "miss"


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
def test_the_guide_to_serving(follow):
    follow(ROOT / "docs/guides/serve.md")
    run, rows = dissensus.Run("runs/votes"), rows_of("scored.csv")
    expected = [each.score for each in run.model.predict([row["text"] for row in rows])]
    assert [float(row["score"]) for row in rows] == pytest.approx(expected, abs=0.01)
    arguments = ["small/bin/dissensus", "predict", run.folder, "scored.csv", "--out", "again.csv"]
    refused = subprocess.run(arguments, capture_output=True, text=True)
    assert refused.stderr.startswith("error: This needs torch")
    assert dissensus.Run("runs/both").model.name == "ensemble"


@pytest.mark.slow
def test_the_guide_to_perspectives(follow):
    names = follow(ROOT / "docs/guides/perspectives.md")
    submitted = ZipFile("submission/submission.zip").namelist()
    assert submitted == ["Paraphrase_test_soft.tsv", "Paraphrase_test_pe.tsv"]
    assert "By group of annotators" in Path("report/report.html").read_text(encoding="utf-8")
    shown = f"# {names['known'].predicted} {names['new'].predicted}\n"
    assert shown in (ROOT / "docs/guides/perspectives.md").read_text("utf-8")


@pytest.mark.slow
def test_the_guide_to_lightning(follow):
    names = follow(ROOT / "docs/guides/lightning.md")
    texts = ["These poor souls need our help."]
    [saved], [own] = dissensus.load("my_model").predict(texts), names["model"].predict(texts)
    assert saved.score == pytest.approx(own.score, abs=1e-5)


@pytest.mark.slow
def test_the_guide_to_fine_tuning(follow):
    [labels] = follow(ROOT / "docs/guides/fine-tuning.md")["classify"](["Rents rose"])
    assert {each["label"] for each in labels} == {"PCL", "not PCL"}
