"""Argilla's records, nested or flattened. Suggestions are a model's, and are not votes."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.readers.columns.items import possible_texts, text_key, usual_texts
from dissensus.readers.columns.roles import RETURNED_ID
from dissensus.readers.spans.cells import ABOUT_A_REGION, GivenSpans, tool_spans
from dissensus.readers.spans.units import BROWSER_UNITS, UTF16, to_code_points, word_fit
from dissensus.readers.tables import Row, Table, as_text, listed, structured, trimmed
from dissensus.readers.tools.export import ExportRow, ToolAnswer, ToolExport, columns_of

UNUSABLE = {"draft": "a draft", "edited": "a draft", "discarded": "discarded by the annotator"}
TOOL_KEYS = {"id", "external_id", "status", "_server_id", "inserted_at", "updated_at"}
TOOL_KEYS |= {"fields", "metadata", "vectors", "responses", "suggestions"}
# Before it had questions, a record had one annotation, beside a model's prediction.
EARLY_KEYS = {"annotation", "annotation_agent", "prediction", "prediction_agent", "inputs"}
EARLY_KEYS |= {"multi_label", "explanation", "event_timestamp", "metrics"}
EARLY_SIGNATURE = {"annotation", "annotation_agent", "status"}
SIGNATURES = ({"fields", "responses"}, {"_server_id"}, EARLY_SIGNATURE)
_OF_A_QUESTION = re.compile(r".+(\.responses(\.\w+)?|[.-]suggestion([.-]\w+)?)")


def _fits(table: Table) -> bool:
    has_signature = any(signature <= set(table.columns) for signature in SIGNATURES)
    is_flat = any(x.endswith((".responses.users", "-suggestion-metadata")) for x in table.columns)
    lists = [name for name in table.columns if name.endswith(".responses")]
    cells = (structured(row.get(name)) for row in table.sample[:50] for name in lists)
    has_lists = any(isinstance(cell, list) for cell in cells)
    return has_signature or is_flat or has_lists


def read(table: Table, data: DataSettings) -> ToolExport | None:
    if not _fits(table):
        return None
    # Version 1 flattens a question to a column of its bare name, beside `name-suggestion`.
    bare = [name for name in table.columns if f"{name}-suggestion" in table.columns]
    is_early = set(table.columns) >= EARLY_SIGNATURE
    tool = {*TOOL_KEYS, *bare, *(EARLY_KEYS if is_early else ())}
    flat = [n for n in table.columns if n not in tool and not _OF_A_QUESTION.fullmatch(n)]
    entries, fields = [], dict[str, None]()
    is_rating: dict[str, bool] = {}  # only a rating's values are integers
    for number, row in table.rows():
        with table.expecting("an Argilla record", number):
            answers = _answers(_responses(row, bare, is_early), table.place(number))
            shown = dict(structured(row.get("inputs" if is_early else "fields")) or {})
            metadata = dict(structured(row.get("metadata")) or {})
        shown = {name: _chat_as_text(cell) for name, cell in shown.items()}
        fields.update({name: None for name, cell in shown.items() if isinstance(cell, str)})
        for question, value in (pair for answer in answers for pair in answer.values.items()):
            if value not in (None, []):
                is_rating.setdefault(question, type(value) is int)
        cells = {**metadata, **{name: _chat_as_text(row.get(name)) for name in flat}, **shown}
        id_ = trimmed(row.get("external_id")) or trimmed(row.get("id")) or None
        entries.append(ExportRow(number, id_, cells, answers, row=row))
    columns = columns_of(entries)
    texts = [name for name in fields if name != RETURNED_ID]
    export = ToolExport("Argilla", table, columns, list(is_rating), lambda: entries, texts)
    export.ratings = [name for name, rated in is_rating.items() if rated]
    if not (texts or data.columns.text or usual_texts(columns, export.sample)):
        export.texts = possible_texts(columns, export.sample)
        export.guesses.append(
            f"A flattened record does not say which its fields are, so {listed(export.texts)} "
            f"were read. For others, change {text_key(export.texts)}"
        )
    texts = export.texts or possible_texts(columns, export.sample)
    export.guesses += _assign_fields(entries, texts)
    return export


def _assign_fields(entries: list[ExportRow], fields: list[str]) -> list[str]:
    """Put each span question in the field whose words it fits, since a record does not say."""
    asked: dict[str, list[tuple[Row, GivenSpans]]] = {}
    for entry in entries if fields[1:] else ():
        for answer in entry.answers:
            for question, spans in (answer.spans or {}).items():
                asked.setdefault(question, []).append((entry.cells, spans))
    guesses = []
    for question, marked in asked.items():
        fits = Counter(dict.fromkeys(fields, 0))
        for (cells, spans), field in product(marked, fields):
            text = as_text(cells.get(field))
            places = (to_code_points(text, span.start, span.end, UTF16) for span in spans)
            fits[field] += sum(word_fit(text, place) == 2 for place in places)
        (field, most), (_, next_most) = fits.most_common(2)
        if most > 2 * next_most:
            guesses.append(f"Read the spans of {question} in {field}, whose words they fit.")
            for _, spans in marked:
                spans[:] = [span._replace(field=field) for span in spans]
    return guesses


def _chat_as_text(cell: Any) -> Any:
    """Write a chat with a line for each turn. Any other cell is unchanged."""
    turns = cell if isinstance(cell, list) else []
    if turns and all(isinstance(turn, dict) and "content" in turn for turn in turns):
        return "\n".join(f"{turn.get('role')}: {turn['content']}" for turn in turns)
    return cell


def _answers(responses: Iterator[tuple[str, Row]], place: str) -> list[ToolAnswer]:
    """Group responses into an answer for each user. Those that name no user stay apart."""
    answers: dict[object, tuple[str, str, Row, Row]] = {}
    for position, (question, response) in enumerate(responses):
        user, value = trimmed(response.get("user_id")), response.get("value")
        user = "" if user == "None" else user
        reason = UNUSABLE.get(trimmed(response.get("status")).lower(), "")
        *_, values, spans = answers.setdefault((user or position, reason), (user, reason, {}, {}))
        if isinstance(value, list) and any(isinstance(x, dict) and "start" in x for x in value):
            spans[question] = tool_spans(value, place, BROWSER_UNITS)
        else:
            values[question] = value
    return [
        ToolAnswer(user, values, left_out=why or ABOUT_A_REGION * (not values), spans=spans)
        for user, why, values, spans in answers.values()
    ]


def _responses(row: Row, bare: list[str], is_early: bool) -> Iterator[tuple[str, Row]]:
    """Yield each of a record's responses with its question, in whichever form it is stored."""
    by_question = structured(row.get("responses")) or {}
    if isinstance(by_question, list):  # the server groups them by user
        for response in by_question:
            for question, answer in (response.get("values") or {"": {}}).items():
                yield question, response | (answer or {})
        by_question = {}
    by_question = by_question | {question: structured(row.get(question)) for question in bare}
    for name in row:
        if name.endswith(".responses") and (values := structured(row[name])):
            lists = (structured(row.get(f"{name}.{part}")) for part in ("users", "status"))
            users, statuses = (own or [None] * len(values) for own in lists)
            flattened = {"user_id": users, "value": values, "status": statuses}
            by_question[name.removesuffix(".responses")] = flattened
    for question, given in by_question.items():
        if isinstance(given, dict):  # a list for each field, as Arrow stores a list of objects
            rows = zip(*given.values(), strict=True)
            given = [dict(zip(given, parts, strict=True)) for parts in rows]
        yield from ((question, response) for response in given or ())
    if is_early:
        response = {"user_id": row.get("annotation_agent"), "status": row.get("status")}
        yield "annotation", response | {"value": structured(row.get("annotation"))}
