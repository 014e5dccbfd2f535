"""A table of texts with no votes, read beside files that hold the votes."""

from pathlib import Path

from dissensus.config.data import DataSettings
from dissensus.data.readers.columns.items import given_columns, usual_split
from dissensus.data.readers.columns.roles import usual
from dissensus.data.readers.columns.texts import usual_texts
from dissensus.data.readers.plain.choice import PlainTable
from dissensus.data.readers.votes.collector import Collector
from dissensus.data.readers.votes.labels import LabelVocabulary


def collect(
    plain: PlainTable, data: DataSettings, labels: LabelVocabulary, is_needed: bool
) -> Collector | None:
    """None if the table may hold votes after all. It `is_needed` if some votes have no texts."""
    table = plain.table
    columns = given_columns(table.columns, data, table.source)
    columns.text = columns.text or usual_texts(table.columns, table.sample)
    if not columns.id and (id_ := usual("id", table.columns)):
        columns.id = [id_]
    columns.split = columns.split or usual_split(table.columns, table.sample)
    columns.extras = columns.others(table.columns)
    may_hold_votes = usual("annotator", columns.extras) or plain.choice(DataSettings()).survivors
    if not columns.text or (may_hold_votes and not (is_needed and columns.id)):
        return None
    collector = Collector(table, columns, labels)
    collector.notes.append("Only its texts were read. If it has votes, add data.columns.label=NAME")
    for number, row in table.rows():
        collector.item(number, row, f"{Path(str(table.source)).stem}-{number}")
    return collector
