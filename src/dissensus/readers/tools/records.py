"""What a tool's reader makes of its export, and the reading that all tools then share.

A reader is a module with `fits(table)`, which knows the tool's signature, and
`read(table, data)`, which gives a `ToolExport`.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from dissensus.config.data import DataSettings
from dissensus.data.annotations import NOTHING
from dissensus.data.inputs import Text
from dissensus.errors import DissensusError, Question
from dissensus.readers.columns.items import ItemColumns, given_columns, usual_split
from dissensus.readers.columns.roles import (
    RETURNED_ID,
    as_list,
    key,
    named,
    named_question,
    one_question,
    required,
)
from dissensus.readers.columns.texts import no_text, usual_texts
from dissensus.readers.spans.cells import ONLY_SPANS, GivenSpans, marked_or_not, spans_in
from dissensus.readers.tables import Row, Table, as_text, listed, trimmed
from dissensus.readers.tables.table import SAMPLED_ROWS
from dissensus.readers.votes.labels import LabelVocabulary, label_key
from dissensus.readers.votes.scales import DeclaredScale
from dissensus.readers.votes.ticks import ticked_columns
from dissensus.readers.votes.vote_file import (
    NO_LABEL,
    OTHER_QUESTION,
    ItemBuilder,
    Snapshot,
    Vote,
    VoteFile,
    comparable,
)

ABOUT_A_REGION = "spans, or choices on regions, are no votes on the whole text"
SENT_WITH_A_TASK = ("id", "priority", "voted_by")  # beside the item's fields, by some release
JUDGEMENTS = re.compile(
    "gold|truth|major|consensus|agree|label|vote|rating|score|predict|confiden|rationale|reason"
    "|annotator|worker|rater|mail",
    re.IGNORECASE,
)


class ToolAnswer(NamedTuple):
    """One annotator's work on one item."""

    annotator: Any
    values: Mapping[str, Any] = NOTHING  # by question
    seconds: float = math.nan
    left_out: str = ""  # why it is no vote, if it is none
    time: float = math.nan  # when it was last changed
    spans: Mapping[str, GivenSpans] | None = None  # by question; None where none can be marked


class ExportRow(NamedTuple):
    """One row of an export. An item may have several."""

    number: int
    id: Any  # the tool's, of the item
    cells: Row  # the item's own data, without the tool's columns
    answers: list[ToolAnswer]
    gold: Mapping[str, Any] = NOTHING  # by question: the tool's ground truth, or a review's
    row: Mapping[str, Any] = NOTHING  # as it is in the file, for a key that names a column there


@dataclass
class ToolExport:
    tool: str
    table: Table
    columns: list[str]  # of the entries' cells
    questions: list[DeclaredScale]
    entries: Callable[[], Iterable[ExportRow]]
    texts: list[str] = field(default_factory=list)  # the fields of text, if the tool declares them
    likeliest: str = ""  # the question to read, if the export does not say which columns are any
    guesses: list[str] = field(default_factory=list)
    advice: str = ""  # another way on, for a user who is asked to pick a question
    skipped: list[tuple[int, str]] = field(default_factory=list)  # rows that are about no item
    sets_inputs_apart: bool = False  # whether `columns` are sure to hold no annotator's answer
    unsure: Collection[str] = ()  # but for these
    id_column: str = ""  # the user's own ids, if they stand in for the tool's
    id_is_input: bool = False  # whether the export writes a task's own `id` over the tool's
    is_partial: bool = False  # whether a project has a file like it for each user, or annotation
    doubt: Question | None = None  # to ask before its votes are read
    snapshot: Snapshot = field(default_factory=Snapshot)
    as_imported: Callable[[Any], Any] = lambda cell: cell  # undoes what the export did to an input

    @cached_property
    def sample(self) -> list[Row]:
        return [entry.cells for entry in islice(self.entries(), SAMPLED_ROWS)]

    @cached_property
    def span_questions(self) -> list[str]:
        answers = (answer for entry in self.entries() for answer in entry.answers)
        return list({name: None for a in answers for name, own in (a.spans or {}).items() if own})

    def task_fields(self) -> list[str]:
        """The inputs that a new task may carry: those that are no judgement of the item."""
        if not self.sets_inputs_apart:
            return []
        answers = (a for entry in islice(self.entries(), SAMPLED_ROWS) for a in entry.answers)
        labels = {key for a in answers for value in a.values.values() for key in _keys(value)}
        return [
            name
            for name in self.columns
            if name not in ("id", "voted_by", RETURNED_ID, *self.unsure)
            and not JUDGEMENTS.search(name)
            and not {key for row in self.sample for key in _keys(row.get(name))} <= labels
        ]

    def text_columns(self) -> list[str]:
        """Empty if it is not clear which they are."""
        only = self.columns if len(self.columns) == 1 else []
        return self.texts or usual_texts(self.columns, self.sample) or only


def _keys(cell: Any) -> list[str]:
    parts = cell if isinstance(cell, list | tuple) else [cell]
    return [label_key(text) for text in map(as_text, parts) if text]


def collect(
    export: ToolExport, data: DataSettings, labels: LabelVocabulary, is_alone: bool
) -> VoteFile:
    """Collect an export's items and votes. Answers with no label wait for `settle_unlabelled`."""
    if export.doubt:
        raise export.doubt
    table, reachable = export.table, [*export.columns, *export.table.columns]
    columns = _item_columns(export, data, reachable)
    labels.allow_options()
    file = VoteFile(table, columns, labels, export.tool)
    file.project, file.snapshot = export.tool if export.is_partial else file, export.snapshot
    file.guesses += export.guesses
    file.left_out += export.skipped
    has_it = named_question(data.question or "", [question.name for question in export.questions])
    if data.question and not (has_it or is_alone or columns.returned_id):
        export.questions.append(DeclaredScale(data.question))  # which only other files ask
    marking = _marking_question(export, data)
    answer_of = None if marking else _answer_reader(export, data, file, reachable)
    question = file.question.name
    given = next(iter(as_list(data.columns.annotator)), "")
    annotator = given and named(given, reachable)
    if given and not (annotator or columns.returned_id):
        required("annotator", given, reachable, table.source)
    text = f"text={listed(columns.text)}" if columns.text else "no texts"
    about = f", question={question}" if question else ""
    file.notes += [f"An export from {export.tool}: {text}{about}.", *[ONLY_SPANS] * bool(marking)]
    inputs = [name for name in export.task_fields() if name in (*columns.extras, *columns.id)]
    inputs = ["id", *(name for name in inputs if name not in columns.text)]
    spans_of = _span_reader(table, data.columns.spans or marking, reachable)
    for entry, row, item in _items(export, file):
        _describe_item(export, file, entry, item, inputs)
        if not entry.answers:
            file.leave_out(entry.number, "no annotation")
        for answer in entry.answers:
            who = file.annotator((row.get(annotator) if annotator else None) or answer.annotator)
            spans = spans_of(entry.number, answer, row)
            vote = Vote(item, entry.number, who, answer.seconds, answer.time, spans)
            vote.text = file.text(entry.number, row) if spans else ()
            file.add_traits(who, row)
            if marking and spans is not None and answer.left_out in ("", ABOUT_A_REGION):
                file.add_vote(vote, marked_or_not(spans))
            elif answer.left_out:
                file.unlabelled.append((vote, answer.left_out))
            elif answer.values and question and question not in answer.values:
                file.leave_out(entry.number, OTHER_QUESTION)
            elif (cell := answer_of and answer_of(entry.number, answer, row)) in (
                None,
                "",
                [],
                [""],
            ):
                file.unlabelled.append((vote, NO_LABEL))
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
            if vote.annotator and reason != NO_LABEL:
                vote.item.also_asked += (vote.annotator,)


def _with_only_spans(file: VoteFile) -> list[Vote]:
    unlabelled = (vote for vote, why in file.unlabelled if why in (ABOUT_A_REGION, NO_LABEL))
    return [vote for vote in unlabelled if vote.spans is not None]


def _describe_item(
    export: ToolExport, file: VoteFile, entry: ExportRow, item: ItemBuilder, inputs: list[str]
) -> None:
    """Record an entry's task data and known answer, and whether it still awaits a vote."""
    table, is_returned = export.table, entry.number in file.returned_rows
    if item.task_data is None and export.sets_inputs_apart:
        cells = {name: entry.cells[name] for name in inputs if name in entry.cells}
        if is_returned and "voted_by" in entry.cells:
            cells.pop("priority", None)
        if export.id_is_input:
            cells["id"] = entry.id
        item.task_data = {
            name: cell if table.is_typed else export.as_imported(cell)
            for name, cell in cells.items()
            if trimmed(cell) or (table.is_typed and cell == entry.cells.get(name))
        }
    if file.question.name in entry.gold:
        gold = entry.gold[file.question.name]
        if decision := file.labels.parse(gold, table.place(entry.number)):
            authors = (each.annotator for each in entry.answers if each.values is entry.gold)
            item.decision, item.decided_by = decision, trimmed(next(authors, ""))
        if not (file.columns.gold or (is_returned and item.gold)):
            file.add_gold(entry.number, item, gold)
    item.is_pending |= is_returned and all(answer.left_out for answer in entry.answers)


def _marking_question(export: ToolExport, data: DataSettings) -> str | None:
    """The span question that data.columns.label names, so that to mark is the vote."""
    label, questions = data.columns.label, [question.name for question in export.questions]
    if not label or named(label, questions):
        return None
    return named(label, [*as_list(data.columns.spans), *export.span_questions])


def _span_reader(
    table: Table, wanted: str | None, reachable: list[str]
) -> Callable[[int, ToolAnswer, Row], GivenSpans | None]:
    """Those of the question or the column that the key names, or else of all the questions."""
    column = wanted and named(wanted, reachable)

    def spans_of(number: int, answer: ToolAnswer, row: Row) -> GivenSpans | None:
        if answer.spans is None:
            return spans_in(row.get(column), table.place(number)) if column else None
        own = answer.spans.items()
        return [s for name, spans in own if not wanted or named(wanted, [name]) for s in spans]

    return spans_of


def _items(export: ToolExport, file: VoteFile) -> Iterator[tuple[ExportRow, Row, ItemBuilder]]:
    """Each entry with its item. The tasks that we sent out come last, and join the user's own.

    They may know the item by the tool's number or by the user's id, whichever it had then. An
    export may have neither, as JSON-MIN has lost the user's: then a text that comes once will do.
    """
    columns, returned = file.columns, []
    own: dict[tuple[str, Text], str] = {}
    by_text: dict[Text, set[str]] = {}

    def names(entry: ExportRow, row: Row, *ids: Any) -> list[tuple[str, Text]]:
        text = comparable(file.text(entry.number, row))
        ids += tuple(map(row.get, ("id", *columns.id[:1])))
        return [(id_, text) for id_ in map(trimmed, ids) if id_]

    for entry in export.entries():
        row = {**entry.row, **entry.cells}
        if file.is_returned(row):
            returned.append((entry, row))
            continue
        item = file.item(entry.number, row, entry.id)
        if columns.returned_id:
            for name in names(entry, row, entry.id):
                own.setdefault(name, item.id)
            own[item.id.strip(), comparable(item.text)] = item.id
            by_text.setdefault(comparable(item.text), set()).add(item.id)
        yield entry, row, item
    for entry, row in returned:
        if "voted_by" in row:  # the release that sent it wrote its own priority over the user's
            row |= {"priority": None, "voted_by": None}
        sent = row[columns.returned_id]
        known = [own[name] for name in names(entry, row, sent) if name in own]
        text = comparable(file.text(entry.number, row))
        if any(text) and len(by_text.get(text, ())) == 1:
            known += by_text[text]
        row[columns.returned_id] = next(iter(known), sent)
        yield entry, row, file.item(entry.number, row, entry.id)


def without_prefix(name: str) -> str:
    """A column by the name that it had before a tool added `Input.` or `OUTPUT:`."""
    return re.sub(r"(?i)^(input|answer|output)[.:]", "", name)


def _item_columns(export: ToolExport, data: DataSettings, reachable: list[str]) -> ItemColumns:
    short = {
        role: [without_prefix(name) for name in as_list(getattr(data.columns, role))]
        for role in ("text", "id")
    }
    short = {r: names for r, names in short.items() if all(named(n, reachable) for n in names)}
    data = data.model_copy(update={"columns": data.columns.model_copy(update=short)})
    columns = given_columns(reachable, data, export.table.source)
    if not columns.text:
        ours = SENT_WITH_A_TASK if columns.returned_id else ()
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


def _answer_reader(
    export: ToolExport, data: DataSettings, file: VoteFile, reachable: list[str]
) -> Callable[[int, ToolAnswer, Row], Any]:
    """Settles the file's question, and gives the function that finds the answer to it."""
    table, label = export.table, data.columns.label
    questions = {question.name: question for question in export.questions}
    is_returned = bool(file.columns.returned_id)  # then the keys may be for another file
    choices = data.columns.choices or []
    asked = {
        without_prefix(name): named_question(without_prefix(name), list(questions)) or ""
        for name in choices
    }
    if asked and all(asked.values()):  # each box is a question of its own
        file.question = DeclaredScale(boxes=list(asked))
        return lambda number, answer, _: ticked_columns(
            {box: answer.values.get(name) for box, name in asked.items()},
            list(asked),
            table.place(number),
        )
    if choices and (not is_returned or named(choices[0], reachable)):
        boxes = [required("choices", name, reachable, table.source) for name in choices]
        file.question = DeclaredScale(boxes=boxes)
        return lambda number, _, row: ticked_columns(row, boxes, table.place(number))
    given = data.question or (label and named(without_prefix(label), list(questions)))
    column = None if given or not label else named(label, reachable)
    if label and not (given or column or is_returned):
        given = label
    if not given and export.likeliest:
        file.question = questions[export.likeliest]
        rivals = [name for name in questions if name != export.likeliest]
        file.guesses.append(
            f"Read {export.likeliest} as the answer, and not {listed(rivals)}. "
            f"For another, add {key('question', rivals[0])}"
        )
    elif questions:
        wanted = given and without_prefix(given)
        name = one_question(list(questions), wanted, table.source, export.advice)
        file.question = questions[name or ""]
    if column:
        file.columns.extras = [name for name in file.columns.extras if name != column]
        return lambda _, answer, row: row.get(column)
    return lambda _, answer, row: answer.values.get(file.question.name)
