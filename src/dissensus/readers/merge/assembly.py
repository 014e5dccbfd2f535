"""From what was collected in each file to one set of annotations."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from dissensus.config.data import DataSettings
from dissensus.data.annotations import (
    LABEL_SEPARATOR,
    NO_ANNOTATOR,
    NOTHING,
    Annotations,
    Item,
    LeftOut,
    numbered,
)
from dissensus.data.inputs import Text, is_blank
from dissensus.data.words import encodable
from dissensus.errors import DissensusError
from dissensus.readers.columns.roles import REMARKS, key
from dissensus.readers.columns.texts import possible_texts, text_key
from dissensus.readers.merge.joining import join
from dissensus.readers.merge.machines import Answers, OnlyMachinesError, take_answers
from dissensus.readers.merge.roster import read_roster, unify_names
from dissensus.readers.merge.snapshots import newest
from dissensus.readers.merge.traits import with_traits
from dissensus.readers.spans.votes import votes_spans
from dissensus.readers.tables import Row, as_text, listed, trimmed
from dissensus.readers.tables.table import SAMPLED_ROWS
from dissensus.readers.votes.collector import Collector, ItemBuilder
from dissensus.readers.votes.labels import Label, LabelVocabulary, label_key, parts_of
from dissensus.readers.votes.scales import DeclaredScale, ScaleReader

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}|-?[1-8][0-9]{18}")  # that int64 holds
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|N/A|REF!|VALUE!|ERROR!)")


def assemble(files: list[Collector], data: DataSettings) -> Annotations:
    files, replaced = newest(files)
    roster = read_roster(data)
    unify_names(files, roster)
    joined = join(files, may_name_annotators=data.columns.annotator is None)
    answers = take_answers(joined.drafts, data.machines or (), roster.names)
    machines = sorted({name for by_machine in answers.values() for name in by_machine})
    voted = [draft for draft in joined.drafts if draft.votes]
    if not (voted or machines):
        raise _no_votes(files)
    votes = [vote for draft in voted for vote in draft.votes.values()]
    counted = Counter(vote.label for vote in votes)
    if len(counted) < 2:  # then only the models' answers show what can be said
        counted.update(label for by_machine in answers.values() for label in by_machine.values())
    reader = ScaleReader(counted, files[0].labels.places, _question(files), data)
    position = {label: number for number, label in enumerate(counted)}
    names, annotator = numbered([vote.annotator for vote in votes])
    seconds = np.array([vote.seconds for vote in votes])
    fields = next((file.columns.text for file in files if file.columns.text), [])
    items = _items(joined.drafts, reader, len(fields), answers, files[0].labels)
    varying = _varying(voted)
    notes = replaced + joined.notes + _of_each(files, [file.notes for file in files])
    notes += [*reader.notes, *_remarks(voted, reader), *_voted_again(files, roster.names)]
    if machines:
        notes.append(f"Models, whose answers are no votes: {listed(machines)}.")
    guesses = joined.guesses + _of_each(files, [file.guesses for file in files]) + reader.guesses
    guesses += _doubts(voted, fields, names, annotator, data)
    guesses += _missing_fields(voted, fields)
    spellings = Counter(map(label_key, names))
    if alike := [name for name in names if spellings[label_key(name)] > 1]:
        notes.append(f"Counted as different annotators, though spelt alike: {listed(alike)}.")
    with_text = next((file for file in files if file.columns.text), files[0])
    unread = _unread_texts(with_text, list(items.values())[:SAMPLED_ROWS], varying)
    (notes if data.columns.text else guesses).extend(unread)
    annotators, absent = with_traits(names, files, data, notes)
    marked = votes_spans(voted, fields)
    annotations = Annotations(
        items=[items[draft] for draft in voted],
        annotators=annotators,
        scale=reader.scale,
        item=np.repeat(np.arange(len(voted)), [len(draft.votes) for draft in voted]),
        annotator=annotator,
        value=reader.values(list(counted))[[position[vote.label] for vote in votes]],
        fields=tuple(fields) or ("text",),
        left_out=_left_out(files) + marked.left_out,
        notes=notes + marked.notes,
        guesses=guesses + marked.guesses,
        unvoted=[item for draft, item in items.items() if not draft.votes],
        absent=[annotator for annotator in absent if annotator.name not in machines],
        seconds=None if np.isnan(seconds).all() else seconds,
        spans=marked.spans,
        varying=varying,
        machines=machines,
        names=roster.names,
        capacities=roster.capacities,
        integers=_integers(files, id=[item.id for item in items.values()], annotator=names),
        is_later_round=all(draft.is_copy for draft in joined.drafts),
    )
    if not voted:
        raise OnlyMachinesError(annotations)
    return annotations


def _integers(files: list[Collector], **names: list[str]) -> list[str]:
    return [
        role
        for role, values in names.items()
        if not any(role in file.typed_as_text for file in files)
        and all(map(_INTEGER.fullmatch, values))
    ]


def _question(files: list[Collector]) -> DeclaredScale:
    return DeclaredScale(
        is_rating=any(file.question.is_rating for file in files),
        boxes=[box for file in files for box in file.question.boxes],
    )


def _items(
    drafts: list[ItemBuilder],
    reader: ScaleReader,
    width: int,
    answers: Answers,
    labels: LabelVocabulary,
) -> dict[ItemBuilder, Item]:
    @cache
    def spelt(answer: Label) -> str:
        on_scale = reader.gold(answer)
        return LABEL_SEPARATOR.join(parts_of(answer)).strip() if on_scale is None else on_scale

    names = _unique_names(drafts)
    return {
        draft: Item(
            *names[draft],
            text=draft.text + ("",) * (width - len(draft.text)),
            split=draft.split,
            group=_commonest(draft.groups) if draft.groups else "",
            extras=_extras(draft.extras, labels) if draft.extras else NOTHING,
            gold=reader.gold(draft.gold) if draft.gold else None,
            decision=reader.gold(draft.decision) if draft.decision else None,
            decided_by=draft.decided_by,
            machine_answers={name: spelt(label) for name, label in answers[draft].items()}
            if answers
            else NOTHING,
            task_data=draft.task_data or NOTHING,
            is_pending=draft.is_pending,
            also_asked=draft.also_asked,
        )
        for draft in drafts
    }


def _unique_names(drafts: list[ItemBuilder]) -> dict[ItemBuilder, tuple[str, str]]:
    """Each item's id and key. Where ids collide, the one that a program made gives way."""
    names, taken = {}, set[str]()
    copies: Counter[str] = Counter()
    for draft in sorted(drafts, key=lambda draft: draft.origin == "made"):
        id_, unique = draft.id, draft.id.strip()
        if unique in taken and draft.split:
            unique = f"{draft.split}/{unique}"
        while unique in taken:
            copies[draft.id] += 1
            id_ = unique = f"{draft.id.strip()}~{copies[draft.id] + 1}"
        names[draft] = id_, unique
        taken.add(unique)
    return names


def _extras(rows: list[Row], labels: LabelVocabulary) -> dict[str, str]:
    """Return an item's commonest value in each extra column, ignoring those in `data.missing`."""
    commonest = {
        name: _commonest([labels.without_missing(value) for value in values])
        for name, values in _values(rows).items()
    }
    return {name: value for name, value in commonest.items() if value}


def _values(rows: list[Row]) -> dict[str, list[str]]:
    """The values that an item's rows have in each extra column."""
    values = {}
    for name in dict.fromkeys(chain.from_iterable(rows)):
        cells = [row.get(name) for row in rows]
        if cells.count(cells[0]) == len(cells):
            cells = cells[:1]
        if texts := list(filter(None, map(_extra, cells))):
            values[name] = texts
    return values


def _extra(cell: Any) -> str:
    if isinstance(cell, list):
        cell = LABEL_SEPARATOR.join(map(as_text, cell))
    return trimmed(cell)


def _commonest(values: Sequence[str]) -> str:
    """Of equally common ones, the first in the alphabet."""
    filled = sorted(filter(None, values)) or [""]
    has_mode = 1 < len(set(filled)) < len(filled)
    return encodable(Counter(filled).most_common(1)[0][0] if has_mode else filled[0])


def _varying(drafts: list[ItemBuilder]) -> list[str]:
    """Judged on a sample of the items that have several rows."""
    repeated = [draft for draft in drafts if len(draft.extras) > 1]
    sample = repeated[:: max(1, len(repeated) // (10 * SAMPLED_ROWS))]
    differing = Counter(
        name
        for draft in sample
        for name, values in _values(draft.extras).items()
        if len(set(values)) > 1
    )
    return [name for name, count in differing.items() if 2 * count > len(sample)]


def _unread_texts(file: Collector, items: list[Item], varying: list[str]) -> list[str]:
    """What an annotator wrote about their vote is no field of the item."""
    columns = [
        name for name in file.columns.extras if not (name in varying and REMARKS.search(name))
    ]
    unread = [
        name
        for name in possible_texts(columns, [item.extras for item in items])
        if any(item.extras.get(name, "") not in ("", *map(str.strip, item.text)) for item in items)
    ]
    if not unread:
        return []
    fields = [*file.columns.text, *unread]
    return [f"Text that no model reads is in {listed(unread)}. To read it, add {text_key(fields)}"]


def _doubts(
    drafts: list[ItemBuilder],
    fields: list[str],
    names: list[str],
    voters: np.ndarray,
    data: DataSettings,
) -> Iterator[str]:
    if not data.columns.id and all(len(draft.votes) == 1 for draft in drafts):
        texts = [draft.text for draft in drafts if not is_blank(draft.text)]
        if len(set(texts)) < len(texts):
            by_text = key("columns.id", fields[0] if len(fields) == 1 else fields)
            yield (
                "Every id has one vote, though texts repeat. If the ids only number the rows, "
                f"group the votes by text with {by_text}"
            )
    if names[1:] and names[0] == NO_ANNOTATOR:
        yield (
            f"Votes that name no annotator were counted too: {(voters == 0).sum():,}. "
            "If another column names them, add data.columns.annotator=NAME"
        )


def _missing_fields(drafts: list[ItemBuilder], fields: Sequence[str]) -> Iterator[str]:
    with_text = [draft for draft in drafts if not is_blank(draft.text)] if fields[1:] else []
    for place, name in enumerate(fields):
        if lacking := [draft for draft in with_text if is_blank(draft.text[place : place + 1])]:
            yield (
                f'{lacking[0].table.place(lacking[0].number)}: the field "{name}" is missing, and '
                f"was read as empty. Items like it: {len(lacking):,}. Fill it in if it has a text."
            )


def _remarks(drafts: list[ItemBuilder], reader: ScaleReader) -> Iterator[str]:
    texts: list[Text] = [draft.text for draft in drafts if not is_blank(draft.text)]
    if copies := len(texts) - len(set(texts)):
        yield f"Items that repeat another id's text: {copies:,}."
    if 0 < len(texts) < len(drafts):
        yield f"Items with an empty text: {len(drafts) - len(texts):,}."
    if errors := [text[0] for text in texts if _SPREADSHEET_ERROR.fullmatch(text[0])]:
        yield f"Items whose text is a spreadsheet's error, such as {errors[0]}: {len(errors):,}."
    if strays := [draft.gold for draft in drafts if draft.gold and reader.gold(draft.gold) is None]:
        answers = sorted({LABEL_SEPARATOR.join(parts_of(gold)) for gold in strays})
        yield f"Known answers not used, as no vote has them ({listed(answers)}): {len(strays):,}."


def _voted_again(files: list[Collector], called: Mapping[str, str]) -> Iterator[str]:
    again = sorted({pair for file in files for pair in file.voted_again})
    if cases := [f"{called.get(annotator, annotator)} on item {id_}" for annotator, id_ in again]:
        yield f"Voted twice, and only the last vote counts: annotator {listed(cases, 5)}."


def _of_each(files: list[Collector], messages: list[list[str]]) -> list[str]:
    """A message names its file, unless it holds for them all."""
    common = set(messages[0]).intersection(*messages)
    named = (
        message if message in common else f"{Path(str(file.table.source)).name}: {message}"
        for file, of_file in zip(files, messages, strict=True)
        for message in of_file
    )
    return list(dict.fromkeys(named))


def _left_out(files: list[Collector]) -> list[LeftOut]:
    return [
        LeftOut(file.table.place(number) if files[1:] else f"{file.table.unit} {number}", reason)
        for file in files
        for number, reason in sorted(file.left_out)
    ]


def _no_votes(files: list[Collector]) -> DissensusError:
    reasons = Counter(reason for file in files for _, reason in file.left_out)
    why = "".join(f" Left out {count:,}: {reason}." for reason, count in reasons.items())
    names = ", ".join(str(file.table.source) for file in files)
    return DissensusError(
        f"{names} {'hold' if files[1:] else 'holds'} no votes.{why} "
        "Export items whose whole text has been given a choice or a rating, or marked with spans."
    )
