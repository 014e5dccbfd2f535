"""A file of plain texts as a view, for heads that need no labels."""

from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations, Item
from dissensus.data.corpus import Corpus
from dissensus.data.inputs import is_blank
from dissensus.readers.unlabelled.new_texts import read_new_texts


def read_texts(data: DataSettings) -> Corpus:
    """Read `data.path` as `predict` would, into a corpus whose items have no votes."""
    columns = data.columns.text or "text"
    fields = (columns,) if isinstance(columns, str) else tuple(columns)
    source = read_new_texts(data.path, data.columns.text, fields)
    texts = [source.text(row) for chunk in source.chunks() for row in chunk]
    items = [Item(str(n), str(n), text) for n, text in enumerate(texts, 1) if not is_blank(text)]
    notes = [*source.table.notes]
    if blank := len(texts) - len(items):
        notes.append(f"Blank texts, skipped: {blank:,}.")
    return Corpus.of(data.name, Annotations.of(items, [], fields=fields, notes=notes))
