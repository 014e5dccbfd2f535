"""Collect the items and votes of any tool's export, once it is a `ToolExport`."""

from collections.abc import Callable, Iterator
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.inputs import Text
from dissensus.errors import DissensusError
from dissensus.readers.columns import roles
from dissensus.readers.columns.items import ItemColumns, given_columns, no_text, usual_split
from dissensus.readers.columns.roles import as_list, key, named
from dissensus.readers.spans.cells import ABOUT_A_REGION, ONLY_SPANS, marked_or_not, spans_in
from dissensus.readers.tables import Row, listed, trimmed
from dissensus.readers.tools.export import ExportRow, ToolExport, without_prefix
from dissensus.readers.votes import vote_file
from dissensus.readers.votes.labels import MAX_OPTIONS, LabelVocabulary, ticked_columns
from dissensus.readers.votes.scales import DeclaredScale
from dissensus.readers.votes.vote_file import ItemBuilder, Vote, VoteFile, comparable

LabelReader = Callable[[Any, Row, int], Any]  # from an answer's values, its row and its number
_NO_CHOICE: tuple[Any, ...] = (None, "", [], [""])


def collect(
    export: ToolExport, data: DataSettings, labels: LabelVocabulary, is_alone: bool
) -> VoteFile:
    """Collect an export's items and votes. Answers with no label wait for `settle_unlabelled`."""
    if export.doubt:
        raise export.doubt
    table, reachable = export.table, [*export.columns, *export.table.columns]
    columns, labels.limit = _item_columns(export, data, reachable), MAX_OPTIONS
    file = VoteFile(table, columns, labels, export.tool)
    file.project, file.snapshot = export.tool if export.is_partial else object(), export.snapshot
    file.guesses += export.guesses
    file.left_out += export.skipped
    has_question = not data.question or roles.named_question(data.question, export.questions)
    if data.question and not (has_question or is_alone or columns.returned_id):
        export.questions.append(data.question)  # which only other files ask
    marking = None  # the span question that data.columns.label names, so that marking is the vote
    if (label := data.columns.label) and not named(label, export.questions):
        marking = named(label, [*as_list(data.columns.spans), *export.span_questions])
    label_of = None if marking else _label_reader(export, data, file, reachable)
    question, wanted = file.question.name, data.columns.spans or marking
    span_column = wanted and named(wanted, reachable)
    given = next(iter(as_list(data.columns.annotator)), "")
    annotator = (given and named(given, reachable)) or ""
    if given and not (annotator or columns.returned_id):
        roles.all_required("annotator", given, reachable, table.source)
    text = f"text={listed(columns.text)}" if columns.text else "no texts"
    about = f", question={question}" if question else ""
    file.notes.append(f"An export from {export.tool}: {text}{about}.")
    inputs = [name for name in export.task_fields() if name in (*columns.extras, *columns.id)]
    inputs = ["id", *(name for name in inputs if name not in columns.text)]

    for entry, row, item in _entries_with_items(export, file):
        _describe_item(export, file, entry, item, inputs)
        if not entry.answers:
            file.leave_out(entry.number, "no annotation")
        for answer in entry.answers:
            who = file.annotator(row.get(annotator) or answer.annotator)
            vote = Vote(item, entry.number, who, answer.seconds, answer.time)
            if answer.spans is not None:
                chosen = (name for name in answer.spans if not wanted or named(wanted, [name]))
                vote.spans = [span for name in chosen for span in answer.spans[name]]
            elif span_column:
                vote.spans = spans_in(row.get(span_column), table.place(entry.number))
            vote.text = file.text(entry.number, row) if vote.spans else ()
            file.add_traits(who, row)
            if answer.left_out:
                file.unlabelled.append((vote, answer.left_out))
            elif answer.values and question and question not in answer.values:
                file.leave_out(entry.number, vote_file.OTHER_QUESTION)
            elif (cell := label_of and label_of(answer.values, row, entry.number)) in _NO_CHOICE:
                file.unlabelled.append((vote, vote_file.NO_LABEL))
            else:
                file.add_vote(vote, cell)
    if question and sum(bool(vote.spans) for vote in _with_only_spans(file)) > len(file.votes) > 0:
        file.guesses.append(
            f"Most annotations mark spans, and do not answer {question}. To read them all, as "
            f"marked or unmarked, add {key('columns.label', [*export.span_questions, 'NAME'][0])}"
        )
    return file


def settle_unlabelled(files: list[VoteFile]) -> None:
    """Turn answers with no label into votes if their project asked only for spans.

    That shows only in all of a project's files, since one user may have marked nothing.
    """
    with_votes = {file.project for file in files if file.votes}
    with_voted_spans = {file.project for file in files if any(vote.spans for vote in file.votes)}
    with_marks = {file.project for file in files if any(v.spans for v, _ in file.unlabelled)}
    for file in files:
        if file.project in with_marks - with_votes:
            file.notes.append(ONLY_SPANS)
            for vote in _with_only_spans(file):
                file.add_vote(vote, marked_or_not(vote.spans))
        elif file.project not in with_voted_spans:
            for vote in file.votes:
                vote.spans = None
        for vote, reason in (pair for pair in file.unlabelled if not pair[0].label):
            file.leave_out(vote.row, reason)
            if vote.annotator and reason != vote_file.NO_LABEL:
                vote.item.also_asked += (vote.annotator,)


def _with_only_spans(file: VoteFile) -> list[Vote]:
    unlabelled = (
        vote for vote, why in file.unlabelled if why in (ABOUT_A_REGION, vote_file.NO_LABEL)
    )
    return [vote for vote in unlabelled if vote.spans is not None]


def _describe_item(
    export: ToolExport, file: VoteFile, entry: ExportRow, item: ItemBuilder, inputs: list[str]
) -> None:
    """Record an entry's task data and known answer, and whether it still awaits a vote."""
    is_typed, is_returned = export.table.is_typed, entry.number in file.returned_rows
    if item.task_data is None and export.inputs is not None:
        cells = {name: entry.cells[name] for name in inputs if name in entry.cells}
        if is_returned and "voted_by" in entry.cells:
            cells.pop("priority", None)
        cells |= {"id": entry.id} if export.id_is_input else {}
        filled = (name for name in cells if is_typed or trimmed(cells[name]))
        item.task_data = {name: export.as_imported(cells[name]) for name in filled}
    if (gold := entry.gold.get(file.question.name)) is not None:
        if decision := file.labels.parse(gold, export.table.place(entry.number)):
            authors = (each.annotator for each in entry.answers if each.values is entry.gold)
            item.decision, item.decided_by = decision, trimmed(next(authors, ""))
        if not (file.columns.gold or (is_returned and item.gold)):
            file.add_gold(entry.number, item, gold)
    item.is_pending |= is_returned and all(answer.left_out for answer in entry.answers)


def _entries_with_items(
    export: ToolExport, file: VoteFile
) -> Iterator[tuple[ExportRow, Row, ItemBuilder]]:
    """Yield each entry with its item. The tasks that we sent out come last, and join the user's.

    Such a task has the tool's number or the user's id, whichever the item had when it was sent. If
    the export has lost that id, as JSON-MIN does, a text that occurs once identifies the item.
    """
    columns, returned = file.columns, []
    ids_by_text: dict[Text, dict[str, str]] = {}  # then by any of an item's names
    for entry in export.entries():
        row = {**entry.row, **entry.cells}
        if file.is_returned(row):
            returned.append((entry, row))
            continue
        item = file.item(entry.number, row, entry.id)
        if columns.returned_id:
            known = ids_by_text.setdefault(comparable(item.text), {})
            for name in filter(None, map(trimmed, (entry.id, row.get("id")))):
                known.setdefault(name, item.id)
            known[item.id.strip()] = item.id
        yield entry, row, item
    for entry, row in returned:
        if "voted_by" in row:  # the release that sent it wrote its own priority over the user's
            row |= {"priority": None, "voted_by": None}
        text = comparable(file.text(entry.number, row))
        known = ids_by_text.get(text, {})
        names = (trimmed(row.get(x)) for x in (columns.returned_id, "id", *columns.id[:1]))
        ids = [known[name] for name in names if name in known]
        ids += known.values() if any(text) and len({*known.values()}) == 1 else ()
        row[columns.returned_id] = next(iter(ids), row[columns.returned_id])
        yield entry, row, file.item(entry.number, row, entry.id)


def _item_columns(export: ToolExport, data: DataSettings, reachable: list[str]) -> ItemColumns:
    for role in ("text", "id"):
        short = list(map(without_prefix, as_list(getattr(data.columns, role))))
        if all(named(name, reachable) for name in short):
            data = data.with_columns(**{role: short})
    columns = given_columns(reachable, data, export.table.source)
    if not columns.text:
        ours = roles.SENT_WITH_A_TASK if columns.returned_id else ()
        free = [name for name in columns.others(export.columns) if name not in ours]
        columns.text = export.text_columns() or (free if len(free) == 1 else [])
    if export.columns and not columns.text:
        refusal = no_text(export.columns, export.sample, export.table.source)
        raise DissensusError(f"{refusal}\n{export.advice}".strip())
    if not columns.id and export.id_column not in ("", *columns.text):
        columns.id = [export.id_column]
    columns.split = columns.split or usual_split(export.columns, export.sample)
    columns.extras = columns.others(export.columns)
    return columns


def _label_reader(
    export: ToolExport, data: DataSettings, file: VoteFile, reachable: list[str]
) -> LabelReader:
    """Choose the file's question, and return the function that finds an answer to it."""
    table, label, questions = export.table, data.columns.label, export.questions
    is_returned = bool(file.columns.returned_id)  # then the keys may be meant for another file
    choices = data.columns.choices or []
    asked = {
        box: roles.named_question(box, questions) or "" for box in map(without_prefix, choices)
    }
    if asked and all(asked.values()):  # each checkbox is a question of its own
        file.question = DeclaredScale(boxes=list(asked))
        return lambda values, _, number: ticked_columns(
            {box: values.get(name) for box, name in asked.items()}, list(asked), table.place(number)
        )
    if choices and (not is_returned or named(choices[0], reachable)):
        boxes = roles.all_required("choices", choices, reachable, table.source)
        file.question = DeclaredScale(boxes=boxes)
        return lambda _, row, number: ticked_columns(row, boxes, table.place(number))
    given = data.question or (label and named(without_prefix(label), questions))
    column = None if given or not label else named(label, reachable)
    given = given or (None if column or is_returned else label)
    name = "" if given else export.likeliest
    if rivals := [other for other in questions if name and other != name]:
        file.guesses.append(
            f"Read {name} as the answer, and not {listed(rivals)}. "
            f"For another, add {key('question', rivals[0])}"
        )
    elif questions:
        given = given and without_prefix(given)
        name = roles.one_question(questions, given, table.source, export.advice) or ""
    file.question = DeclaredScale(name, name in export.ratings, export.boxes.get(name, []))
    file.columns.extras = [extra for extra in file.columns.extras if extra != column]
    return lambda values, row, _: row.get(column) if column else values.get(name)
