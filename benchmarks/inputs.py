"""Large inputs, made from small ones."""

import csv
import random
from pathlib import Path

from dissensus.data.readers import SAMPLES

PREAMBLE = 4  # lines before the first row of a PCL file
# Each file's columns of text.
PCL_FILES = {"dontpatronizeme_pcl.tsv": (4,), "dontpatronizeme_categories.tsv": (2, 7)}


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


def first_layer(name: str, folder: Path) -> Path:
    """An encoder cut to one layer: the same growth with the data, at a sixth of the cost."""
    from transformers import AutoModel

    from dissensus.encoder import hub

    hub.pretrained_model(AutoModel, name, num_hidden_layers=1).save_pretrained(folder)
    hub.pretrained_tokenizer(name).save_pretrained(folder)
    return folder
