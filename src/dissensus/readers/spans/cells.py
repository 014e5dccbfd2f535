"""From a cell that lists spans to those spans, with their offsets as the file has them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from dissensus.data.spans import UNLABELLED
from dissensus.data.words import encodable
from dissensus.errors import DissensusError
from dissensus.readers.spans.units import PLAIN, Units
from dissensus.readers.tables import as_number, as_text, structured, trimmed

# What tools call each part of a span.
STARTS, ENDS = ("start", "start_offset", "begin"), ("end", "end_offset", "finish", "stop")
LABELS = (
    *("span_label", "span_type", "label", "labels", "annotation", "name"),
    *("category", "type", "tag", "entity", "class"),
)
QUOTES, FIELDS = ("span_text", "quote", "text", "span"), ("field", "target_field")
SHAPES = '{"start": 0, "end": 4, "label": "A"}, [0, 4, "A"] or [0, 4]'


class GivenSpan(NamedTuple):
    start: int
    end: int
    label: str
    place: str  # its file and line
    quote: str = ""  # the words that the file says it covers
    field: str = ""  # of the item's text, if the file says
    units: Units = PLAIN


GivenSpans = list[GivenSpan]


def spans_in(cell: Any, place: str) -> GivenSpans | None:
    """None for an empty cell, which is no judgement."""
    listed = structured(cell.strip() if isinstance(cell, str) else cell)
    if not isinstance(listed, list | tuple):
        if trimmed(listed):
            raise _no_spans(cell, place)
        return None
    return [span for entry in listed for span in _of_entry(entry, place, PLAIN)]


def tool_spans(listed: Any, place: str, units: Units = PLAIN) -> GivenSpans:
    """Of a tool's list of regions, those in a text. Others are boxes, or stretches of sound."""
    entries = map(_by_name, listed if isinstance(listed, list) else ())
    in_text = (e for e in entries if all(type(_first(e, names)) is int for names in (STARTS, ENDS)))
    return [span for entry in in_text for span in _of_entry(entry, place, units)]


def lists_spans(cell: Any) -> bool:
    listed = structured(cell)
    entries = map(_by_name, listed if isinstance(listed, list | tuple) else ())
    return any(all(offset(_first(e, at)) is not None for at in (STARTS, ENDS)) for e in entries)


def _by_name(entry: Any) -> Mapping[str, Any]:
    if isinstance(entry, list | tuple) and len(entry) in (2, 3):
        return dict(zip(("start", "end", "label"), entry, strict=False))
    return entry if isinstance(entry, Mapping) else {}


def _of_entry(given: Any, place: str, units: Units) -> GivenSpans:
    """One for each of its labels."""
    entry = _by_name(given)
    start, end = (offset(_first(entry, names)) for names in (STARTS, ENDS))
    if start is None or end is None:
        raise _no_spans(given, place)
    labels = _first(entry, LABELS)
    quote, field = (as_text(_first(entry, names)) for names in (QUOTES, FIELDS))
    return [
        GivenSpan(start, end, label_of(label), place, quote, field, units)
        for label in (
            labels if isinstance(labels, list) and labels else [None if labels == [] else labels]
        )
    ]


def offset(cell: Any) -> int | None:
    number = cell if type(cell) is int else as_number(cell)
    return None if number is None or number % 1 else int(number)


def label_of(cell: Any) -> str:
    return encodable(trimmed(cell)) or UNLABELLED


def _first(entry: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    return next((entry[name] for name in names if entry.get(name) is not None), None)


def _no_spans(found: Any, place: str) -> DissensusError:
    return DissensusError(
        f"{place}: found {as_text(found)[:60]} in place of a span. A cell lists its spans, "
        f"each as {SHAPES}."
    )
