"""Toxic Spans (Pavlopoulos, Sorensen, Laugier and Androutsopoulos, SemEval-2021 Task 5). CC0."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations, Item, LeftOut
from dissensus.data.corpora import IS_SAMPLE, SAMPLES, folder_of
from dissensus.data.corpora.download import fetch
from dissensus.data.corpus import Corpus
from dissensus.data.placement import ByContent, copy_key
from dissensus.data.spans import LabelledSpan, in_composed, runs, span_labels
from dissensus.errors import DissensusError
from dissensus.progress import counted
from dissensus.readers.spans.cells import GivenSpan, offset
from dissensus.readers.spans.placement import NO_VOTE, placed
from dissensus.readers.tables import Row, Table, open_table, structured, trimmed
from dissensus.readers.votes.vote_file import VOTED_AGAIN

ADDRESS = (
    "https://raw.githubusercontent.com/ipavlopoulos/toxic_spans/"
    "beaf170538df8275c3447b2e26070f2f82e55272"
)
SUMS = {
    "comments.csv": "76cd6ebd10a890d269c0a7e5e451f3da12375219906f314fd9cfb1e18b1a905f",
    "annotations.csv": "f67725aa9de73cd4ef9050222f6ae985ef0e33e8da89cb8137ffeb9a1d0fc32b",
    "spans.csv": "389c6964db5d96d79ecfe038aa4ffe04abafd64b6d6427fbad4ec7fb2c7672aa",
    "tsd_train.csv": "b538ea2d64ed7c306ff8f010a25a5286bef6ce61d469042482ba64efc1ddd6cd",
    "tsd_trial.csv": "6bb8e9a16470c0269ac8727fd8bb77df68d8fb27955d9f5ff29ad724505622e8",
    "tsd_test.csv": "74f4dd086667fdad6198539ff9201d1f25f3a94c5169da1e7643a949974bf6b8",
}
COLUMNS = {
    "comments.csv": ("comment_id", "comment_text"),
    "annotations.csv": ("annotation", "comment_id", "worker", "country", "not toxic"),
    "spans.csv": ("annotation", "type", "start", "end"),
}
LISTS = {"tsd_train.csv": "train", "tsd_trial.csv": "validation", "tsd_test.csv": "evaluation"}
TYPES = ("Other Toxicity", "Insult", "Identity based Attack", "Profane/Obscene", "Threat")
TOXIC, NOT_TOXIC = "toxic", "not toxic"
GOLD = "toxic_spans"  # the column of the shared task's spans, which have no types
SAMPLE = SAMPLES / "toxic_spans"
SAMPLE_NOTE = f"{IS_SAMPLE} To download the real corpus, leave out data.path."


def read(data: DataSettings) -> Corpus:
    annotations = read_annotations(data)
    is_sample = Path(str(data.path)).resolve() == SAMPLE.resolve()
    if is_sample:
        annotations = replace(annotations, notes=[*annotations.notes, SAMPLE_NOTE])
    return Corpus.of(data.name, annotations, sample=is_sample)


def read_annotations(data: DataSettings) -> Annotations:
    folder = folder_of(data)
    comments, votes, spans = (_table(folder, name) for name in COLUMNS)
    texts = {trimmed(row["comment_id"]): row["comment_text"] for _, row in comments.rows()}
    left_out: list[LeftOut] = []
    cast = _last_votes(votes, texts, left_out)
    marked, untyped = _marked(spans, cast, texts, left_out)
    countries: dict[str, Counter[str]] = defaultdict(Counter)
    for row in cast.values():
        countries[trimmed(row["comment_id"])][row["country"]] += 1
    position = {id_: number for number, id_ in enumerate(countries)}
    extras = {id_: {"country": own.most_common(1)[0][0]} for id_, own in countries.items()}
    annotations = Annotations.of(
        [Item(id_, id_, (texts[id_],), extras=extras[id_]) for id_ in countries],
        [(position[trimmed(r["comment_id"])], r["worker"], _vote(r)) for r in cast.values()],
        traits={row["worker"]: {"country": row["country"]} for row in cast.values()},
        left_out=left_out,
        spans=np.fromiter((marked.get(name, ()) for name in cast), dtype=object),
        notes=[f"{untyped:,} spans have no type, and count as {TYPES[0]}."] * bool(untyped),
        integers=["id", "annotator"],
    )
    return _with_lists(annotations, folder)


def _table(folder: Path | None, name: str) -> Table:
    if folder is None:
        place = f"{'SemEval2021/' * (name in LISTS)}data/{name}"
        path = fetch(f"{ADDRESS}/{place}", SUMS[name], f"toxic_spans_{name}")
    elif not (path := folder / name).is_file():
        raise DissensusError(
            f"{folder} has no {name}. Give data.path the folder with {', '.join(COLUMNS)} and "
            "all or none of the tsd_*.csv, or leave it out to download them."
        )
    wanted = COLUMNS.get(name, ("spans", "text"))
    table = open_table(path, lambda cells: wanted[0] in cells)
    if lacking := [column for column in wanted if column not in table.columns]:
        raise DissensusError(f'{path} has no column "{lacking[0]}". Copy the file again.')
    return table


def _vote(row: Row) -> str:
    return NOT_TOXIC if trimmed(row[NOT_TOXIC]).lower() == "true" else TOXIC


def _last_votes(table: Table, texts: dict[str, str], left_out: list[LeftOut]) -> dict[str, Row]:
    """Return each worker's last vote on each comment, keyed by the id that spans.csv uses."""
    last: dict[tuple[str, str], tuple[int, Row]] = {}
    for number, row in table.rows():
        if (id_ := trimmed(row["comment_id"])) not in texts:
            raise table.error(number, f'comments.csv has no comment "{id_}". Copy both again.')
        if earlier := last.get((id_, row["worker"])):
            left_out.append(LeftOut(table.place(earlier[0]), VOTED_AGAIN))
        last[id_, row["worker"]] = number, row
    return {trimmed(row["annotation"]): row for _, row in last.values()}


def _marked(
    table: Table, cast: dict[str, Row], texts: dict[str, str], left_out: list[LeftOut]
) -> tuple[dict[str, tuple[LabelledSpan, ...] | None], int]:
    """Return each vote's spans, and the number with no type. A few types are truncated."""
    given, untyped = defaultdict(list), 0
    for number, row in table.rows():
        start, end, kind = offset(row["start"]), offset(row["end"]), trimmed(row["type"])
        if start is None or end is None:
            raise table.error(number, "the start or the end is not an integer. Correct that line.")
        label = next((name for name in TYPES if name.startswith(kind)), kind)
        untyped += not kind
        given[trimmed(row["annotation"])].append(GivenSpan(start, end, label, table.place(number)))
    marked = {}
    for vote, spans in given.items():
        if vote in cast:
            text = (texts[trimmed(cast[vote]["comment_id"])],)
            marked[vote] = placed(spans, text, ["text"], left_out)
        else:
            left_out += [LeftOut(span.place, NO_VOTE) for span in spans]
    return marked, untyped


def _with_lists(annotations: Annotations, folder: Path | None) -> Annotations:
    """Add the shared task's splits and gold spans or, without its lists, spans from the votes.

    The lists hold mostly toxic comments. The others have no gold spans, and are assigned to the
    splits in the same proportions, so that a classifier is evaluated on both classes.
    """
    items = annotations.items
    if folder and not any((folder / name).exists() for name in LISTS):
        gold = [[(s["start"], s["end"]) for s in own] for own in span_labels(annotations)[0]]
        note = "The shared task's lists are absent, so the gold spans and the splits are our own."
        items = [_with_gold(item, own) for item, own in zip(items, gold, strict=True)]
        return replace(annotations, items=items, notes=[*annotations.notes, note])
    listed = [entry for name in LISTS for entry in _listed(_table(folder, name), LISTS[name])]
    # The last list with a text decides its split, so no copy of a held-out text is in train.
    split_of = {copy_key((text,)): split for text, split, _ in listed}
    splits = np.array([split_of.get(copy_key(item.text), "") for item in items], dtype=object)
    placement, sizes = ByContent(items), Counter(split for _, split, _ in listed)
    for part in ("evaluation", "validation"):
        splits[placement.share_of(splits == "", sizes[part] / sizes.total(), part)] = part
        del sizes[part]
    waiting = defaultdict(list)
    for text, split, spans in listed:
        waiting[text, split].append(spans)
    assigned = []
    for item, split in zip(items, splits, strict=True):
        own, item = waiting[item.text[0], split], item._replace(split=split or "train")
        assigned.append(_with_gold(item, own.pop(0)) if own else item)
    notes = [
        f"Left out {counted(count, 'texts')} of {name}: in a later list too, or in no comment."
        for name, part in LISTS.items()
        if (count := sum(len(own) for (_, split), own in waiting.items() if split == part))
    ]
    return replace(annotations, items=assigned, notes=annotations.notes + notes)


def _listed(table: Table, split: str) -> Iterator[tuple[str, str, list[tuple[int, int]]]]:
    """Yield each text with its split and spans. The file lists every marked character."""
    for number, row in table.rows():
        text, offsets = row["text"], structured(row["spans"])
        if not (isinstance(offsets, list) and set(offsets) <= set(range(len(text)))):
            raise table.error(number, "these offsets do not fit the text. Copy the file again.")
        is_marked = np.zeros(len(text), dtype=bool)
        is_marked[offsets] = True
        [spans] = in_composed([[LabelledSpan(*run) for run in runs(is_marked)]], (text,))
        yield text, split, [(start, end) for start, end, _ in spans]


def _with_gold(item: Item, spans: list[tuple[int, int]]) -> Item:
    gold = [LabelledSpan(start, end, TOXIC)._asdict() for start, end in spans]
    return item._replace(extras={**item.extras, GOLD: gold})
