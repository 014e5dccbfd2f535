"""Small exports in the shapes of real ones, with the counts that are right for each."""

import json

import pytest

import dissensus
from dissensus import DissensusError
from dissensus.cli.parameters import keywords
from dissensus.errors import Question
from dissensus.readers.new_texts import read_new_texts

from support.paths import CASES
from support.shapes import readings

COUNTS = json.loads((CASES / "counts.json").read_text(encoding="utf-8"))


def inspected(name, *keys):
    return dissensus.inspect(CASES / name, **keywords(list(keys)))


def rows_of(texts):
    return [row for chunk in texts.chunks() for row in chunk]


@pytest.mark.parametrize("case", COUNTS, ids=lambda case: case["file"])
def test_each_export_has_its_counts(case):
    summary = inspected(case["file"], *case["keys"])
    counts = [summary[name] for name in ("items", "annotators", "votes", "disagreements")]
    assert counts == case["counts"]


@pytest.mark.parametrize("case", [c for c in COUNTS if c["keys"]], ids=lambda case: case["file"])
def test_without_its_keys_a_file_is_refused_or_the_guess_names_them(case):
    try:
        said = " ".join(inspected(case["file"])["guesses"])
    except Question:
        assert readings(CASES / case["file"])[0] == case["counts"]
        return
    except DissensusError as error:
        said = str(error)
    assert all(key in said for key in case["keys"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("category_columns.xlsx", r"1\. Each row ticks .*choices=\[Anger,Fear,Joy\]'\n"),
        ("label_studio_regions.json", "choices on regions"),
        ("cut_sheet.xlsx", r"^\S*cut_sheet.xlsx is damaged[^\n]*$"),
        ("argilla.json", "several questions: preference, why"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(name, message):
    with pytest.raises(DissensusError, match=message):
        inspected(name)


def test_inspect_gives_each_kind_of_agreement():
    ratings = inspected("ratings.csv", "data.scale=ordinal")
    assert list(ratings["labels"]) == ["1", "2", "3", "4", "5"]
    assert (round(ratings["alpha"], 3), round(ratings["alpha_ordinal"], 3)) == (-0.222, 0.633)
    assert inspected("ratings.csv", "data.scale=ordinal", "data.tolerance=0")["disagreements"] == 6
    assert len(inspected("checkboxes.json")["alpha_by_label"]) == 7
    assert "alpha_ordinal" not in inspected("two_votes.csv")


def test_inspect_takes_several_files_and_states_its_guesses_first(cli):
    files = sorted((CASES / "projects").iterdir())
    lines = cli("inspect", *files, "data.question=tone").out.splitlines()
    assert lines[0].startswith("Guess: Items joined across files by their text")
    assert lines[1] == "3 items, 2 annotators, 6 votes"
    assert any(line.startswith("Krippendorff") and "nominal" in line for line in lines)


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("two_votes.csv", ["1", "2", "3"]),
        ("one_hot.csv", ["1", "2", "3"]),
        ("mturk.csv", [f"H{number}" for number in range(6)]),
        ("projects/annotator1.json", [100, 101, 102]),
        ("projects", [100, 101, 102]),
        ("potato.tsv", ["i1", "i2"]),
        ("toloka.tsv", [1, 2, 3]),
        ("doccano.jsonl", [1, 2, 3, 4]),
        ("label_studio_min.json", [1, 2, 3, 4]),
        ("total_row.xlsx", list(range(1, 9))),
        ("ratings.csv", list(range(1, 7))),
    ],
)
def test_new_texts_from_an_export_are_its_items_with_their_ids_and_no_votes(name, ids):
    texts = read_new_texts(CASES / name, None)
    rows = rows_of(texts)
    assert ([row[texts.id_column] for row in rows], texts.count) == (ids, len(ids))
    assert {name for row in rows for name in row} == {texts.id_column, *texts.columns}


def test_a_text_that_looks_like_a_formula_is_a_text():
    texts = read_new_texts(CASES / "formula_text.xlsx", None)
    assert texts.text(rows_of(texts)[1]) == ("=) you are an idiot",)


def test_new_texts_have_as_many_fields_as_the_model():
    texts = read_new_texts(CASES / "pairs.csv", None, ("premise", "hypothesis"))
    assert texts.text(rows_of(texts)[1]) == ("A man is cooking.", "The man is asleep.")
    with pytest.raises(DissensusError, match=r"reads 2 fields of text \(a, b\), but .* has 1"):
        read_new_texts(CASES / "two_votes.csv", None, ("a", "b"))
    with pytest.raises(DissensusError, match="--text-column names 2"):
        read_new_texts(CASES / "pairs.csv", ["text", "text_pair"])
