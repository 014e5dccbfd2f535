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
REGION_KEYS = {"start", "end", "x", "y", "points", "ranges"}


def fits(table: Table) -> bool:
    if "data" not in table.columns:
        return False
    has_data = all(isinstance(structured(row.get("data")), dict) for row in table.sample[:1])
    is_bare = not (usual("text", table.columns) or usual("label", table.columns))
    return has_data and (is_bare or bool({"annotations", "completions"} & set(table.columns)))


def read(table: Table, data: DataSettings) -> Export:
    questions: dict[str, Question] = {}
    on_regions: set[str] = set()
    try:
        # An import marks all that it brings as ground truth, and those are then the votes.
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
                _note_questions(annotation, questions, on_regions)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise table.error(
                number, "this is not shaped like a Label Studio task. Export again, as JSON."
            ) from None
    if data.question and named(data.question, sorted(on_regions - questions.keys())):
        raise about_regions(table, data.question)
    columns = list(dict.fromkeys(name for entry in entries for name in entry.cells))
    asked = [questions[name] for name in sorted(questions)]
    return Export(TOOL, table, columns, asked, lambda: entries)


def answer_in(value: Mapping[str, Any]) -> Any:
    """The label in a result's value. A path through a taxonomy is one label."""
    if value.get("taxonomy"):
        return [as_text(path) for path in value["taxonomy"]]
    return value.get("choices") or value.get("rating")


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
    answers = [_answer(annotation, annotation is truth) for annotation in annotations]
    answers += [Answer(None, left_out="a draft") for _ in structured(task.get("drafts")) or ()]
    gold = _values(truth) if truth else {}
    return Entry(number, task.get("id"), dict(structured(task["data"])), answers, gold, task)


def _answer(annotation: Row, is_truth: bool) -> Answer:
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
    elif is_truth:
        reason = "the ground truth, kept as the known answer"
    elif not values and any(
        is_region(result.get("value") or {}) for result in _results(annotation)
    ):
        reason = ABOUT_A_REGION
    return Answer(annotator, values, seconds(annotation.get("lead_time")), reason)


def _results(annotation: Row) -> list[Row]:
    return annotation.get("result") or []


def _answered(annotation: Row) -> list[tuple[str, Row]]:
    """Each result of a kind that can be read, with the name of its question."""
    return [
        (result.get("from_name") or kind, result["value"])
        for result in _results(annotation)
        for kind in KINDS
        if (result.get("value") or {}).get(kind) is not None
    ]


def _values(annotation: Row) -> Row:
    return {name: answer_in(value) for name, value in _answered(annotation) if not is_region(value)}


def _note_questions(annotation: Row, questions: dict[str, Question], on_regions: set[str]) -> None:
    for name, value in () if annotation.get("was_cancelled") else _answered(annotation):
        if is_region(value):
            on_regions.add(name)
        elif name not in questions:
            questions[name] = Question(name, is_rating=value.get("rating") is not None)
