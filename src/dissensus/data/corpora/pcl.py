"""Don't Patronize Me! (Pérez-Almendros, Espinosa-Anke and Schockaert, 2020)."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.annotations import NO_ANNOTATOR, Annotations, Item, Scale
from dissensus.data.corpora import IS_SAMPLE, SAMPLES, folder_of
from dissensus.data.corpus import ITEMS, Corpus, Subset, dataset_of_rows
from dissensus.data.inputs import composed, joined
from dissensus.data.spans import MARKED, SPAN_VIEW, LabelledSpan
from dissensus.errors import DissensusError
from dissensus.readers.tables.delimited import unquoted
from dissensus.readers.tables.text import open_text
from dissensus.readers.votes.labels import label_key

CATEGORIES = [
    "Unbalanced_power_relations",
    "Shallow_solution",
    "Presupposition",
    "Authority_voice",
    "Metaphors",
    "Compassion",
    "The_poorer_the_merrier",
]
LEVELS = ["0", "1", "2", "3", "4"]
# Each level is the sum of two judgements of 0, 1 or 2.
JUDGEMENTS = [(0, 0), (0, 1), (1, 1), (1, 2), (2, 2)]

PARAGRAPHS, SPANS = "dontpatronizeme_pcl.tsv", "dontpatronizeme_categories.tsv"
LISTS = {"train": "train_semeval_parids-labels.csv", "evaluation": "dev_semeval_parids-labels.csv"}
TEST_COLUMNS = ("par_id", "art_id", "keyword", "country", "text")
SPAN_COLUMNS = (
    *("par_id", "art_id", "text", "keyword", "country"),
    *("start", "finish", "span_text", "category", "n_annotators"),
)
PREAMBLE_LINES = 12  # the corpus has 4, and a title may stand above them
HOW_TO_GET_IT = "request it at https://github.com/Perez-AlmendrosC/dontpatronizeme"


def read(data: DataSettings) -> Corpus:
    folder = folder_of(data) or SAMPLES / "pcl"
    if not (folder / PARAGRAPHS).is_file():
        problem = f"has no {PARAGRAPHS}" if folder.is_dir() else "is not a folder"
        raise DissensusError(
            f"{folder} {problem}. Give data.path the folder that holds the PCL corpus "
            f"({HOW_TO_GET_IT}). For a file of votes, use task=disagreement data=votes."
        )
    paragraphs = _paragraphs(folder / PARAGRAPHS)
    notes, spans = _assign_splits(folder, paragraphs), []
    if (folder / SPANS).is_file():
        spans = _spans(folder / SPANS, paragraphs)
    else:
        notes.append(f"{SPANS} is missing, so there are no spans or categories.")
    if data.path is None:
        notes.append(f"{IS_SAMPLE} For the real corpus, {HOW_TO_GET_IT} and add data.path=FOLDER.")
    rows = [row for row in paragraphs.values() if row["split"]]
    spans = [span for span in spans if paragraphs[span["paragraph_id"]]["split"]]
    views = {ITEMS: dataset_of_rows(rows, without=("split", "stratum"))}
    views |= {SPAN_VIEW: dataset_of_rows(spans)} if spans else {}
    return Corpus(
        name="pcl",
        whole=Subset(views, _annotations(rows)),
        strata=[row["stratum"] for row in rows],
        levels={
            "": {"uncertainty": "uncertainty"},
            "categories": {"agreement": "category_agreement"},
        },
        classes={
            "categories": CATEGORIES,
            "category": CATEGORIES,
            MARKED: CATEGORIES,
            "uncertainty": LEVELS,
            "agreement": ["1", "2"],
        },
        counts={
            "paragraphs": len(rows),
            "with_pcl": sum(row["pcl"] for row in rows),
            "disagreements": sum(row["annotators_differ"] for row in rows),
            "spans": len(spans),
        },
        notes=notes,
        sample=data.path is None,
    )


def _annotations(rows: list[dict[str, Any]]) -> Annotations:
    """Return each paragraph's two judgements. The corpus does not say who made them."""
    items = [Item(row["id"], row["key"], tuple(row["text"]), row["split"]) for row in rows]
    judgements = enumerate(JUDGEMENTS[row["uncertainty"]] for row in rows)
    votes = [(item, NO_ANNOTATOR, str(vote)) for item, pair in judgements for vote in pair]
    return Annotations.of(items, votes, Scale(["0", "1", "2"]))


def read_test_texts(path: Path) -> list[str]:
    """Return the texts of the shared task's unlabelled file, in order."""
    return [row["text"] for _, row in _rows(path, TEST_COLUMNS)]


def _paragraphs(path: Path) -> dict[str, dict[str, Any]]:
    paragraphs: dict[str, dict[str, Any]] = {}
    for place, row in _rows(path, (*TEST_COLUMNS, "label")):
        level, id_ = int(_one_of(LEVELS, row, "label", place)), row["par_id"]
        if id_ in paragraphs:
            raise DissensusError(f"{place}: paragraph {id_} appears twice. Remove one of them.")
        paragraphs[id_] = {
            "id": id_,
            "key": id_,
            "text": [row["text"]],
            "split": "train",
            "stratum": str(level),
            "keyword": row["keyword"].strip().lower(),
            "country": row["country"].strip().lower(),
            "uncertainty": level,
            "pcl": int(level >= 2),
            "annotators_differ": level % 2,
        }
    return paragraphs


def _spans(path: Path, paragraphs: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """Read the spans, and add the labels that follow from them to the paragraphs."""
    spans, by_paragraph = [], defaultdict(list)
    for number, (place, row) in enumerate(_rows(path, SPAN_COLUMNS), start=1):
        _check_known(row["par_id"], paragraphs, place)
        span = {
            "id": f"{row['par_id']}:{number}",
            "paragraph_id": row["par_id"],
            "text": [row["span_text"]],
            "category": _one_of(CATEGORIES, row, "category", place),
            "agreement": int(_one_of(["1", "2"], row, "n_annotators", place)),
        }
        spans.append(span)
        by_paragraph[row["par_id"]].append(span)
    for id_, paragraph in paragraphs.items():
        _add_span_labels(paragraph, by_paragraph[id_])
    return spans


def _add_span_labels(row: dict[str, Any], spans: list[dict[str, Any]]) -> None:
    """Add a paragraph's categories, the most annotators who marked each, and its gold spans.

    Every span is gold, since one of two annotators is half of them. The file's offsets are
    unreliable, so a span is the first occurrence of its text. If one is missing, there is no label.
    """
    levels, marked = dict.fromkeys(CATEGORIES, 0), []
    for span in spans:
        levels[span["category"]] = max(levels[span["category"]], span["agreement"])
        words = joined(composed(span["text"])).strip()
        start = joined(composed(row["text"])).find(words)
        marked.append(LabelledSpan(start, start + len(words), span["category"])._asdict())
    row["categories"] = [name for name, level in levels.items() if level]
    row["category_agreement"] = list(levels.values())
    row[MARKED] = marked if all(span["start"] >= 0 for span in marked) else None
    # The last category is the rarest. Sorting by it first spreads it over the splits.
    bits = "".join(str(int(level > 0)) for level in reversed(levels.values()))
    row["stratum"] = f"{row['pcl']}{bits}{row['uncertainty']}"


def _assign_splits(folder: Path, paragraphs: dict[str, dict[str, Any]]) -> list[str]:
    """Follow the official split lists if they are present, and return notes for the user."""
    present = [name for name in LISTS.values() if (folder / name).is_file()]
    if not present:
        return ["The official split lists are absent, so the splits are stratified shares."]
    if len(present) == 1:
        [absent] = set(LISTS.values()) - set(present)
        raise DissensusError(f"{folder} has {present[0]} but no {absent}. Add it, or remove both.")
    listed: dict[str, str] = {}
    for part, name in LISTS.items():
        ids = list(_listed_ids(folder / name))
        if not ids:
            raise DissensusError(f"{folder / name} lists no paragraph. Copy the file again.")
        for place, id_ in ids:
            _check_known(id_, paragraphs, place)
            if listed.setdefault(id_, part) != part:
                raise DissensusError(f"{place}: paragraph {id_} is in both lists. Keep it in one.")
    for id_, row in paragraphs.items():
        row["split"] = listed.get(id_, "")
    if unlisted := len(paragraphs) - len(listed):
        return [f"{unlisted:,} paragraphs are in neither split list, and are left out."]
    return []


def _listed_ids(path: Path) -> Iterator[tuple[str, str]]:
    with open_text(path) as file:
        for number, line in enumerate(file, start=1):
            id_ = re.split(r"[,;\t]", line)[0].strip().strip('"')
            if id_ and id_.lower() != "par_id":
                yield f"{path}, line {number}", id_


def _rows(path: Path, columns: tuple[str, ...]) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each row with its place. A row is one line, so a stray quote swallows no other."""
    started = False
    with open_text(path) as file:
        for number, line in enumerate(file, start=1):
            cells = [unquoted(cell) for cell in line.rstrip("\r\n").split("\t")]
            preamble = not started and number <= PREAMBLE_LINES and not any(cells[2:])
            place, is_header = f"{path}, line {number}", cells[0].lower() == "par_id"
            if is_header or not line.strip() or (preamble and not line[0].isdigit()):
                continue
            if len(cells) < len(columns) or any(map(str.strip, cells[len(columns) :])):
                raise DissensusError(
                    f"{place}: expected {len(columns)} tab-separated columns "
                    f"({', '.join(columns)}), found {len(cells)}. Correct that line."
                )
            started = True
            cells[0] = cells[0].strip()
            if not cells[0]:
                raise DissensusError(f"{place}: the par_id is empty. Correct that line.")
            yield place, dict(zip(columns, cells, strict=False))
    if not started:
        raise DissensusError(f"{path} has no rows. Copy the file again.")


def _one_of(valid: list[str], row: dict[str, str], name: str, place: str) -> str:
    for value in valid:
        if label_key(row[name]) == value.lower():
            return value
    raise DissensusError(f'{place}: the {name} is "{row[name]}". Use one of: {", ".join(valid)}.')


def _check_known(id_: str, paragraphs: Collection[str], place: str) -> None:
    if id_ not in paragraphs:
        raise DissensusError(
            f'{place}: paragraph "{id_}" is not in {PARAGRAPHS}. Use files of the same release.'
        )
