"""Label Studio's JSON export, and the tasks that it imports. Predictions are not votes."""

from collections.abc import Mapping
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.readers.columns import named, usual
from dissensus.data.readers.export import ABOUT_A_REGION, Answer, Entry, Export
from dissensus.data.readers.flat import seconds
from dissensus.data.readers.scales import Question
from dissensus.data.tables import Row, Table, as_text, structured
from dissensus.errors import DissensusError

TOOL = "Label Studio"
KINDS = ("choices", "rating", "taxonomy")
RARER_KINDS = ("number", "selected")  # read if asked for, or if there is no other
REGION_KEYS = {"start", "end", "x", "y", "points", "ranges", "item_index"}


def fits(table: Table) -> bool:
    if "data" not in table.columns:
        return False
    has_data = all(isinstance(structured(row.get("data")), dict) for row in table.sample[:1])
    is_bare = not (usual("text", table.columns) or usual("label", table.columns))
    return has_data and (is_bare or bool({"annotations", "completions"} & set(table.columns)))


def read(table: Table, data: DataSettings) -> Export:
    kinds: dict[str, str] = {}  # of each question about the whole text
    on_regions: set[str] = set()
    try:
        # An import marks all that it brings as ground truth, which then says nothing.
        has_gold = any(
            not annotation.get("ground_truth") and not annotation.get("was_cancelled")
            for _, task in table.rows()
            for annotation in _annotations(task)
        )
    except (AttributeError, TypeError):
        has_gold = False  # the loop below names the task
    entries = []
    for number, task in table.rows():
        try:
            entries.append(_entry(number, task, has_gold))
            for annotation in _annotations(task):
                _note_questions(annotation, kinds, on_regions)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise table.error(
                number, "this is not shaped like a Label Studio task. Export again, as JSON."
            ) from None
    if data.question and named(data.question, sorted(on_regions - kinds.keys())):
        raise about_regions(table, data.question)
    columns = list(dict.fromkeys(name for entry in entries for name in entry.cells))
    names = [name for name in sorted(kinds) if data.question or kinds[name] in KINDS]
    asked = [Question(name, kinds[name] == "rating") for name in names or sorted(kinds)]
    return Export(TOOL, table, columns, asked, lambda: entries)


def answer_in(value: Mapping[str, Any]) -> Any:
    """The label in a result's value. A path through a taxonomy is one label."""
    if value.get("taxonomy"):
        return [as_text(path) for path in value["taxonomy"]]
    return next((value[kind] for kind in KINDS + RARER_KINDS if value.get(kind) is not None), None)


def is_region(value: Mapping[str, Any]) -> bool:
    return not REGION_KEYS.isdisjoint(name for name in value if value[name] is not None)


def about_regions(table: Table, question: str) -> DissensusError:
    return DissensusError(
        f"In {table.source}, the choices of {question} are made on regions, such as spans, so they "
        "are no votes on the text. Pick a question about the whole text with data.question=NAME."
    )


def _annotations(task: Row) -> list[Row]:
    return structured(task.get("annotations") or task.get("completions")) or []


def _entry(number: int, task: Row, has_gold: bool) -> Entry:
    annotations = _annotations(task)
    truths = [annotation for annotation in annotations if annotation.get("ground_truth")]
    truth = truths[0] if has_gold and len(truths) == 1 else None
    answers = list(map(_answer, annotations))
    answers += [Answer(None, left_out="a draft") for _ in structured(task.get("drafts")) or ()]
    gold = _values(truth) if truth else {}
    return Entry(number, task.get("id"), dict(structured(task["data"])), answers, gold, task)


def _answer(annotation: Row) -> Answer:
    annotator = annotation.get("completed_by")
    if isinstance(annotator, dict):
        annotator = annotator.get("id", annotator.get("email"))
    values, reviews = _values(annotation), annotation.get("reviews") or [{}]
    last_review = max(reversed(reviews), key=lambda review: review.get("created_at") or "")
    action = annotation.get("last_action")
    reason = ""
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        reason = "skipped by the annotator"
    elif action == "rejected" or (action is None and last_review.get("accepted") is False):
        reason = "rejected by a reviewer"
    elif not values and any(is_region(value) for _, value in _results(annotation)):
        reason = ABOUT_A_REGION
    return Answer(annotator, values, seconds(annotation.get("lead_time")), reason)


def _results(annotation: Row) -> list[tuple[str, Row]]:
    """Each result's question and value. `item_index` points at one entry of a list."""
    return [
        (
            result.get("from_name"),
            {**(result.get("value") or {}), "item_index": result.get("item_index")},
        )
        for result in annotation.get("result") or ()
    ]


def _answered(annotation: Row) -> list[tuple[str, str, Row]]:
    """The question, kind and value of each result that can be read."""
    return [
        (name or kind, kind, value)
        for name, value in _results(annotation)
        for kind in KINDS + RARER_KINDS
        if value.get(kind) is not None
    ]


def _values(annotation: Row) -> Row:
    answered = _answered(annotation)
    return {name: answer_in(value) for name, _, value in answered if not is_region(value)}


def _note_questions(annotation: Row, kinds: dict[str, str], on_regions: set[str]) -> None:
    for name, kind, value in () if annotation.get("was_cancelled") else _answered(annotation):
        if is_region(value):
            on_regions.add(name)
        else:
            kinds.setdefault(name, kind)
