"""Prodigy's JSONL export: a line for each judgement."""

from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations
from dissensus.data.readers.collector import Collector
from dissensus.data.readers.columns import find, missing, one_question
from dissensus.data.tables import Row, Table, as_text

NO_OPTION = "(none)"  # accepted with nothing ticked, which is a vote too


def fits(table: Table) -> bool:
    return {"_input_hash", "answer"} <= set(table.columns)


def read(table: Table, data: DataSettings) -> Annotations:
    """The label is the options in `accept`, or else the answer itself: accept or reject."""
    text = find("text", data.columns.text, table.columns, table.source)
    if text is None:
        raise missing("text", table.columns, table.source)
    id_ = find("id", data.columns.id or "_input_hash", table.columns, table.source)
    who, label = (
        given and find(role, given, table.columns, table.source)
        for role, given in (("annotator", data.columns.annotator), ("label", data.columns.label))
    )
    metas = dict.fromkeys(name for _, row in table.rows() for name in _meta(row))
    split = find("split", data.columns.split, [*metas, *table.columns], table.source) or ""
    asked = {as_text(row["label"]) for _, row in table.rows() if row.get("label")}
    question = one_question(sorted(asked), data.question, table.source)
    collector = Collector(table)
    for number, row in table.rows():
        answer, has_options = row.get("answer"), "options" in row or bool(row.get("accept"))
        if row.get("label") and as_text(row["label"]) != question:
            collector.leave_out(number, "another question")
        elif answer == "ignore" or (has_options and answer == "reject"):
            collector.leave_out(number, f"the answer is {answer}")
        else:
            meta = _meta(row)
            part = meta.pop(split, row.get(split))
            item = collector.item(number, row.get(str(id_)), row.get(text), part, meta)
            annotator = row.get(who or "_annotator_id") or row.get("_session_id")
            vote = (row.get("accept") or NO_OPTION) if has_options else answer
            collector.vote(number, item, annotator, row.get(label) if label else vote)
    return collector.votes()


def _meta(row: Row) -> Row:
    return dict(row["meta"]) if isinstance(row.get("meta"), dict) else {}
