"""Label Studio's JSON export, and the tasks that it imports. Predictions are not votes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from dissensus.config.data import DataSettings
from dissensus.data.readers.columns.roles import named, usual
from dissensus.data.readers.tools.flat import seconds
from dissensus.data.readers.tools.records import ABOUT_A_REGION, ExportRow, ToolAnswer, ToolExport
from dissensus.data.readers.votes.scales import DeclaredScale
from dissensus.data.tables import Row, Table, as_text, structured
from dissensus.errors import DissensusError

TOOL = "Label Studio"
KINDS = ("choices", "rating", "taxonomy")
RARER_KINDS = ("number", "selected")  # read if asked for, or if there is no other
REGION_KEYS = {"start", "end", "x", "y", "points", "ranges"}


class Questions(NamedTuple):
    kinds: dict[str, str]  # of each question about the whole text
    on_regions: set[str]


def fits(table: Table) -> bool:
    if "data" not in table.columns:
        return False
    has_data = all(isinstance(structured(row.get("data")), dict) for row in table.sample[:1])
    is_bare = not (usual("text", table.columns) or usual("label", table.columns))
    return has_data and (is_bare or bool({"annotations", "completions"} & set(table.columns)))


def read(table: Table, data: DataSettings) -> ToolExport:
    questions = Questions({}, set())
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
            entries.append(_entry(number, task, has_gold, questions))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise table.error(
                number, "this is not shaped like a Label Studio task. Export again, as JSON."
            ) from None
    kinds, on_regions = questions
    if data.question and named(data.question, sorted(on_regions - kinds.keys())):
        raise about_regions(table, data.question)
    columns = list(dict.fromkeys(name for entry in entries for name in entry.cells))
    names = [name for name in sorted(kinds) if data.question or kinds[name] in KINDS]
    asked = [DeclaredScale(name, kinds[name] == "rating") for name in names or sorted(kinds)]
    return ToolExport(TOOL, table, columns, asked, lambda: entries, sets_inputs_apart=True)


def answer_in(value: Mapping[str, Any]) -> Any:
    """The label in a result's value. A path through a taxonomy is one label."""
    if value.get("taxonomy"):
        return [as_text(path) for path in value["taxonomy"]]
    return value.get(_kind(value))


def is_region(value: Mapping[str, Any]) -> bool:
    return any(value[name] is not None for name in REGION_KEYS.intersection(value))


def about_regions(table: Table, question: str) -> DissensusError:
    return DissensusError(
        f"In {table.source}, the choices of {question} are made on regions, such as spans, so they "
        "are no votes on the text. Pick a question about the whole text with data.question=NAME."
    )


def _annotations(task: Row) -> list[Row]:
    return structured(task.get("annotations") or task.get("completions")) or []


def _entry(number: int, task: Row, has_gold: bool, questions: Questions) -> ExportRow:
    annotations = _annotations(task)
    answers = [_answer(annotation, questions) for annotation in annotations]
    truths = [
        answer.values
        for annotation, answer in zip(annotations, answers, strict=True)
        if annotation.get("ground_truth") and not answer.left_out
    ]
    gold = truths[0] if has_gold and len(truths) == 1 else {}
    answers += [ToolAnswer(None, left_out="a draft") for _ in structured(task.get("drafts")) or ()]
    return ExportRow(number, task.get("id"), dict(structured(task["data"])), answers, gold, task)


def _answer(annotation: Row, questions: Questions) -> ToolAnswer:
    """Adds to `questions` those that it answers."""
    annotator = annotation.get("completed_by")
    if isinstance(annotator, dict):
        annotator = annotator.get("id", annotator.get("email"))
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return ToolAnswer(annotator, left_out="skipped by the annotator")
    values, has_regions = {}, False
    for result in annotation.get("result") or ():
        value = result.get("value") or {}
        kind = _kind(value)
        name = as_text(result.get("from_name")) or kind
        if is_region(value) or result.get("item_index") is not None:  # or one entry of a list
            has_regions = True
            questions.on_regions.add(name)
        elif kind:
            values[name] = answer_in(value)
            questions.kinds.setdefault(name, kind)
    reason = ABOUT_A_REGION if has_regions and not values else ""
    if _is_rejected(annotation):
        reason = "rejected by a reviewer"
    return ToolAnswer(annotator, values, seconds(annotation.get("lead_time")), reason)


def _is_rejected(annotation: Row) -> bool:
    action, reviews = annotation.get("last_action"), annotation.get("reviews")
    if action or not reviews:
        return bool(action == "rejected")
    last = max(reversed(reviews), key=lambda review: review.get("created_at") or "")
    return last.get("accepted") is False


def _kind(value: Mapping[str, Any]) -> str:
    for kind in KINDS + RARER_KINDS:
        if value.get(kind) is not None:
            return kind
    return ""
