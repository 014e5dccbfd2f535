"""A table of texts with no votes, read beside files that hold the votes."""

from pathlib import Path

from dissensus.config.data import DataSettings
from dissensus.readers.columns.items import given_columns, usual_split
from dissensus.readers.columns.roles import as_list, usual
from dissensus.readers.columns.texts import usual_texts
from dissensus.readers.plain.choice import PlainTable
from dissensus.readers.votes.collector import Collector
from dissensus.readers.votes.labels import LabelVocabulary


def collect(
    plain: PlainTable, data: DataSettings, labels: LabelVocabulary, textless: list[Collector]
) -> Collector | None:
    """None if the table may hold votes after all. `textless` are the votes that need it."""
    table = plain.table
    columns = given_columns(table.columns, data, table.source)
    columns.text = columns.text or usual_texts(table.columns, table.sample)
    shared = [f.columns.id for f in textless if set(f.columns.id) <= set(table.columns)]
    columns.id = columns.id or next(iter(shared), []) or as_list(usual("id", table.columns))
    columns.split = columns.split or usual_split(table.columns, table.sample)
    columns.extras = columns.others(table.columns)
    may_hold_votes = usual("annotator", columns.extras) or plain.choice(DataSettings()).survivors
    if not columns.text or (may_hold_votes and not (textless and columns.id)):
        return None
    collector = Collector(table, columns, labels)
    collector.notes.append("Only its texts were read. If it has votes, add data.columns.label=NAME")
    for number, row in table.rows():
        collector.item(number, row, f"{Path(str(table.source)).stem}-{number}")
    return collector
