"""Reading a run's files as a user's program would, without the product's own classes."""

import json

import pytest

import dissensus


class StoredRun(dissensus.Run):
    def info(self):
        return json.loads((self.folder / "run.json").read_bytes())

    def records(self):
        lines = (self.folder / "predictions.jsonl").read_bytes().splitlines()
        return [json.loads(line) for line in lines]

    @property
    def finished(self):
        return self.info()["status"] == "finished"


def runs_in(folder):
    return [StoredRun(path.parent) for path in sorted(folder.glob("*/run.json"))]


def assert_scores_match(score, expected):
    """Of any kind, however deep its dictionaries go."""
    if isinstance(expected, dict):
        assert list(score) == list(expected)
        for name, part in expected.items():
            assert_scores_match(score[name], part)
    else:
        assert score == pytest.approx(expected, abs=1e-4)
