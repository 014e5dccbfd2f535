"""The column names that the docs define. No other name decides how a table is read."""

import re
from collections.abc import Iterable

from dissensus.readers.columns.roles import AUTHORS, USUAL, first_named, plain
from dissensus.readers.plain.profile import Column

LABELS = "label vote annotation answer rating judgement judgment choice annotatorlabel"
PEOPLE = "annotator ann rater worker coder judge labeler labeller turker"
SECONDS = ("seconds", "lead_time", "work_time_in_seconds", "time_spent", "time_taken")
OFFSETS = {"start", "start_offset"}  # among the fields of a span
QUESTIONS = ("question", "task", "aspect", "criterion", "dimension")
# A column with one of these words in its name sums the votes up, or is about the act of voting.
SUMMARIES = (
    "gold majority final consensus truth adjudicated agreement disagreement total sum mean average "
    "avg median mode"
)
CIRCUMSTANCES = (
    "time timestamp date created updated submitted started seconds duration confidence note notes"
)
_SEAT = re.compile(r"(?P<stem>[a-z]+)( id| name)? (?P<seat>\d+|[a-z]|[a-z] \d+)( id| name| label)?")


def words(name: str) -> list[str]:
    """The words and numbers of a name such as "startDate" or "rude_G1"."""
    return re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def has_word(column: Column, vocabulary: str) -> bool:
    return not set(words(column.field)).isdisjoint(vocabulary.split())


def is_label(column: Column) -> bool:
    return plain(column.field).removesuffix("s") in LABELS.split()


def is_seat(column: Column, stems: str) -> bool:
    """Such as rater_1, annotator_b or worker_id_2."""
    match = _SEAT.fullmatch(" ".join(words(column.field)))
    return bool(match and match["stem"] in stems.split())


def is_author(column: Column) -> bool:
    return plain(column.field) in AUTHORS


def usual_column(role: str, columns: Iterable[Column]) -> Column | None:
    by_field = {column.field: column for column in columns}
    return by_field.get(first_named(USUAL[role].split(), list(by_field)) or "")
