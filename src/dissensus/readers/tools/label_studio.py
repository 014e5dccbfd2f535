"""Label Studio's JSON export, and the tasks that it imports. Predictions are not votes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from dissensus.config.data import DataSettings
from dissensus.errors import DissensusError
from dissensus.readers.columns.names import matches
from dissensus.readers.columns.roles import RETURNED_ID, named, usual
from dissensus.readers.spans.cells import GivenSpans, tool_spans
from dissensus.readers.tables import Row, Table, as_text, listed, structured
from dissensus.readers.tools import label_studio_project as project
from dissensus.readers.tools.flat import seconds, timestamp
from dissensus.readers.tools.records import ABOUT_A_REGION, ExportRow, ToolAnswer, ToolExport
from dissensus.readers.votes.scales import DeclaredScale
from dissensus.readers.votes.vote_file import Snapshot

TOOL = "Label Studio"
KINDS = ("choices", "rating", "taxonomy")
RARER_KINDS = ("number", "selected")  # read if asked for, or if there is no other
REGION_KEYS = {"start", "end", "x", "y", "points", "ranges"}
NOT_IN_A_TEXT = {"channel", "original_length", "instant"}  # keys of regions in sound or time series
ACCEPTED = ("accepted", "fixed_and_accepted")
IMPORT_SECONDS = 60  # an import makes its tasks, and then their annotations

IsTruth = Callable[[Row, Row], bool]  # of a task, and one of its annotations
Marks = Callable[[Row], dict[str, GivenSpans]]  # an annotation's spans, by question


class Questions(NamedTuple):
    kinds: dict[str, str]  # of each question about the whole text
    on_regions: set[str]
    on_spans: set[str]  # those of the regions' that are choices on spans, and not their labels
    in_html: set[str]  # the questions whose spans lie in HTML or in paragraphs


def fits(table: Table) -> bool:
    if "data" not in table.columns:
        return False
    has_data = all(isinstance(structured(row.get("data")), dict) for row in table.sample[:1])
    is_bare = not (usual("text", table.columns) or usual("label", table.columns))
    return has_data and (is_bare or bool({"annotations", "completions"} & set(table.columns)))


def read(table: Table, data: DataSettings, is_whole: bool = True) -> ToolExport:
    """`is_whole` unless the table holds only some of its tasks' annotations."""
    questions, snapshot = Questions({}, set(), set(), set()), Snapshot()
    try:
        is_truth = _truth_test(table, is_whole)
    except (AttributeError, TypeError):
        is_truth = _is_marked  # the loop below names the task
    entries = []
    for number, task in table.rows():
        marks = partial(_spans, table.place(number), data.columns.spans)
        try:
            entry = _entry(number, task, is_truth, questions, marks)
            entry.answers.extend(_predictions(task, data.machines or [], questions))
            entries.append(entry)
            project.note_task(snapshot, task)
            for annotation in _annotations(task):
                project.note_annotation(snapshot, annotation.get("id"), annotation)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise table.error(
                number, "this is not shaped like a Label Studio task. Export again, as JSON."
            ) from None
    kinds, on_regions, on_spans, in_html = questions
    if data.question and named(data.question, sorted(on_regions - kinds.keys())):
        raise about_regions(table, data.question)
    if in_html and (data.columns.spans or not kinds):
        raise DissensusError(
            f"{table.source} holds Label Studio's HyperText or Paragraphs spans, whose offsets "
            "count within an HTML element or a paragraph, and cannot be read. Annotate the plain "
            "text with a <Text> tag and <Labels>, and export that project as JSON."
        )
    if on_spans and not (kinds or data.columns.spans):
        raise DissensusError(
            f"{table.source} has only choices on regions, which are no votes on the text. For "
            f"its spans, pick one with data.columns.spans=NAME: {listed(sorted(on_regions))}."
        )
    columns = list(dict.fromkeys(name for entry in entries for name in entry.cells))
    names = [name for name in sorted(kinds) if data.question or kinds[name] in KINDS]
    asked = [DeclaredScale(name, kinds[name] == "rating") for name in names or sorted(kinds)]
    return ToolExport(
        TOOL,
        table,
        columns,
        asked,
        lambda: entries,
        sets_inputs_apart=True,
        id_column=project.own_id_column(columns, entries),
        snapshot=snapshot,
    )


def answer_in(value: Mapping[str, Any]) -> Any:
    """The label in a result's value. A path through a taxonomy is one label."""
    if value.get("taxonomy"):
        return [as_text(path) for path in value["taxonomy"]]
    return value.get(_kind(value))


def is_region(value: Mapping[str, Any]) -> bool:
    return any(value[name] is not None for name in REGION_KEYS.intersection(value))


def spans_in_values(values: Any, place: str) -> GivenSpans:
    """Offsets count characters, but UTF-16 units in older versions, as a span's `text` shows.

    Offsets with no label or choice beside them are a task's own data.
    """
    values = values if isinstance(values, list) else [values]
    in_text = (v for v in values if isinstance(v, dict) and NOT_IN_A_TEXT.isdisjoint(v))
    labelled = ({**value, "label": value.get("labels", answer_in(value))} for value in in_text)
    spans = [value for value in labelled if value["label"] is not None]
    # A span in HTML or in a dialogue starts and ends at an element, and has offsets within that.
    as_text_spans = (
        span | {"start": "an element"} if "startOffset" in span else span for span in spans
    )
    return tool_spans(list(as_text_spans), place)


def about_regions(table: Table, question: str) -> DissensusError:
    return DissensusError(
        f"In {table.source}, the choices of {question} are made on regions, such as spans, so they "
        "are no votes on the text. Pick a question about the whole text with data.question=NAME."
    )


def _annotations(task: Row) -> list[Row]:
    return structured(task.get("annotations") or task.get("completions")) or []


def _truth_test(table: Table, is_whole: bool) -> IsTruth:
    """An import marks all that it brings as ground truth, and then the mark says nothing."""
    marked, unmarked, tasks, imported_tasks = 0, 0, 0, 0
    for _, task in table.rows():
        answered = [each for each in _annotations(task) if not each.get("was_cancelled")]
        marked += sum(_is_marked(task, each) for each in answered)
        unmarked += sum(not _is_marked(task, each) for each in answered)
        if answered and RETURNED_ID not in structured(task.get("data")):
            imported = [_is_marked(task, each) for each in answered if _came_with(task, each)]
            tasks += 1
            imported_tasks += bool(imported) and all(imported)
    if is_whole and marked and not unmarked:
        return lambda task, annotation: False
    if 2 * imported_tasks > tasks:
        return lambda task, each: _is_marked(task, each) and not _came_with(task, each)
    return _is_marked


def _is_marked(task: Row, annotation: Row) -> bool:
    return bool(annotation.get("ground_truth"))


def _came_with(task: Row, annotation: Row) -> bool:
    created = [timestamp(record.get("created_at")) for record in (task, annotation)]
    return created[1] - created[0] < IMPORT_SECONDS and not annotation.get("updated_by")


def _entry(
    number: int, task: Row, is_truth: IsTruth, questions: Questions, marks: Marks
) -> ExportRow:
    """Its known answer is the one ground truth or, without one, what the reviewers accepted."""
    annotations = _annotations(task)
    answers = [_answer(each, questions)._replace(spans=marks(each)) for each in annotations]
    given = [pair for pair in zip(annotations, answers, strict=True) if not pair[1].left_out]
    truths = [answer.values for annotation, answer in given if is_truth(task, annotation)]
    accepted = [answer.values for annotation, answer in given if _verdict(annotation) in ACCEPTED]
    is_agreed = accepted and accepted.count(accepted[0]) == len(accepted)
    gold = truths[0] if len(truths) == 1 else accepted[0] if is_agreed else {}
    answers += [ToolAnswer(None, left_out="a draft") for _ in structured(task.get("drafts")) or ()]
    return ExportRow(number, task.get("id"), dict(structured(task["data"])), answers, gold, task)


def _predictions(task: Row, machines: list[str], questions: Questions) -> list[ToolAnswer]:
    """Those of the models that data.machines names. An export may give only their numbers."""
    return [
        _answer(prediction | {"completed_by": prediction["model_version"]}, questions)
        for prediction in (structured(task.get("predictions")) or () if machines else ())
        if isinstance(prediction, dict)
        and prediction.get("result")
        and matches(as_text(prediction.get("model_version")), machines)
    ]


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
            if "startOffset" in value:
                questions.in_html.add(name)
            elif kind and "start" in value:
                questions.on_spans.add(name)
        elif kind:
            values[name] = answer_in(value)
            questions.kinds.setdefault(name, kind)
    reason = ABOUT_A_REGION if has_regions and not values else ""
    if _verdict(annotation) == "rejected":
        reason = "rejected by a reviewer"
    took = seconds(annotation.get("lead_time"))
    return ToolAnswer(annotator, values, took, reason, project.changed_at(annotation))


def _spans(place: str, wanted: str | None, annotation: Row) -> dict[str, GivenSpans]:
    """A choice on a span stands for its label only where the key asks for that."""
    spans: dict[str, GivenSpans] = {}
    for result in annotation.get("result") or ():
        value = result.get("value") or {}
        if "labels" in value or (wanted and "start" in value):
            of_result = {**result, **value, "field": result.get("to_name"), "type": None}
            own = spans.setdefault(as_text(result.get("from_name")), [])
            own += spans_in_values([of_result], place)
    return spans


def _verdict(annotation: Row) -> str:
    """What was last done to it, such as a reviewer's "accepted" or "rejected"."""
    action, reviews = annotation.get("last_action"), annotation.get("reviews")
    if action or not reviews:
        return as_text(action)
    last = max(reversed(reviews), key=lambda review: review.get("created_at") or "")
    return {True: "accepted", False: "rejected"}.get(last.get("accepted"), "")


def _kind(value: Mapping[str, Any]) -> str:
    for kind in KINDS + RARER_KINDS:
        if value.get(kind) is not None:
            return kind
    return ""
