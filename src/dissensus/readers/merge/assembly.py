"""Turn the votes of all files into one set of annotations."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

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
from dissensus.data.inputs import is_blank
from dissensus.errors import DissensusError
from dissensus.readers.columns.items import possible_texts, text_key
from dissensus.readers.columns.roles import REMARKS, key
from dissensus.readers.merge.attributes import Attributes, item_attributes, read_roster, with_traits
from dissensus.readers.merge.joining import drop_older_exports, join
from dissensus.readers.merge.long_table import Answers, LongTable, keep_one_question, take_answers
from dissensus.readers.spans.placement import place_spans
from dissensus.readers.tables import SAMPLED_ROWS, listed
from dissensus.readers.votes.labels import Label, label_key, parts_of
from dissensus.readers.votes.scales import ScaleReader
from dissensus.readers.votes.vote_file import ItemBuilder, VoteFile

_INT64 = re.compile(r"0|-?[1-9][0-9]{0,17}|-?[1-8][0-9]{18}")
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|N/A|REF!|VALUE!|ERROR!)")


class OnlyMachinesError(DissensusError):
    """Raised if only models have answered. `review` then chooses items for people to label."""

    def __init__(self, annotations: Annotations) -> None:
        super().__init__(
            "data.machines names every annotator, so there is no vote by a person. "
            "`dissensus review` lists the items on which to get some."
        )
        self.annotations = annotations


def assemble(files: list[VoteFile], data: DataSettings) -> Annotations:
    """Join the files' items, keep the votes that count, and put them on one scale."""
    files, notes = drop_older_exports(files)
    roster, table = read_roster(data), LongTable(files)
    table.replace("annotator", {name: annotator for annotator, name in roster.names.items()})
    matches = join(table, may_name_annotators=data.columns.annotator is None)
    keep_one_question(table, data.question)
    table.deduplicate(roster.names)
    answers = take_answers(table, data.machines or (), roster.names)
    machines = sorted({name for by_machine in answers.values() for name in by_machine})
    if not (len(table.votes) or machines):
        raise _no_votes(files)

    builders = [item for file in files for item in file.items if item not in matches]
    position = {item: number for number, item in enumerate(builders)}
    position |= {item: position[earlier] for item, earlier in matches.items()}
    item_of_vote = np.array([position[item] for item in table.votes["item"].to_numpy()], int)
    votes = table.votes.iloc[item_of_vote.argsort(kind="stable")]
    sizes = np.bincount(item_of_vote, minlength=len(builders))
    voted = [item for item, size in zip(builders, sizes, strict=True) if size]
    label_of_vote, labels = votes["label"].factorize()
    counts = Counter(dict(zip(labels, np.bincount(label_of_vote).tolist(), strict=True)))
    if len(counts) < 2:  # then only the models' answers show which labels exist
        counts.update(label for by_machine in answers.values() for label in by_machine.values())
    counts.update({label: 0 for item in builders for label in item.shares or ()})
    scale = ScaleReader(counts, files[0].labels.places, [file.question for file in files], data)
    with_text = next((file for file in files if file.columns.text), files[0])
    fields, attributes = with_text.columns.text, item_attributes(files, position)
    items = _items(builders, scale, len(fields), attributes, answers)
    names, annotator = numbered(voters := votes["annotator"].tolist())
    spans, spans_left_out = place_spans(votes, fields, table.notes, table.guesses)

    notes += table.notes + _per_file(files, [file.notes for file in files]) + scale.notes
    notes += _notes(voted, scale, names, machines)
    guesses = table.guesses + _per_file(files, [file.guesses for file in files]) + scale.guesses
    guesses += _guesses(voted, fields, voters, data)
    unread = _unread_texts(with_text, items[:SAMPLED_ROWS], attributes.varying)
    (notes if data.columns.text else guesses).extend(unread)
    annotators, absent = with_traits(names, files, data, roster, notes)
    seconds = votes["seconds"].to_numpy(float)
    annotations = Annotations(
        items=[item for item, size in zip(items, sizes, strict=True) if size],
        annotators=annotators,
        scale=scale.scale,
        item=np.repeat(np.arange(len(voted)), sizes[sizes > 0]),
        annotator=annotator,
        value=scale.values(list(counts))[label_of_vote],
        fields=tuple(fields) or ("text",),
        left_out=_left_out(files) + spans_left_out,
        notes=notes,
        guesses=guesses,
        unvoted=[item for item, size in zip(items, sizes, strict=True) if not size],
        absent=[annotator for annotator in absent if annotator.name not in machines],
        seconds=None if np.isnan(seconds).all() else seconds,
        spans=spans,
        varying=attributes.varying,
        machines=machines,
        names=roster.names,
        capacities=roster.capacities,
        integers=_integer_roles(files, id=[item.id for item in items], annotator=names),
        is_later_round=all(item.is_copy for item in builders),
    )
    if not voted:
        raise OnlyMachinesError(annotations)
    return annotations


def _items(
    builders: list[ItemBuilder], scale: ScaleReader, width: int, found: Attributes, answers: Answers
) -> list[Item]:
    """Return the finished items, each with `width` fields of text."""

    @cache
    def spelt(answer: Label) -> str:
        on_scale = scale.spelling(answer)
        return LABEL_SEPARATOR.join(parts_of(answer)).strip() if on_scale is None else on_scale

    names = _unique_names(builders)
    by_model = {item: {name: spelt(x) for name, x in own.items()} for item, own in answers.items()}
    return [
        Item(
            *names[item],
            text=item.text + ("",) * (width - len(item.text)),
            split=item.split,
            group=found.groups.get(position, ""),
            extras=found.extras.get(position, NOTHING),
            gold=scale.spelling(item.gold) if item.gold else None,
            decision=scale.spelling(item.decision) if item.decision else None,
            decided_by=item.decided_by,
            machine_answers=by_model.get(item, NOTHING),
            task_data=item.task_data or NOTHING,
            is_pending=item.is_pending,
            also_asked=item.also_asked,
            shares=scale.shares(item.shares) if item.shares else (),
        )
        for position, item in enumerate(builders)
    ]


def _unique_names(items: list[ItemBuilder]) -> dict[ItemBuilder, tuple[str, str]]:
    """Return each item's id and key. Where ids collide, the one that a program made changes."""
    names, taken = {}, set[str]()
    copies: Counter[str] = Counter()
    for item in sorted(items, key=lambda item: item.origin == "made"):
        id_, unique = item.id, item.id.strip()
        if unique in taken and item.split:
            unique = f"{item.split}/{unique}"
        while unique in taken:
            copies[item.id] += 1
            id_ = unique = f"{item.id.strip()}~{copies[item.id] + 1}"
        names[item] = id_, unique
        taken.add(unique)
    return names


def _integer_roles(files: list[VoteFile], **names: list[str]) -> list[str]:
    """Return the roles whose values are all integers, and were never stored as strings."""
    typed_as_text = {role for file in files for role in file.typed_as_text}
    integers = [role for role, values in names.items() if all(map(_INT64.fullmatch, values))]
    return [role for role in integers if role not in typed_as_text]


def _unread_texts(file: VoteFile, items: list[Item], varying: list[str]) -> list[str]:
    """Name the unused columns of running text, except annotators' remarks on their votes."""
    columns = [x for x in file.columns.extras if not (x in varying and REMARKS.search(x))]
    unread = possible_texts(columns, [item.extras for item in items])
    cells = [(item.extras, ("", *map(str.strip, item.text))) for item in items]
    unread = [name for name in unread if any(own.get(name, "") not in read for own, read in cells)]
    reads_it = text_key([*file.columns.text, *unread]) if unread else ""
    note = f"Text that no model reads is in {listed(unread)}. To read it, add {reads_it}"
    return [note] if unread else []


def _guesses(
    items: list[ItemBuilder], fields: list[str], annotators: list[str], data: DataSettings
) -> Iterator[str]:
    """Yield the doubts about a reading, given the annotator of each vote."""
    with_text = [item for item in items if not is_blank(item.text)]
    have_one_vote = len(annotators) == len(items) and not data.columns.id
    if have_one_vote and len({item.text for item in with_text}) < len(with_text):
        by_text = key("columns.id", fields[0] if len(fields) == 1 else fields)
        yield (
            "Every id has one vote, though texts repeat. If the ids only number the rows, "
            f"group the votes by text with {by_text}"
        )
    if 0 < (anonymous := annotators.count(NO_ANNOTATOR)) < len(annotators):
        yield (
            f"Votes that name no annotator were counted too: {anonymous:,}. "
            "If another column names them, add data.columns.annotator=NAME"
        )
    for place, name in enumerate(fields if fields[1:] else ()):
        if lacking := [item for item in with_text if is_blank(item.text[place : place + 1])]:
            yield (
                f'{lacking[0].table.place(lacking[0].row)}: the field "{name}" is missing, and '
                f"was read as empty. Items like it: {len(lacking):,}. Fill it in if it has a text."
            )


def _notes(
    items: list[ItemBuilder], scale: ScaleReader, names: list[str], machines: list[str]
) -> Iterator[str]:
    """Yield notes on what the data holds that the user may not expect."""
    texts = [item.text for item in items if not is_blank(item.text)]
    if copies := len(texts) - len(set(texts)):
        yield f"Items that repeat another id's text: {copies:,}."
    if 0 < len(texts) < len(items):
        yield f"Items with an empty text: {len(items) - len(texts):,}."
    if errors := [text[0] for text in texts if _SPREADSHEET_ERROR.fullmatch(text[0])]:
        yield f"Items whose text is a spreadsheet's error, such as {errors[0]}: {len(errors):,}."
    if strays := [item.gold for item in items if item.gold and scale.spelling(item.gold) is None]:
        answers = sorted({LABEL_SEPARATOR.join(parts_of(gold)) for gold in strays})
        yield f"Known answers not used, as no vote has them ({listed(answers)}): {len(strays):,}."
    if machines:
        yield f"Models, whose answers are not votes: {listed(machines)}."
    spellings = Counter(map(label_key, names))
    if alike := [name for name in names if spellings[label_key(name)] > 1]:
        yield f"Counted as different annotators, though spelt alike: {listed(alike)}."


def _per_file(files: list[VoteFile], messages: list[list[str]]) -> list[str]:
    """Put each file's name before its messages, except those that every file has."""
    common = set(messages[0]).intersection(*messages)
    named = (
        message if message in common else f"{Path(str(file.table.source)).name}: {message}"
        for file, of_file in zip(files, messages, strict=True)
        for message in of_file
    )
    return list(dict.fromkeys(named))


def _left_out(files: list[VoteFile]) -> list[LeftOut]:
    return [
        LeftOut(file.table.place(number) if files[1:] else f"{file.table.unit} {number}", reason)
        for file in files
        for number, reason in sorted(file.left_out)
    ]


def _no_votes(files: list[VoteFile]) -> DissensusError:
    reasons = Counter(reason for file in files for _, reason in file.left_out)
    why = "".join(f" Left out {count:,}: {reason}." for reason, count in reasons.items())
    names = ", ".join(str(file.table.source) for file in files)
    return DissensusError(
        f"{names} {'hold' if files[1:] else 'holds'} no votes.{why} "
        "Export items whose whole text has been given a choice or a rating, or marked with spans."
    )
