"""Label Studio's JSON export. Drafts and predictions are not votes."""

from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations
from dissensus.data.readers.collector import Collector
from dissensus.data.readers.columns import find, missing, one_question
from dissensus.data.tables import Row, Table
from dissensus.errors import DissensusError

ANSWERS = ("choices", "rating", "taxonomy")


def fits(table: Table) -> bool:
    return {"data", "annotations"} <= set(table.columns)


def read(table: Table, data: DataSettings) -> Annotations:
    tasks = [(number, *_parts(task, table.place(number))) for number, task in table.rows()]
    fields = list(dict.fromkeys(name for _, _, cells, _ in tasks for name in cells))
    text = find("text", data.columns.text, fields, table.source)
    if text is None and len(fields) != 1:
        raise missing("text", fields, table.source)
    text = text or fields[0]
    id_ = data.columns.id and find("id", data.columns.id, fields, table.source)
    split = find("split", data.columns.split, fields, table.source)
    asked = {
        name for *_, annotations in tasks for _, answers in annotations for name in answers or ()
    }
    question = one_question(sorted(asked), data.question, table.source)
    if question is None:
        raise DissensusError(
            f"{table.source} holds no votes of a kind that can be read: {', '.join(ANSWERS)}. "
            "Export tasks that have been annotated with one of those."
        )
    collector = Collector(table)
    for number, own_id, cells, annotations in tasks:
        extras = {name: cell for name, cell in cells.items() if name not in (text, id_, split)}
        own_id = cells.get(id_) if id_ else number if own_id is None else own_id
        item = collector.item(number, own_id, cells.get(text), cells.get(split or ""), extras)
        if not annotations:
            collector.leave_out(number, "no annotation")
        for annotator, answers in annotations:
            if answers is None:
                collector.leave_out(number, "skipped by the annotator")
            else:
                collector.vote(number, item, annotator, answers.get(question))
    return collector.votes()


def _parts(task: Row, place: str) -> tuple[Any, Row, list[tuple[Any, dict[Any, Any] | None]]]:
    """A task's id, its data, and each annotator's answers by question (None if cancelled)."""
    try:
        annotations = [
            (
                _annotator(one.get("completed_by")),
                None if one.get("was_cancelled") else _answers(one),
            )
            for one in task.get("annotations") or ()
        ]
        return task.get("id"), dict(task["data"]), annotations
    except (AttributeError, KeyError, TypeError, ValueError):
        raise DissensusError(
            f"{place}: this is not shaped like a Label Studio task. Export again, as JSON."
        ) from None


def _answers(annotation: Row) -> dict[str, Any]:
    return {
        result.get("from_name", kind): result["value"][kind]
        for result in annotation.get("result") or ()
        for kind in ANSWERS
        if kind in result.get("value", {})
    }


def _annotator(completed_by: Any) -> Any:
    if isinstance(completed_by, dict):
        return completed_by.get("id", completed_by.get("email"))
    return completed_by
