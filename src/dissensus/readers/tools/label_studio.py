"""Label Studio's JSON: an export, tasks to import, or a file in a target storage."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.errors import DissensusError
from dissensus.readers.columns.roles import RETURNED_ID, matches, named, plain, usual
from dissensus.readers.spans.cells import ABOUT_A_REGION, GivenSpans, tool_spans
from dissensus.readers.tables import Row, Table, as_text, listed, structured, trimmed
from dissensus.readers.tools.export import ExportRow, ToolAnswer, ToolExport, columns_of
from dissensus.readers.tools.flat import seconds, timestamp
from dissensus.readers.votes.vote_file import Snapshot

TOOL = "Label Studio"
KINDS = ("choices", "rating", "taxonomy")
RARER_KINDS = ("number", "selected")  # read if asked for, or if there is no other
REGION_KEYS = {"start", "end", "x", "y", "points", "ranges"}
NOT_IN_A_TEXT = {"channel", "original_length", "instant"}  # keys of regions in sound or time series
ACCEPTED = ("accepted", "fixed_and_accepted")
IMPORT_SECONDS = 60  # an import creates its tasks, and then their annotations

IsTruth = Callable[[Row, Row], bool]  # given a task and one of its annotations


@dataclass
class _Questions:
    """The questions that the annotations so far have answered."""

    kinds: dict[str, str] = field(default_factory=dict)  # of those about the whole text
    on_regions: dict[str, str] = field(default_factory=dict)  # "html", "choice on a span" or ""


def read(table: Table, data: DataSettings) -> ToolExport | None:
    first = table.sample[:1] if "data" in table.columns else [{}]
    if not all(isinstance(structured(task.get("data")), dict) for task in first):
        return None
    has_annotations = not {"annotations", "completions"}.isdisjoint(table.columns)
    is_plain_table = usual("text", table.columns) or usual("label", table.columns)
    is_export = has_annotations or not is_plain_table
    return _read_tasks(table, data, is_whole=True) if is_export else None


def read_storage(table: Table, data: DataSettings) -> ToolExport | None:
    """Read what a target storage holds: a file for each annotation, with its task inside."""
    task = table.sample[0].get("task") if table.sample else None
    if not ("result" in table.columns and isinstance(task, dict) and "data" in task):
        return None

    def tasks() -> Iterator[tuple[int, Row]]:
        for number, annotation in table.rows():
            task = annotation.get("task")
            yield number, (task if isinstance(task, dict) else {}) | {"annotations": [annotation]}

    as_tasks = replace(table, columns=["id", "data", "annotations"], rows=tasks)
    export = _read_tasks(as_tasks, data, is_whole=False)
    return replace(export, tool=f"{TOOL}'s storage", snapshot=Snapshot(), is_partial=True)


def answer_in(value: Mapping[str, Any]) -> Any:
    """Return the label in a result's value. A path through a taxonomy is one label."""
    paths = value.get("taxonomy")
    return list(map(as_text, paths)) if paths else value.get(_kind(value))


def is_region(value: Mapping[str, Any]) -> bool:
    return any(value[name] is not None for name in REGION_KEYS.intersection(value))


def spans_in_values(values: Any, place: str) -> GivenSpans:
    """Parse the spans among results' values. Offsets with no label are a task's own data."""
    spans = []
    for value in values if isinstance(values, list) else [values]:
        if isinstance(value, dict) and NOT_IN_A_TEXT.isdisjoint(value):
            # A span in HTML or in a dialogue starts at an element, which is not a text offset.
            start = "an element" if "startOffset" in value else value.get("start")
            spans.append(value | {"start": start, "label": value.get("labels", answer_in(value))})
    return tool_spans([span for span in spans if span["label"] is not None], place)


def about_regions(table: Table, question: str) -> DissensusError:
    return DissensusError(
        f"In {table.source}, the choices of {question} are made on regions, such as spans, so they "
        "are not votes on the text. Pick a question about the whole text with data.question=NAME."
    )


def own_id_column(columns: Sequence[str], entries: Iterable[ExportRow]) -> str:
    """Return the field with the user's own ids, if each id stands for one task's data."""
    column = usual("id", [name for name in columns if plain(name).endswith(("id", "idx"))]) or ""
    data_by_id: dict[str, Row] = {}
    for entry in (x for x in (entries if column else ()) if not trimmed(x.cells.get(RETURNED_ID))):
        id_ = trimmed(entry.cells.get(column))
        if not id_ or data_by_id.setdefault(id_, entry.cells) != entry.cells:
            return ""
    return column if data_by_id else ""


def changed_at(record: Row) -> float:
    return timestamp(record.get("updated_at") or record.get("created_at"))


def add_mark(snapshot: Snapshot, record: Row, id_: Any, *project: Any) -> None:
    """Mark the snapshot with a task or an annotation. An id alone recurs across servers."""
    created = timestamp(record.get("created_at"))
    if trimmed(id_) and (any(project) or not math.isnan(created)):
        snapshot.marks.add((trimmed(id_), str(created), *project))
        snapshot.time = max(snapshot.time, changed_at(record))  # NaN never wins


def _read_tasks(table: Table, data: DataSettings, is_whole: bool) -> ToolExport:
    """Read a table of tasks. `is_whole` is false if it has only some of their annotations."""
    questions, snapshot, entries = _Questions(), Snapshot(), []
    is_truth = _ground_truth_test(table, is_whole)
    for number, task in table.rows():
        with table.expecting("a Label Studio task", number):
            annotations = _annotations(task)
            answers = [_answer(each, questions, data, table.place(number)) for each in annotations]
            gold = _known_answer(task, list(zip(annotations, answers, strict=True)), is_truth)
            drafts = structured(task.get("drafts")) or ()
            answers += [ToolAnswer(None, left_out="a draft")] * len(drafts)
            answers += [_answer(each, questions, data, "") for each in _predictions(task, data)]
            cells = dict(structured(task["data"]))
            entries.append(ExportRow(number, task.get("id"), cells, answers, gold, task))
            add_mark(snapshot, task, task.get("id"), trimmed(task.get("project")))
            for annotation in annotations:
                add_mark(snapshot, annotation, annotation.get("id"))
    _check_regions(table, data, questions)
    kinds, columns = questions.kinds, columns_of(entries)
    asked = [name for name in sorted(kinds) if data.question or kinds[name] in KINDS]
    export = ToolExport(TOOL, table, columns, asked or sorted(kinds), lambda: entries)
    export.ratings = [name for name, kind in kinds.items() if kind == "rating"]
    export.inputs, export.id_column = columns, own_id_column(columns, entries)
    return replace(export, snapshot=snapshot)


def _check_regions(table: Table, data: DataSettings, questions: _Questions) -> None:
    kinds, on_regions = questions.kinds, questions.on_regions
    if data.question and named(data.question, sorted(on_regions.keys() - kinds)):
        raise about_regions(table, data.question)
    if "html" in on_regions.values() and (data.columns.spans or not kinds):
        raise DissensusError(
            f"{table.source} holds Label Studio's HyperText or Paragraphs spans, whose offsets "
            "count within an HTML element or a paragraph, and cannot be read. Annotate the plain "
            "text with a <Text> tag and <Labels>, and export that project as JSON."
        )
    if "choice on a span" in on_regions.values() and not (kinds or data.columns.spans):
        raise DissensusError(
            f"{table.source} has only choices on regions, which are not votes on the text. For "
            f"its spans, pick one with data.columns.spans=NAME: {listed(sorted(on_regions))}."
        )


def _annotations(task: Row) -> list[Row]:
    return structured(task.get("annotations") or task.get("completions")) or []


def _ground_truth_test(table: Table, is_whole: bool) -> IsTruth:
    """Return a test for ground truth that ignores the mark which an import puts on everything."""
    marks, were_imported = set(), []
    for number, task in table.rows():
        with table.expecting("a Label Studio task", number):
            answered = [each for each in _annotations(task) if not each.get("was_cancelled")]
            marks |= {bool(each.get("ground_truth")) for each in answered}
            if answered and RETURNED_ID not in structured(task.get("data")):
                imported = [each.get("ground_truth") for each in answered if _came_with(task, each)]
                were_imported.append(bool(imported) and all(imported))
    if is_whole and marks == {True}:
        return lambda task, annotation: False
    is_import = 2 * sum(were_imported) > len(were_imported)
    return lambda task, x: bool(x.get("ground_truth")) and not (is_import and _came_with(task, x))


def _came_with(task: Row, annotation: Row) -> bool:
    created = [timestamp(record.get("created_at")) for record in (task, annotation)]
    return created[1] - created[0] < IMPORT_SECONDS and not annotation.get("updated_by")


def _known_answer(
    task: Row, pairs: list[tuple[Row, ToolAnswer]], is_truth: IsTruth
) -> Mapping[str, Any]:
    """Return the only ground truth or, without one, the answer that the reviewers accepted."""
    given = [(annotation, answer.values) for annotation, answer in pairs if not answer.left_out]
    truths = [values for annotation, values in given if is_truth(task, annotation)]
    accepted = [values for annotation, values in given if _verdict(annotation) in ACCEPTED]
    is_agreed = accepted and accepted.count(accepted[0]) == len(accepted)
    return truths[0] if len(truths) == 1 else accepted[0] if is_agreed else {}


def _predictions(task: Row, data: DataSettings) -> Iterator[Row]:
    """Yield the predictions of the models in data.machines. An export may have only their ids."""
    for each in structured(task.get("predictions")) or () if data.machines else ():
        model = each.get("model_version") if isinstance(each, dict) and each.get("result") else None
        if model is not None and matches(as_text(model), data.machines or []):
            yield each | {"completed_by": model}


def _answer(annotation: Row, questions: _Questions, data: DataSettings, place: str) -> ToolAnswer:
    """Parse an annotation, and add what it answers to `questions`. Without `place`, skip spans."""
    annotator = annotation.get("completed_by")
    if isinstance(annotator, dict):
        annotator = annotator.get("id", annotator.get("email"))
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return ToolAnswer(annotator, left_out="skipped by the annotator")
    values, spans, reason = {}, dict[str, GivenSpans](), ""
    for result in annotation.get("result") or ():
        value = result.get("value") or {}
        kind = _kind(value)
        name = as_text(result.get("from_name")) or kind
        if is_region(value) or result.get("item_index") is not None:  # or one entry of a list
            reason, choice = ABOUT_A_REGION, "choice on a span" if kind and "start" in value else ""
            questions.on_regions[name] = "html" if "startOffset" in value else choice
        elif kind:
            values[name] = answer_in(value)
            questions.kinds.setdefault(name, kind)
        # A choice on a span stands for its label only if data.columns.spans is given.
        if "labels" in value or (data.columns.spans and "start" in value):
            span = {**result, **value, "field": result.get("to_name"), "type": None}
            spans.setdefault(name, []).extend(spans_in_values(span, place))
    reason = "" if values else reason
    reason = "rejected by a reviewer" if _verdict(annotation) == "rejected" else reason
    took, time = seconds(annotation.get("lead_time")), changed_at(annotation)
    return ToolAnswer(annotator, values, took, reason, time, spans if place else None)


def _verdict(annotation: Row) -> str:
    """Return the last action on an annotation, such as a reviewer's "accepted" or "rejected"."""
    action, reviews = annotation.get("last_action"), annotation.get("reviews")
    if action or not reviews:
        return as_text(action)
    last = max(reversed(reviews), key=lambda review: review.get("created_at") or "")
    return {True: "accepted", False: "rejected"}.get(last.get("accepted"), "")


def _kind(value: Mapping[str, Any]) -> str:
    return next((kind for kind in KINDS + RARER_KINDS if value.get(kind) is not None), "")
