"""Every command that writes replaces only what it wrote, unchanged."""

import itertools
import os
import shutil
import stat
import threading
from pathlib import Path

import pytest

import dissensus
from dissensus.checksums import write_checksums
from dissensus.data.corpora import SAMPLES
from dissensus.experiments.experiment import Experiment
from dissensus.output import LOCK, RECORD, Output, model_output

from support.full_disk import room_for
from support.paths import CASES

VOTES, NEW = SAMPLES / "votes" / "votes.csv", SAMPLES / "votes" / "new.csv"
TFIDF = ("task=hard_label", "model=tfidf")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.name not in (RECORD, LOCK, ".lock"))
    return {path.relative_to(folder): path.read_bytes() for path in files if path.is_file()}


@pytest.fixture
def command(cli, trained, tmp_path):
    """Runs the command of that name into tmp_path / "out"."""
    out = tmp_path / "out"

    def arguments(name):
        words = trained(*TFIDF).folder
        match name:
            case "review":
                return [CASES / "lazy_annotator.csv", "model=tfidf", "--out", out]
            case "compare":
                return [words, "--out", out]
            case "predict" | "explain":
                return [words, NEW, "--out", out / ("new.csv" if name == "predict" else "new.html")]
            case "submit":
                return [trained("model=tfidf").folder, SAMPLES / "pcl/task4_test.tsv", "--out", out]
            case "ensemble":
                return [words, trained("task=hard_label").folder, "--out", out]
            case "export":
                return [trained("task=hard_label").folder, "--float32", "--out", out]
        return [*TFIDF, "rerun=true", f"out={out}"]

    return lambda name, code=0: cli(name, *arguments(name), code=code)


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("review", "labels.csv"),
        ("compare", "results.csv"),
        ("predict", "new.csv"),
        ("explain", "new.html"),
        ("submit", "task1.txt"),
        ("ensemble", "model/README.md"),
        ("export", "tokenizer.json"),
        ("train", "*/model/README.md"),
    ],
)
def test_a_users_bytes_survive_every_command(command, tmp_path, name, output):
    out = tmp_path / "out"
    command(name)
    [path], ours = out.glob(output), contents(out)
    assert all(stat.S_IMODE((out / file).stat().st_mode) & 0o044 for file in ours)

    # Ours, unchanged, behind a link and with a mode of the user's: replaced with no fuss.
    elsewhere = path.rename(tmp_path / "linked")
    path.symlink_to(elsewhere)
    elsewhere.chmod(0o640)
    killed = path.parent / f".{path.name}.99999.partial"
    (elsewhere.parent / ".linked.99999.partial").touch()
    assert "kept as" not in command(name).err
    assert path.is_symlink() and stat.S_IMODE(elsewhere.stat().st_mode) == 0o640
    assert contents(out).keys() == ours.keys() and not list(tmp_path.glob(".*.partial"))

    # Edited, or never ours, with other files beside it.
    path.unlink()
    for file in (file for file in ours if file.name != "checksums.json"):
        (out / file).write_bytes(f"the user's {file}".encode())
    for file in ("folder notes.txt", "fold1.json"):
        (next(out.glob("*/")) if name == "train" else out).joinpath(file).write_text(file)
    if name in ("ensemble", "export"):  # their folder is known by this file
        (out / "model.json" if name == "export" else out / "run.json").write_bytes(
            ours[Path("model.json" if name == "export" else "run.json")]
        )
    theirs = {data for file, data in contents(out).items() if data != ours.get(file)}
    with room_for(20):
        assert "Cannot write" in command(name, code=1).err
    assert theirs <= set(contents(out).values())
    killed.touch()
    assert f"kept as {path.stem}.kept" in command(name).err
    assert theirs <= set(contents(out).values()) and not list(out.rglob("*.partial"))


def test_a_full_disk_leaves_the_last_whole_review(command, tmp_path):
    command("review")
    before = contents(tmp_path / "out")
    with room_for(len(before[Path("review.html")]) // 2), pytest.raises(dissensus.DissensusError):
        dissensus.review(CASES / "lazy_annotator.csv", model="tfidf", out=tmp_path / "out", panel=9)
    assert contents(tmp_path / "out") == before


def test_a_stopped_rerun_leaves_the_run_whole_and_goes_on_later(train, monkeypatch, capsys):
    run = train(*TFIDF)
    before = contents(run.folder)

    def stop(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Experiment, "_gather", stop)
        train(*TFIDF, "rerun=true")
    assert before.items() <= contents(run.folder).items()
    assert not dissensus.compare(run.folder.parent).skipped
    train(*TFIDF)
    assert "Resuming" in capsys.readouterr().out and contents(run.folder).keys() == before.keys()


def test_an_input_is_refused_as_an_output(cli, train, tmp_path):
    votes = Path(shutil.copy(VOTES, tmp_path / "results.csv"))
    people = tmp_path / "annotators.csv"
    people.write_text("annotator,age\nann,30\n")
    run, before = train(*TFIDF, f"data.path={votes}").folder, contents(tmp_path)
    for arguments in (
        ("predict", run, NEW, "--out", votes),
        ("compare", run, "--out", tmp_path),
        ("review", VOTES, f"data.annotators={people}", "--out", tmp_path),
    ):
        assert "its own input" in cli(*arguments, code=1).err
    assert contents(tmp_path) == before


def write(folder, text, names=("a.csv", "model/model.json", "run.json", "z.csv")):
    with Output(folder).writing(outdates=lambda name: True) as output:
        for name in names:
            output.file(name).write_text(text)


def test_a_hard_linked_backup_keeps_the_old_result(tmp_path):
    write(tmp_path / "out", "old")
    shutil.copytree(tmp_path / "out", tmp_path / "backup", copy_function=os.link)
    write(tmp_path / "out", "new")
    assert set(contents(tmp_path / "backup").values()) == {b"old"}
    assert set(contents(tmp_path / "out").values()) == {b"new"}


def test_a_kill_at_any_step_leaves_no_mix_and_a_manifest_only_beside_a_whole_result(
    tmp_path, monkeypatch
):
    """A copy of the folder before each rename or deletion is what a kill would leave."""
    out, numbers, states = tmp_path / "out", itertools.count(), []
    write(out, "old", ("a.csv", "model/model.json", "outdated.csv", "run.json"))

    def copying(step):
        def copy_and_step(*arguments, **options):
            states.append(shutil.copytree(out, tmp_path / str(next(numbers))))
            return step(*arguments, **options)

        return copy_and_step

    with monkeypatch.context() as patch:
        for step in ("replace", "unlink"):
            patch.setattr(Path, step, copying(getattr(Path, step)))
        write(out, "new")
    sizes = set()
    for state in states:
        visible = [data for path, data in contents(state).items() if path.suffix != ".partial"]
        is_whole = (state / "run.json").exists()
        assert len(set(visible)) <= 1 and is_whole == (len(visible) == 4)
        sizes.add(len(visible))
        write(model_output(state, is_whole, []).folder, "again")
        assert list(contents(state).values()) == [b"again"] * 4
    assert sizes == {0, 1, 2, 3, 4}


def test_a_second_command_waits_for_the_folder(tmp_path):
    second = threading.Thread(target=write, args=(tmp_path, "second", ["a.csv"]))
    with Output(tmp_path).writing() as output:
        output.file("a.csv").write_text("first")
        second.start()
        second.join(0.2)
        assert second.is_alive()
    second.join()
    assert contents(tmp_path) == {Path("a.csv"): b"second"}


@pytest.mark.parametrize("obstacle", [os.mkfifo, lambda path: path.symlink_to(path.name)])
@pytest.mark.parametrize(
    ("name", "path"),
    [
        *((name, "out") for name in ("review", "compare", "submit", "ensemble", "export", "train")),
        ("review", "out/labels.csv"),
        ("predict", "out/new.csv"),
        ("explain", "out/new.html"),
    ],
)
def test_a_pipe_or_a_loop_of_links_gets_one_line(command, tmp_path, obstacle, name, path):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    obstacle(tmp_path / path)
    [line] = command(name, code=1).err.splitlines()
    assert str(tmp_path / "out") in line


def test_a_chart_that_a_new_comparison_lacks_is_removed(trained, tmp_path):
    dissensus.compare([trained("model=tfidf"), trained()], out=tmp_path)
    (tmp_path / "differences.csv").write_text("edited")
    dissensus.compare(trained(*TFIDF), out=tmp_path)
    assert [path.name for path in tmp_path.glob("differences.*")] == ["differences.csv"]


def test_a_users_own_list_of_checksums_makes_nothing_ours(command, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "new.csv").write_text("mine")
    write_checksums(tmp_path / "out", [tmp_path / "out" / "new.csv"])
    command("predict")
    assert (tmp_path / "out" / "new.kept.csv").read_text() == "mine"


def test_an_outdated_file_of_ours_stays_while_it_is_an_input(tmp_path):
    with Output(tmp_path).writing() as output:
        for name in ("read.txt", "unread.txt"):
            output.file(name).write_text("ours")
    with Output(tmp_path, [tmp_path / "read.txt"]).writing(outdates=lambda name: True):
        pass
    assert list(map(str, contents(tmp_path))) == ["read.txt"]
