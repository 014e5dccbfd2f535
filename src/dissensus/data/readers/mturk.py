"""Mechanical Turk's batch results."""

import re
from collections import Counter

from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations
from dissensus.data.readers.collector import Collector
from dissensus.data.readers.columns import find, missing, named, one_question
from dissensus.data.tables import Table, as_text


def fits(table: Table) -> bool:
    return bool(named("HITId", table.columns) and _prefixed(table, "answer."))


def read(table: Table, data: DataSettings) -> Annotations:
    inputs, answers = _prefixed(table, "input."), _prefixed(table, "answer.")

    def column(role: str, given: str | None) -> str | None:
        """Named with or without `Input.`."""
        if given and (whole := named(given, table.columns)):
            return whole
        return inputs.get(find(role, given, list(inputs), table.source) or "")

    text = column("text", data.columns.text)
    if text is None and len(inputs) != 1:
        raise missing("text", list(inputs), table.source)
    text = text or next(iter(inputs.values()))
    id_ = column("id", data.columns.id or "HITId")
    worker = column("annotator", data.columns.annotator) if data.columns.annotator else None
    worker = worker or named("WorkerId", table.columns)
    split, status = column("split", data.columns.split), named("AssignmentStatus", table.columns)
    given = data.question or data.columns.label
    questions = _questions(table, answers)
    asked = given and re.sub(r"(?i)^answer\.", "", given)
    options = questions[str(one_question(list(questions), asked, table.source))]
    collector = Collector(table)
    for number, row in table.rows():
        if _lower(row.get(status or "")) == "rejected":
            collector.leave_out(number, "the assignment was rejected")
            continue
        extras = {name: row.get(whole) for name, whole in inputs.items() if whole != text}
        item = collector.item(
            number, row.get(id_ or ""), row.get(text), row.get(split or ""), extras
        )
        ticked = [name for name, whole in options.items() if _lower(row.get(whole)) == "true"]
        label = row.get(options[""]) if "" in options else ticked
        collector.vote(number, item, row.get(worker or ""), label)
    return collector.votes()


def _questions(table: Table, answers: dict[str, str]) -> dict[str, dict[str, str]]:
    """Each question's column, under ""; radio buttons have one of true or false for each option."""
    first = next((row for _, row in table.rows()), {})
    stems = Counter(name.rpartition(".")[0] for name in answers)
    questions: dict[str, dict[str, str]] = {}
    for name, whole in answers.items():
        stem, _, option = name.rpartition(".")
        is_button = stem and stems[stem] > 1 and _lower(first.get(whole)) in ("true", "false")
        questions.setdefault(stem if is_button else name, {})[option if is_button else ""] = whole
    return questions


def _lower(cell: object) -> str:
    return as_text(cell).strip().lower()


def _prefixed(table: Table, prefix: str) -> dict[str, str]:
    return {name[len(prefix) :]: name for name in table.columns if name.lower().startswith(prefix)}
