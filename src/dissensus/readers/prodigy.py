"""Prodigy's JSONL export: a line for each judgement."""

from dissensus.readers.collector import Collector
from dissensus.readers.columns import find, missing, one_question
from dissensus.readers.tables import Table, as_text
from dissensus.settings import DataSettings
from dissensus.votes import Votes


def fits(table: Table) -> bool:
    return {"_input_hash", "answer"} <= set(table.columns)


def read(table: Table, data: DataSettings) -> Votes:
    """The label is the options in `accept`, or else the answer itself: accept or reject."""
    text = find("text", data.columns.text, table.columns, table.path)
    if text is None:
        raise missing("text", table.columns, table.path)
    id_ = find("id", data.columns.id or "_input_hash", table.columns, table.path)
    asked = {as_text(row["label"]) for _, row in table.rows() if row.get("label")}
    question = one_question(sorted(asked), data.question, table.path)
    collector = Collector(table)
    for number, row in table.rows():
        answer, has_options = row.get("answer"), "options" in row or bool(row.get("accept"))
        if row.get("label") and as_text(row["label"]) != question:
            collector.leave_out(number, "another question")
        elif answer == "ignore" or (has_options and answer == "reject"):
            collector.leave_out(number, f"the answer is {answer}")
        else:
            meta = dict(row["meta"]) if isinstance(row.get("meta"), dict) else {}
            split = meta.pop(data.columns.split or "split", "")
            item = collector.item(number, row.get(str(id_)), row.get(text), split, meta)
            annotator = row.get("_annotator_id") or row.get("_session_id")
            collector.vote(number, item, annotator, row.get("accept") if has_options else answer)
    return collector.votes()
