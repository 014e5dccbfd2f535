"""The benchmarks' inputs: settings, and large files that are made from small ones."""

import csv
import random
import re
from collections.abc import Sequence
from pathlib import Path

from dissensus.config.arguments import parse_arguments
from dissensus.config.composition import compose_settings
from dissensus.config.schema import Settings
from dissensus.data.corpora import SAMPLES
from dissensus.data.corpora.pcl import LISTS

PREAMBLE = 4  # lines before the first row of a PCL file
# Each file's columns of text.
PCL_FILES = {"dontpatronizeme_pcl.tsv": (4,), "dontpatronizeme_categories.tsv": (2, 7)}


def load_settings(arguments: Sequence[str] = ()) -> Settings:
    """Compose the settings of one run from KEY=VALUE arguments."""
    return compose_settings(parse_arguments(arguments).jobs[0])


def grown_pcl(source: Path, folder: Path, times: int) -> Path:
    """The corpus `times` over. Each copy's texts are marked, so that no cache knows them."""
    folder.mkdir(exist_ok=True)
    for name, text_columns in PCL_FILES.items():
        with (source / name).open(encoding="utf-8", newline="") as file:
            rows = list(csv.reader(file.readlines()[PREAMBLE:], delimiter="\t"))
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter="\t")
            for copy in range(times):
                for row in rows:
                    cells = [f"{c} {copy}" if n in text_columns else c for n, c in enumerate(row)]
                    writer.writerow([f"{row[0]}{copy:02}", *cells[1:]])
    return folder


def share_of_pcl(source: Path, folder: Path, share: float) -> Path:
    """About that share of the paragraphs, with their spans and their places in the split."""
    folder.mkdir(exist_ok=True)
    for name in (*PCL_FILES, *LISTS.values()):
        if (source / name).is_file():
            with (source / name).open("rb") as file:
                kept = [line for line in file if _is_kept(line, share)]
            (folder / name).write_bytes(b"".join(kept))
    return folder


def _is_kept(line: bytes, share: float) -> bool:
    """By its paragraph's id alone, so that the files agree. A heading has none, and stays."""
    id_ = re.match(rb"\d+", line)
    return id_ is None or random.Random(id_[0]).random() < share


def texts(count: int) -> list[str]:
    with (SAMPLES / "votes" / "votes.csv").open(encoding="utf-8", newline="") as file:
        known = sorted({row["text"] for row in csv.DictReader(file)})
    return [f"{known[number % len(known)]} {number}" for number in range(count)]


def new_texts(path: Path, count: int) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts(count))])
    return path


def votes(path: Path, items: int, each: int = 5) -> Path:
    draw = random.Random(0)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text", "annotator", "label"])
        for item, text in enumerate(texts(items)):
            for annotator in draw.sample(range(500), each):
                writer.writerow([item, text, annotator, "yes" if draw.random() < 0.1 else "no"])
    return path
