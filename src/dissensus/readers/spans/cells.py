"""Parse a cell that lists spans, with the offsets as the file has them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dissensus.data.spans import UNLABELLED
from dissensus.data.words import encodable
from dissensus.errors import DissensusError
from dissensus.readers.columns.roles import USUAL
from dissensus.readers.spans.units import DEFAULT_UNITS, Units
from dissensus.readers.tables import as_number, as_text, structured, trimmed

# What tools call each part of a span.
STARTS, ENDS = USUAL["start"].split(), USUAL["end"].split()
LABELS, QUOTES = USUAL["span label"].split(), USUAL["quote"].split()
FIELDS = ("field", "target_field")
SHAPES = '{"start": 0, "end": 4, "label": "A"}, [0, 4, "A"] or [0, 4]'
MARKED, UNMARKED = "marked", "unmarked"
ONLY_SPANS = 'Only spans were asked for, so a vote is "marked" if it has any, or else "unmarked".'
ABOUT_A_REGION = "spans, or choices on regions, are not votes on the whole text"
NO_OFFSETS = "a span whose offsets are not whole numbers"


class GivenSpan(NamedTuple):
    """A span as the file gives it, before its offsets are converted to code points."""

    start: int
    end: int
    label: str
    place: str  # its file and line
    quote: str = ""  # the words that the file says it covers
    field: str = ""  # the field of text that it is in, if the file says
    units: Units = DEFAULT_UNITS
    problem: str = ""  # why it cannot be placed, if the reader knows already


GivenSpans = list[GivenSpan]


def spans_in(cell: Any, place: str) -> GivenSpans | None:
    """Parse a plain table's cell. Return None if it is empty, which means not asked."""
    listed = structured(cell.strip() if isinstance(cell, str) else cell)
    if not isinstance(listed, list | tuple):
        if trimmed(listed):
            raise _no_spans(cell, place)
        return None
    spans = [span for entry in listed for span in _of_entry(entry, place, DEFAULT_UNITS)]
    if any(span.problem for span in spans):
        raise _no_spans(next(entry for entry in listed if not lists_spans([entry])), place)
    return spans


def tool_spans(listed: Any, place: str, units: Units = DEFAULT_UNITS) -> GivenSpans:
    """Parse the regions of a tool's list that have a start and an end, unlike boxes in images."""
    entries = map(_by_name, listed if isinstance(listed, list) else ())
    in_text = (e for e in entries if None not in (_first(e, STARTS), _first(e, ENDS)))
    return [span for entry in in_text for span in _of_entry(entry, place, units)]


def marked_or_not(spans: GivenSpans | None) -> str | None:
    """Return the vote of an annotator who was asked only for spans."""
    return None if spans is None else MARKED if spans else UNMARKED


def lists_spans(cell: Any) -> bool:
    listed = structured(cell)
    entries = map(_by_name, listed if isinstance(listed, list | tuple) else ())
    return any(all(offset(_first(e, at)) is not None for at in (STARTS, ENDS)) for e in entries)


def _by_name(entry: Any) -> Mapping[str, Any]:
    if isinstance(entry, list | tuple) and len(entry) in (2, 3):
        return dict(zip(("start", "end", "label"), entry, strict=False))
    return entry if isinstance(entry, Mapping) else {}


def _of_entry(given: Any, place: str, units: Units) -> GivenSpans:
    """Parse one entry into a span for each of its labels."""
    entry = _by_name(given)
    start, end = (offset(_first(entry, names)) for names in (STARTS, ENDS))
    if start is None or end is None:
        return [GivenSpan(0, 0, UNLABELLED, place, problem=NO_OFFSETS)]
    labels = _first(entry, LABELS)
    labels = (labels or [None]) if isinstance(labels, list) else [labels]
    quote, field = (as_text(_first(entry, names)) for names in (QUOTES, FIELDS))
    return [GivenSpan(start, end, label_of(x), place, quote, field, units) for x in labels]


def offset(cell: Any) -> int | None:
    number = cell if type(cell) is int else as_number(cell)
    return None if number is None or number % 1 else int(number)


def label_of(cell: Any) -> str:
    return encodable(trimmed(cell)) or UNLABELLED


def _first(entry: Mapping[str, Any], names: Sequence[str]) -> Any:
    return next((entry[name] for name in names if entry.get(name) is not None), None)


def _no_spans(found: Any, place: str) -> DissensusError:
    return DissensusError(
        f"{place}: found {as_text(found)[:60]} in place of a span. A cell lists its spans, "
        f"each as {SHAPES}."
    )
