"""`ToolExport`: the common form into which each annotation tool's reader puts its export."""

import math
import re
import string
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from dissensus.data.annotations import NOTHING
from dissensus.errors import Question
from dissensus.readers.columns.items import usual_texts
from dissensus.readers.columns.roles import JUDGEMENTS, RETURNED_ID
from dissensus.readers.spans.cells import GivenSpans
from dissensus.readers.tables import SAMPLED_ROWS, Row, Table, as_text, structured
from dissensus.readers.votes.labels import label_key
from dissensus.readers.votes.vote_file import Snapshot


class ToolAnswer(NamedTuple):
    """One annotator's work on one item."""

    annotator: Any
    values: Mapping[str, Any] = NOTHING  # by question
    seconds: float = math.nan
    left_out: str = ""  # why it does not count as a vote, if it does not
    time: float = math.nan  # when it was last changed
    spans: Mapping[str, GivenSpans] | None = None  # by question; None if none could be marked


class ExportRow(NamedTuple):
    """One row of an export. An item may have several."""

    number: int
    id: Any  # the tool's id for the item
    cells: Row  # the item's own data, without the tool's columns
    answers: list[ToolAnswer]
    gold: Mapping[str, Any] = NOTHING  # by question: the tool's ground truth, or a review's
    row: Mapping[str, Any] = NOTHING  # as it is in the file, for keys that name a column there


@dataclass
class ToolExport:
    """A tool's export in a common form: its questions, and its rows with their answers."""

    tool: str
    table: Table
    columns: list[str]  # the keys of the entries' cells
    questions: list[str]
    entries: Callable[[], Iterable[ExportRow]]
    texts: list[str] = field(default_factory=list)  # the fields of text, if the tool declares them
    likeliest: str = ""  # the question to read, if the export does not mark its questions
    guesses: list[str] = field(default_factory=list)
    ratings: Collection[str] = ()  # the questions whose answers are ordered
    boxes: Mapping[str, list[str]] = field(default_factory=dict)  # by question, its checkboxes
    advice: str = ""  # an alternative, for a user who is asked to pick a question
    doubt: Question | None = None  # to ask before the votes are read
    skipped: list[tuple[int, str]] = field(default_factory=list)  # rows that are about no item
    inputs: Collection[str] | None = None  # the columns known to hold no answer, if the tool says
    id_column: str = ""  # the user's own ids, if they replace the tool's
    id_is_input: bool = False  # whether the export writes a task's own `id` over the tool's
    is_partial: bool = False  # whether a project has such a file for each user or annotation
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
        """Return the inputs that a new task may show: those that hold no judgement of the item."""
        answers = (a for entry in islice(self.entries(), SAMPLED_ROWS) for a in entry.answers)
        given = (value for answer in answers for value in answer.values.values())
        labels = {label_key(as_text(x)) for y in given for x in (y if isinstance(y, list) else [y])}
        names = [x for x in self.inputs or () if x not in ("id", "voted_by", RETURNED_ID)]
        cells = {x: [self.as_imported(row.get(x)) for row in self.sample] for x in names}
        filled = [name for name in names if any(map(as_text, cells[name]))]
        return [name for name in filled if not _holds_judgement(name, cells[name], labels)]

    def text_columns(self) -> list[str]:
        """Return the columns of text, or none if it is not clear which they are."""
        only = self.columns if len(self.columns) == 1 else []
        return self.texts or usual_texts(self.columns, self.sample) or only


def columns_of(entries: Iterable[ExportRow]) -> list[str]:
    return list(dict.fromkeys(name for entry in entries for name in entry.cells))


def without_prefix(name: str) -> str:
    """Remove a prefix that a tool adds to a column's name, such as `Input.` or `OUTPUT:`."""
    return re.sub(r"(?i)^(input|answer|output)[.:]", "", name)


def _holds_judgement(name: str, cells: list[Any], labels: set[str]) -> bool:
    """Return whether a field, or any field nested in it, is named or filled like a judgement."""
    values, nested = [], defaultdict(list)
    for cell in map(structured, cells):
        if isinstance(cell, dict):
            for key, part in cell.items():
                nested[str(key)].append(part)
        elif isinstance(cell, list):
            nested[""] += cell
        elif as_text(cell):
            values.append(cell)
    words = {label_key(text.strip(string.punctuation) or text) for text in map(as_text, values)}
    are_scores = all(isinstance(x, int | float) and 0 <= x <= 1 for x in values)
    has_fractions = are_scores and words - {"0", "1", "true", "false"}
    if JUDGEMENTS.search(name) or (words and words <= labels) or has_fractions:
        return True
    return any(_holds_judgement(key, own, labels) for key, own in nested.items())
