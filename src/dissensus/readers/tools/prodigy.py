"""Prodigy's JSONL export: a line for each judgement or, after `review`, for each item."""

import re
from collections.abc import Iterator

from dissensus.config.data import DataSettings
from dissensus.errors import Question
from dissensus.readers.columns.roles import JUDGEMENTS, VOTE_METADATA, has_word, key
from dissensus.readers.spans.cells import ABOUT_A_REGION, GivenSpans, tool_spans
from dissensus.readers.tables import Row, Table, as_text, listed, structured
from dissensus.readers.tools.export import ExportRow, ToolAnswer, ToolExport
from dissensus.readers.votes.labels import NOTHING_TICKED

TOOL = "Prodigy"
DECISION = "the reviewer's decision, made from the votes"
UNNAMED = ""  # the question of a line that has no `label`
TOOL_KEYS = {"answer", "accept", "label", "options", "config", "meta", "score", "priority"}
TOOL_KEYS |= {"spans", "tokens", "relations", "versions", "sessions", "default", "view_id"}
TOOL_KEYS |= {"flagged", "user_input"}
REGION_VIEWS = ("ner", "spans", "pos", "dep", "relations", "image_manual", "audio_manual")
TEXT_VIEWS = ("classification", "text", "html", "choice")
MANUAL_VIEWS = ("ner_manual", "spans_manual", "pos_manual")
MIXED_VIEWS = ("", "blocks", "pages", "relations", "review")  # with tokens, they edit spans too
_STAMP = re.compile(r"[-_ ]?\d{4}-\d\d-\d\d[_T ]\d\d[-:]\d\d[-:]\d\d")


def read(table: Table, data: DataSettings) -> ToolExport | None:
    """Read the options in `accept` as the label, or else the answer itself: accept or reject."""
    if not {"_input_hash", "answer"} <= set(table.columns):
        return None
    columns = dict.fromkeys(_cells(dict.fromkeys(table.columns)))
    asked: set[str] = set()
    for _, row in table.rows() if {"meta", "label", "versions"} & set(table.columns) else ():
        columns.update(dict.fromkeys(_meta(row)))
        asked.update(as_text(judged.get("label")) for judged in _judgements(row))
    names = sorted(asked - {UNNAMED}) or [UNNAMED]
    is_typed = not data.columns.label and _only_asks_to_type(table)
    sessions = {as_text(who) for row in table.sample for who in _annotators(row, False)}
    is_one_persons = len({_STAMP.sub("", session) for session in sessions}) == 1
    judges_spans = not data.columns.id and _judges_spans(table)

    def entries() -> Iterator[ExportRow]:
        for number, row in table.rows():
            answers = []
            for judged in _judgements(row):
                with table.expecting("a line of Prodigy's", number):
                    spans = _spans(judged, row, table.place(number))
                answer = _answer(judged, names, bool(data.columns.label))._replace(spans=spans)
                sessions = _annotators(judged, is_version=judged is not row)
                answers += [answer._replace(annotator=_person(x, is_one_persons)) for x in sessions]
            if is_typed:
                answers = [ToolAnswer(None, left_out="a typed text is not a vote")]
            if judges_spans and row.get("spans"):
                answers = [ToolAnswer(None, left_out=ABOUT_A_REGION)]
            decision = _answer(row, names, False).values if row.get("versions") else {}
            if row.get("versions"):
                answers.append(ToolAnswer(None, left_out=DECISION))
            yield ExportRow(number, row.get("_input_hash"), _cells(row), answers, decision, row=row)

    export = ToolExport(TOOL, table, list(columns), names, entries, is_partial=True)
    if not data.columns.id and (differing := _fields_outside_the_hash(table)):
        texts = export.text_columns()
        export.doubt = Question(
            f"In {table.source}, someone answers one text twice, with another {listed(differing)}.",
            {
                "They are different items": [key("columns.id", [*texts, *differing])],
                "They are one item, and the last vote counts": [key("columns.id", "_input_hash")],
            },
        )
    return export


def _fields_outside_the_hash(table: Table) -> list[str]:
    """Return the inputs that differ between one person's tasks with the same input hash."""
    first: dict[tuple[str, ...], Row] = {}
    differing: dict[str, None] = {}
    for _, row in table.rows():
        task = (row.get("_input_hash"), row.get("label"), _annotators(row, False)[0])
        earlier = first.setdefault(tuple(map(as_text, task)), cells := _cells(row))
        differing |= {x: None for x, cell in cells.items() if earlier.get(x, cell) != cell}
    return [x for x in differing if not (has_word(x, VOTE_METADATA) or JUDGEMENTS.search(x))]


def _cells(row: Row) -> Row:
    return _meta(row) | {k: v for k, v in row.items() if k not in TOOL_KEYS and k[:1] != "_"}


def _meta(row: Row) -> Row:
    meta = structured(row.get("meta"))
    return meta if isinstance(meta, dict) else {}


def _judgements(row: Row) -> list[Row]:
    """Return a line's judgements. A review has one in `versions` for each different answer."""
    versions = structured(row.get("versions"))
    if not (isinstance(versions, list) and versions):
        return [row]
    shown = {name: row[name] for name in ("options", "label") if name in row}
    return [shown | version for version in versions if isinstance(version, dict)]


def _annotators(judged: Row, is_version: bool) -> list[object]:
    if is_version and isinstance(judged.get("sessions"), list) and judged["sessions"]:
        return judged["sessions"]
    return [judged.get("_annotator_id") or judged.get("_session_id")]


def _person(session: object, is_one_persons: bool) -> object:
    """Return the name in a session's id, without the timestamp that an unnamed session gets."""
    if not (isinstance(session, str) and _STAMP.search(session)):
        return session
    return None if is_one_persons else _STAMP.sub("", session)


def _answer(judged: Row, questions: list[str], has_label_key: bool) -> ToolAnswer:
    answer, accepted = judged.get("answer"), structured(judged.get("accept"))
    chose_nothing = accepted == [] and judged.get("_view_id") == "choice"
    has_options = bool(accepted) or judged.get("options") not in (None, "") or chose_nothing
    is_manual = judged.get("_view_id") in MANUAL_VIEWS and not has_label_key
    if answer == "ignore" or (answer == "reject" and (has_options or is_manual)):
        return ToolAnswer(None, left_out=f"the answer is {answer}")
    if not (has_options or has_label_key) and _marks_regions(judged):
        return ToolAnswer(None, left_out=ABOUT_A_REGION)
    label = as_text(judged.get("label"))
    vote = (accepted or NOTHING_TICKED) if has_options else answer
    return ToolAnswer(None, dict.fromkeys([label] if label else questions, vote))


def _spans(judged: Row, row: Row, place: str) -> dict[str, GivenSpans] | None:
    """Return the spans that the annotator could edit and accepted, unlike a model's suggestions.

    `token_start` and the inclusive `token_end` stand in for missing offsets.
    """
    view = as_text(judged.get("_view_id") or judged.get("view_id") or row.get("_view_id"))
    tokens = structured(judged.get("tokens") or row.get("tokens"))
    is_editable = view in MANUAL_VIEWS or (view in MIXED_VIEWS and bool(tokens))
    if judged.get("answer") != "accept" or not (is_editable or _is_bare(judged, view)):
        return None
    given = structured(judged.get("spans")) or []
    spans = [span if "start" in span else span | _edges(span, tokens) for span in given]
    return {"spans": tool_spans(spans, place)}


def _is_bare(judged: Row, view: str) -> bool:
    """Return whether a line lists spans and names no view, as in older versions."""
    spans = structured(judged.get("spans"))
    is_listed = isinstance(spans, list) and not any("points" in span for span in spans)
    return not view and is_listed and not judged.get("label")


def _edges(span: Row, tokens: list[Row]) -> Row:
    return {"start": tokens[span["token_start"]]["start"], "end": tokens[span["token_end"]]["end"]}


def _only_asks_to_type(table: Table) -> bool:
    """Return whether the task is to type a text, so that "accept" is not a vote."""
    accepted = [row for row in table.sample if row.get("answer") == "accept"]
    offers_choices = not {"label", "accept", "options"}.isdisjoint(table.columns)
    return bool(accepted) and not offers_choices and all(row.get("user_input") for row in accepted)


def _judges_spans(table: Table) -> bool:
    """Return whether one person is asked about a text again, with other spans marked in it."""
    shown: dict[tuple[str, ...], str] = {}
    names = ("_input_hash", "label", "_annotator_id", "_session_id")
    for _, row in table.rows() if "spans" in table.columns else ():
        spans = as_text(structured(row.get("spans")) or "")
        # A pattern's match only shows why the text was picked.
        if spans and row.get("_view_id") in TEXT_VIEWS and '"pattern"' not in spans:
            asked = tuple(as_text(row.get(name)) for name in names)
            if shown.setdefault(asked, spans) != spans:
                return True
    return False


def _marks_regions(judged: Row) -> bool:
    """Return whether the task is to mark spans, so that "accept" is not a vote."""
    view = as_text(judged.get("_view_id"))
    if view.startswith(REGION_VIEWS):
        return True
    has_spans = any(judged.get(name) is not None for name in ("spans", "tokens", "relations"))
    return has_spans and view not in TEXT_VIEWS and not judged.get("label")
