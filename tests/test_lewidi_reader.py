import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dissensus import DissensusError
from dissensus.config.data import DataSettings
from dissensus.data.readers import lewidi
from dissensus.data.splits import PARTS, cross_validation, own_split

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
def test_the_real_sets_have_their_published_counts_and_sums(corpora, name, counts):
    split = own_split(lewidi.read(DataSettings(name=name, path=str(corpora / "lewidi"))))
    labels = [getattr(split, part).column("disagreement") for part in PARTS]
    assert [(len(part), part.count(0)) for part in labels] == counts
    for part in lewidi.PARTS:
        stem = f"{lewidi.NAMES[name]}_{part}"
        file = corpora / "lewidi" / f"{lewidi.NAMES[name]}_dataset" / f"{stem}.json"
        assert hashlib.sha256(file.read_bytes()).hexdigest() == lewidi.SHA256[stem]


@pytest.fixture
def server(monkeypatch, tmp_path):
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
        monkeypatch.setattr(lewidi, "ADDRESS", f"http://127.0.0.1:{server.server_port}")
        sums = dict.fromkeys(lewidi.SHA256, hashlib.sha256(BODY).hexdigest())
        monkeypatch.setattr(lewidi, "SHA256", sums)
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
    with pytest.raises(DissensusError, match=rf"{lewidi.ADDRESS}/ArMIS_dataset.*data\.path"):
        lewidi.read(DataSettings(name="armis"))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_convabuse_votes_become_two_classes_before_they_are_compared(tmp_path):
    turns = json.dumps(dict(zip(lewidi.TURNS, "abcd", strict=True)))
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
