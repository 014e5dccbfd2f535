"""Mechanical Turk's batch results."""

from dissensus.readers.collector import Collector
from dissensus.readers.columns import find, missing, named, one_question
from dissensus.readers.tables import Table, as_text
from dissensus.settings import DataSettings
from dissensus.votes import Votes


def fits(table: Table) -> bool:
    return bool(named("HITId", table.columns) and _prefixed(table, "answer."))


def read(table: Table, data: DataSettings) -> Votes:
    inputs, answers = _prefixed(table, "input."), _prefixed(table, "answer.")

    def column(role: str, given: str | None) -> str | None:
        """Named with or without `Input.`."""
        if given and (whole := named(given, table.columns)):
            return whole
        return inputs.get(find(role, given, list(inputs), table.path) or "")

    text = column("text", data.columns.text)
    if text is None and len(inputs) != 1:
        raise missing("text", list(inputs), table.path)
    text = text or next(iter(inputs.values()))
    id_ = column("id", data.columns.id or "HITId")
    worker = column("annotator", data.columns.annotator) if data.columns.annotator else None
    worker = worker or named("WorkerId", table.columns)
    split, status = column("split", data.columns.split), named("AssignmentStatus", table.columns)
    given = data.question or data.columns.label
    label = named(given, list(answers.values())) if given else None
    label = label or answers[str(one_question(list(answers), given, table.path))]
    collector = Collector(table)
    for number, row in table.rows():
        if as_text(row.get(status or "")).strip().lower() == "rejected":
            collector.leave_out(number, "the assignment was rejected")
            continue
        extras = {name: row.get(whole) for name, whole in inputs.items() if whole != text}
        item = collector.item(
            number, row.get(id_ or ""), row.get(text), row.get(split or ""), extras
        )
        collector.vote(number, item, row.get(worker or ""), row.get(label))
    return collector.votes()


def _prefixed(table: Table, prefix: str) -> dict[str, str]:
    return {name[len(prefix) :]: name for name in table.columns if name.lower().startswith(prefix)}
