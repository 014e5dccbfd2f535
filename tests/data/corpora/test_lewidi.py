import hashlib
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

import dissensus
from benchmarks.inputs import load_settings
from dissensus import DissensusError
from dissensus.config.data import DataSettings
from dissensus.data.corpora import lewidi, lewidi_sets
from dissensus.data.corpora.download import git_id
from dissensus.data.corpora.lewidi import TURNS
from dissensus.data.splits import PARTS, cross_validation, own_split
from dissensus.experiments.evaluation import baseline_lines
from dissensus.readers.new_texts import read_new_texts
from dissensus.tasks.registry import build_task, resolved

from support.lewidi_files import write_set

ENTRIES = {
    "1": {"text": "one", "annotators": "A,B,C", "annotations": "0,0,1", "hard_label": "0"},
    "2": {"text": "two", "annotators": "A,B", "annotations": "1,1", "hard_label": "1"},
    "3": {"text": "three", "annotators": "A", "annotations": "1", "hard_label": "1"},
}
BODY = json.dumps(ENTRIES).encode()


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("hs_brexit", [(784, 543), (168, 116), (168, 116)]),
        ("armis", [(657, 433), (141, 92), (145, 92)]),
        ("convabuse", [(2398, 2072), (812, 694), (840, 727)]),
        ("md_agreement", [(6592, 2778), (1104, 465), (3057, 1292)]),
    ],
)
def test_the_real_sets_have_their_published_counts(corpora, name, counts):
    split = own_split(lewidi.read(DataSettings(name=name, path=str(corpora / "lewidi"))))
    labels = [getattr(split, part).column("disagreement") for part in PARTS]
    assert [(len(part), part.count(0)) for part in labels] == counts


def pinned_sums():
    return dict(line.split() for line in lewidi_sets.SUMS.read_text().splitlines())


def test_the_pinned_sums_are_those_of_the_real_files(corpora):
    files = sorted(corpora.glob("lewidi*/*/*.json"))
    assert files
    for file in files:
        content = file.read_bytes()
        sums = hashlib.sha256(content).hexdigest(), f"git:{git_id(content)}"
        assert pinned_sums()[file.name] in sums


@pytest.mark.parametrize(
    ("name", "task", "published"),
    [
        ("paraphrase", "perspectives", 0.362),
        ("paraphrase", "soft_label", 3.231),
        ("varierr_nli", "soft_label", 0.595),
    ],
)
def test_the_published_baselines_of_2025_are_the_mode_and_the_mean(corpora, name, task, published):
    metric = "error_rate" if task == "perspectives" else "cross_entropy"
    built, lines = trivial(corpora, name, task, metric)
    assert built.headline(lines) == pytest.approx(published, abs=5e-4)


def test_varierrs_published_baseline_is_that_of_ticking_nothing_and_ours_is_no_weaker(corpora):
    task, lines = trivial(corpora, "varierr_nli", "perspectives")
    nothing = [replace(line, predicted={name: [] for name in line.gold}) for line in lines]
    assert task.headline(lines) < task.headline(nothing) == pytest.approx(0.345, abs=5e-4)


def trivial(corpora, name, task, metric=None):
    corpus = lewidi.read(DataSettings(name=name, path=str(corpora / "lewidi2025")))
    head = resolved(load_settings().heads[task], corpus.whole.annotations.scale.name)
    split = own_split(corpus)
    built = build_task(task, head, corpus, split.train)
    chosen = replace(built, metric=metric or built.metric)
    return built, baseline_lines(chosen, built.constants(built.gold(split.train)), split.evaluation)


@pytest.fixture
def server(monkeypatch, tmp_path, tmp_path_factory):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(200)
            self.send_header("Content-Length", str(len(BODY)))
            self.end_headers()
            self.wfile.write(self.server.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.requests = BODY, 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(lewidi_sets, "ADDRESS", f"http://127.0.0.1:{server.server_port}")
        sums = dict.fromkeys(pinned_sums(), hashlib.sha256(BODY).hexdigest())
        sums["ArMIS_train.json"] = f"git:{git_id(BODY)}"
        registry = tmp_path_factory.mktemp("sums") / "sums.txt"
        registry.write_text("".join(f"{name} {checksum}\n" for name, checksum in sums.items()))
        monkeypatch.setattr(lewidi_sets, "SUMS", registry)
        yield server
        server.shutdown()


def test_a_set_is_downloaded_once(server):
    for _ in range(2):
        view = lewidi.read(DataSettings(name="armis")).whole
    assert server.requests == 3
    assert view.column("disagreement")[:3] == [1, 0, None]
    assert view.column("soft_label")[0] == pytest.approx([2 / 3, 1 / 3])


def test_pooled_folds_keep_restarting_ids_apart(server):
    folds = cross_validation(lewidi.read(DataSettings(name="armis")), 3)
    ids = [id_ for fold in folds for id_ in fold.evaluation.column("id")]
    assert sorted(ids) == sorted(f"{part}/{id_}" for part in lewidi.PARTS for id_ in ENTRIES)


@pytest.mark.parametrize("fault", ["cut off", "wrong sum", "no connection"])
def test_a_failed_download_names_the_way_round_and_leaves_nothing(server, tmp_path, fault):
    server.body = BODY[:20] if fault == "cut off" else BODY.replace(b"one", b"eno")
    if fault == "no connection":
        server.shutdown()
        server.server_close()
    with pytest.raises(
        DissensusError, match=rf"{lewidi_sets.ADDRESS}/LeWiDi_2-2023/ArMIS_dataset.*data\.path"
    ):
        lewidi.read(DataSettings(name="armis"))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_convabuse_votes_become_two_classes_before_they_are_compared(tmp_path):
    turns = json.dumps(dict(zip(TURNS, "abcd", strict=True)))
    entries = {
        str(number): {"text": turns, "annotators": "A,B", "annotations": votes}
        for number, votes in enumerate(["-1,-3", "0,1", "0,-1"])
    }
    for part in lewidi.PARTS:
        (tmp_path / f"ConvAbuse_{part}.json").write_text(json.dumps(entries))
    view = lewidi.read(DataSettings(name="convabuse", path=str(tmp_path))).whole
    assert view.column("disagreement")[:3] == [0, 0, 1]
    assert view.texts()[0] == ("d",)
    joined = lewidi.read(DataSettings(name="convabuse", path=str(tmp_path), all_turns=True))
    assert joined.whole.texts()[0] == ("a b c d",)


def trained_on_dialogues(tmp_path, all_turns):
    """Only the agent's turn tells the labels apart."""
    home = tmp_path / "ConvAbuse_dataset"
    home.mkdir()
    entries = {
        str(number): {
            "text": json.dumps(dict(zip(TURNS, ["hello", "hi", word, "so"], strict=True))),
            "annotation task": lewidi_sets.SETS["convabuse"].task,
            "annotators": "A,B",
            "annotations": votes,
        }
        for number, (word, votes) in enumerate([("welcome", "1,1"), ("never", "-2,-2")] * 10)
    }
    for part in lewidi.PARTS:
        (home / f"ConvAbuse_{part}.json").write_text(json.dumps(entries))
    data = {"name": "convabuse", "path": tmp_path, "all_turns": all_turns}
    run = dissensus.train(data=data, task="hard_label", model="tfidf", out=tmp_path / "runs")
    return run, home / "ConvAbuse_test.json"


def test_a_run_on_joined_turns_is_given_joined_turns(tmp_path, cli):
    run, dialogues = trained_on_dialogues(tmp_path, True)
    cli("predict", run.folder, dialogues, "--out", tmp_path / "new.csv")
    predicted = pd.read_csv(tmp_path / "new.csv").sort_values("id")
    assert predicted["text"].tolist() == ["hello hi welcome so", "hello hi never so"] * 10
    assert predicted["predicted"].tolist() == [0, 1] * 10
    cli("explain", run.folder, dialogues, "--out", tmp_path / "why.html")
    assert "hello" in (tmp_path / "why.html").read_text()


def test_reading_only_the_last_turn_is_said(tmp_path):
    _, dialogues = trained_on_dialogues(tmp_path, False)
    assert "last turn" in read_new_texts(dialogues, None).table.notes[0]
    assert not read_new_texts(dialogues, None, all_turns=True).table.notes


def test_a_dialogue_read_as_fields_trains_predicts_and_is_submitted(tmp_path, cli):
    (run, dialogues), out = trained_on_dialogues(tmp_path, "fields"), tmp_path / "out"
    assert tuple(run.model.fields) == ("user", "agent", "prev_user", "prev_agent")
    cli("predict", run.folder, dialogues, "--out", tmp_path / "new.csv")
    predicted = pd.read_csv(tmp_path / "new.csv").sort_values("id")
    assert predicted["predicted"].tolist() == [0, 1] * 10
    cli("submit", run.folder / "model", dialogues, "--out", out)
    [submitted] = out.glob("*.tsv")
    assert [line[0] for line in submitted.read_text().splitlines()] == ["0", "1"] * 10


def test_a_misspelt_way_to_read_turns_is_told_the_right_one():
    with pytest.raises(DissensusError, match=r"data\.all_turns.*fields"):
        load_settings(["data=convabuse", "data.all_turns=field"])


def test_a_blobs_id_is_the_one_that_git_gives():
    assert git_id(b"hello\n") == "ce013625030ba8dba906f756967f9e9ca394464a"


def test_a_set_of_2025_has_pairs_ticks_and_traits(tmp_path):
    write_set(tmp_path, "varierr_nli")
    corpus = lewidi.read(DataSettings(name="varierr_nli", path=str(tmp_path)))
    annotations = corpus.whole.annotations
    assert annotations.fields == ("context", "statement")
    assert annotations.counts[:3].tolist() == [[3, 1, 0], [0, 3, 1], [0, 0, 3]]
    assert set(annotations.sizes) == {3}
    assert annotations.annotators[0] == ("Ann1", {"Gender": "Male"})
    assert not any(item.extras for item in annotations.items)
    assert [len(getattr(own_split(corpus), part)) for part in PARTS] == [45, 15, 12]


def test_without_a_train_file_dev_is_learnt_from_and_that_is_said(tmp_path):
    write_set(tmp_path, "csc", [("dev", 40), ("test", 12)])
    corpus = lewidi.read(DataSettings(name="csc", path=str(tmp_path)))
    split = own_split(corpus)
    assert (len(split.train) + len(split.validation), len(split.evaluation)) == (40, 12)
    assert "learns from dev" in corpus.whole.annotations.guesses[0]


def test_inspect_reads_a_file_or_a_folder_with_levels_in_their_order(tmp_path):
    home = write_set(tmp_path, "paraphrase")
    summary = dissensus.inspect(home / "Paraphrase_dev.json")
    assert list(summary["labels"]) == [str(level) for level in range(-5, 6)]
    assert (summary["items"], summary["scale"], summary["disagreements"]) == (15, "ordinal", 0)
    assert dissensus.inspect(home, data={"tolerance": 0})["disagreements"] == 48
    write_set(tmp_path, "mp")
    with pytest.raises(DissensusError, match="MP, Paraphrase"):
        dissensus.inspect(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Ann3": "1"', '"Ann3": "7"', 'item 100: the vote "7" is none of 1, 2, 3, 4, 5, 6'),
        ('"Ann3": "1"', '"Ann3": "high"', 'item 100: the vote "high" is none of'),
        ('"response"', '"reply"', "item 100: 'response' is missing"),
    ],
)
def test_a_damaged_item_is_named(tmp_path, old, new, message):
    file = write_set(tmp_path, "csc") / "CSC_dev.json"
    file.write_text(file.read_text().replace(old, new, 1))
    with pytest.raises(DissensusError, match=f"CSC_dev.json, {message}"):
        lewidi.read(DataSettings(name="csc", path=str(tmp_path)))
